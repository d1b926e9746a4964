! What flang 19 can compile: a region runs once, its loop is shared among threads, and teams are counted.
! CLANG: 19 22
! BUILD: $FC -O1 -cpp $SRC -o a
! BUILD: $FC -O1 -cpp $(inline_loops $PREFIX) $SRC -o inlined
! RUN: OMP_NUM_THREADS=3 ./a && OMP_NUM_THREADS=3 ./inlined
! MISTAKE: stale-host-read
program basics
  implicit none
  ! Without omp_lib, these have Fortran's own names.
  integer, external :: omp_get_thread_num, omp_get_team_num, omp_get_num_teams
  logical, external :: omp_is_initial_device
  integer :: i, runs, total, thread(30), teams(0:7)
  integer, allocatable :: values(:)
  logical :: initial

  runs = 0
  allocate(values(5), source=1)
  !$omp target map(tofrom: runs) map(from: initial) map(to: values)
  !$omp atomic
  runs = runs + 1
  initial = omp_is_initial_device()
  values(2) = 0
  !$omp end target
  if (initial .or. any(values /= 1)) error stop 'the region ran on the host'
  if (runs /= 1) error stop 'the region ran several times'

  total = 0
  !$omp target parallel do reduction(+: total) map(tofrom: total) map(from: thread)
  do i = 1, 30
    total = total + i
    thread(i) = omp_get_thread_num()
  end do
  if (total /= 465) error stop 'reduction'
  if (any([(count(thread == i), i = 0, 2)] /= 10)) error stop 'the threads did not share the loop'

  teams = 0
  !$omp target teams num_teams(4) map(tofrom: teams)
  teams(omp_get_team_num()) = omp_get_num_teams()
  !$omp end target teams
  ! flang 19 drops the clause.
  if (teams(0) /= merge(1, 4, __flang_major__ < 20)) error stop 'num_teams'
  if (count(teams == teams(0)) /= teams(0) .or. sum(teams) /= teams(0)**2) error stop 'team numbers'
end program
