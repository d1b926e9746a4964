! With -g, the summary, the profile and the advice name a Fortran program's file, lines, procedures and variables.
! BUILD: $FC -g $SRC -o a
! RUN: LIBOMPTARGET_SUMMARY=1 LIBOMPTARGET_ADVISE=1 LIBOMPTARGET_PROFILE=p.json quiet ./a && mv err text
! RUN: ! grep -e 'compile with -g' -e FIRModule -e __omp_offloading -e _Q text p.json
! RUN: grep 'lines.f90:13 target in scale' text
! RUN: grep 'lines.f90:26 target data.*: field' text
module solver
contains
  subroutine scale(a)
    use omp_lib
    real(8) :: a(1000)
    integer :: i
    !$omp target teams distribute parallel do
    do i = 1, 1000
      if (.not. omp_is_initial_device()) a(i) = 2*a(i)
    end do
  end subroutine
end module

program job
  use solver
  real(8), allocatable :: field(:)
  allocate(field(1000))
  field = 1

  !$omp target data map(tofrom: field)
  call scale(field)
  !$omp end target data
  if (any(field /= 2)) error stop 1
end program
