! One image holds kernels of flang and of clang, which call each other's procedures, print, and keep their own teams.
! CLANG: 22
! BUILD: sed -n 's,^!| ,,p' $SRC > part.c && $CC -O1 -c part.c
! BUILD: $FC -O1 $SRC part.o -o a
! RUN: OMP_NUM_THREADS=2 KMP_TEAMS_THREAD_LIMIT=2 ./a > out && grep -q 'device 0 says 6' out
!| #include <omp.h>
!| #pragma omp begin declare target
!| void number_threads(int *threads, int count);
!| int team_from_c(void) { return omp_get_team_num(); }
!| #pragma omp end declare target
!| void regions_in_c(int *teams, int *threads) {
!| #pragma omp target teams num_teams(2) map(tofrom : teams[0 : 3])
!|   teams[omp_get_team_num()] += omp_get_num_teams();
!| #pragma omp target map(from : threads[0 : 4])
!|   number_threads(threads, 4);
!| }
module both
  use omp_lib
  implicit none
  interface
    integer function team_from_c() bind(c)
      !$omp declare target
    end function
    subroutine regions_in_c(teams, threads) bind(c)
      integer :: teams(3), threads(4)
    end subroutine
  end interface
contains
  subroutine number_threads(threads, count) bind(c)
    !$omp declare target
    integer, value :: count
    integer :: threads(count), i
    !$omp parallel do
    do i = 1, count
      threads(i) = omp_get_thread_num()
    end do
  end subroutine
end module

program mixed_with_c
  use both
  implicit none
  integer :: i, round, teams(3), threads(4), owners(6)
  ! Twice, since each kind of kernel then follows the other on the same threads.
  do round = 1, 2
    !$omp target teams distribute parallel do num_teams(3) map(from: owners)
    do i = 1, 6
      owners(i) = team_from_c()
    end do
    if (any(owners /= [0, 0, 1, 1, 2, 2])) error stop 'C code in a Fortran team'
    teams = 0
    call regions_in_c(teams, threads)
    if (any(teams /= [2, 2, 0])) error stop 'the teams of a C region'
    if (any(threads /= [0, 0, 1, 1])) error stop 'a Fortran loop in a C region'
  end do

  !$omp target map(to: owners)
  print '(a, i0, a, i0)', 'device ', omp_get_device_num(), ' says ', sum(owners)
  !$omp end target
end program
