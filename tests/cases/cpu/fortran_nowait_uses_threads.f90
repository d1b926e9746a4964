! Fortran regions with `nowait` run their parallel loops on several threads, and end.
! BUILD: $FC -O1 $SRC -o a
! RUN: OMP_NUM_THREADS=3 ./a
program main
  use omp_lib
  implicit none
  integer :: threads(90), round, i
  do round = 1, 50
    threads = -1
    !$omp target map(tofrom: threads) nowait
    !$omp parallel do
    do i = 1, 90
      if (.not. omp_is_initial_device() .and. omp_get_level() == 1) threads(i) = omp_get_thread_num()
    end do
    !$omp end target
    !$omp taskwait
    if (any(threads(:30) /= 0) .or. any(threads(31:60) /= 1) .or. any(threads(61:) /= 2)) error stop
  end do
end program
