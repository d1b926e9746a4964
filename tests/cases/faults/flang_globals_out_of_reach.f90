! A declare target variable that flang's kernel would not see stops the program, with the way round.
! BUILD: $FC -O1 -cpp $SRC -o in_program && $FC -O1 -cpp -DUNIFIED $SRC -o unified
! RUN: fatal ./in_program && says "variable 'table'.* not registered" 'in a module'
! RUN: fatal ./unified && says 'unified_shared_memory' 'declare target link'
#ifdef UNIFIED
module store
  !$omp requires unified_shared_memory
  integer, allocatable :: table(:)
  !$omp declare target(table)
end module
#endif
program main
#ifdef UNIFIED
  use store
  allocate(table(4))
#else
  integer :: table(4) = 0
  !$omp declare target(table)
#endif
  !$omp target map(always, tofrom: table)
  table(2) = 5
  !$omp end target
end program
