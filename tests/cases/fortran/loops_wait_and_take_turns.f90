! A loop ends in a barrier and its `ordered` regions take turns, though flang asks for neither.
! BUILD: $FC -O1 -cpp $SRC -o plain && $FC -O1 -cpp -DORDERED_AND_CANCEL $SRC -o both
! BUILD: $FC -O2 -cpp $(inline_loops $PREFIX) $SRC -o inlined && $FC -O2 -cpp -DORDERED_AND_CANCEL $(inline_loops $PREFIX) $SRC -o both_inlined
! RUN: for a in ./inlined ./both_inlined; do OMP_NUM_THREADS=4 $a && OMP_NUM_THREADS=4 OMP_CANCELLATION=true $a || exit; done
! RUN: OMP_NUM_THREADS=4 ./plain && OMP_NUM_THREADS=4 OMP_CANCELLATION=true ./plain
! RUN: OMP_NUM_THREADS=4 ./both && OMP_NUM_THREADS=4 OMP_CANCELLATION=true ./both
! MISTAKE: stale-host-read
program loops_wait_and_take_turns
  use omp_lib
  implicit none
  integer, parameter :: n = 101
  integer :: first(n), second(n), i, taken
  logical :: initial

#ifdef ORDERED_AND_CANCEL
  if (omp_get_cancellation()) then
    ! The others must not wait at the loop's end for the thread that has left.
    !$omp target parallel map(from: first, initial)
    if (omp_get_thread_num() == 1) then
      initial = omp_is_initial_device()
      !$omp cancel parallel
    end if
    !$omp do
    do i = 1, n
      first(i) = i
    end do
    !$omp end target parallel
    if (initial) error stop 'the region ran on the host'
    stop
  end if

  taken = 0
  !$omp target parallel do ordered map(tofrom: taken) map(from: first, second)
  do i = 1, n
    second(i) = omp_get_thread_num()
    ! Not every iteration has to take its turn.
    if (mod(i, 5) /= 0) then
      !$omp ordered
      taken = taken + 1
      first(taken) = i
      !$omp end ordered
    end if
  end do
  if (taken /= 81 .or. any(first(2:81) <= first(:80))) error stop 'ordered'
  if (maxval(second) /= 3) error stop 'the threads did not share the ordered loop'
#endif

  first = 0
  !$omp target parallel map(to: first) map(from: second, initial)
  !$omp do
  do i = 1, n
    if (i == n) then
      call dawdle()
      initial = omp_is_initial_device()
    end if
    first(i) = i
  end do
  !$omp do
  do i = 1, n
    second(i) = first(n + 1 - i)
  end do
  !$omp end target parallel
  if (initial .or. any(first /= 0)) error stop 'the region ran on the host'
  if (any(second /= [(i, i = n, 1, -1)])) error stop 'a loop began before the one above it had ended'
contains
  subroutine dawdle()
    !$omp declare target
    real(8) :: start
    start = omp_get_wtime()
    do while (omp_get_wtime() < start + 0.1d0)
    end do
  end subroutine
end program
