! Reductions are exact when teams end at the same moment, at any optimisation level.
! CLANG: 22
! BUILD: $FC -O0 $SRC -o a
! BUILD: $FC -O3 $(inline_loops $PREFIX) $SRC -o optimised
! RUN: OMP_NUM_THREADS=4 ./a
! RUN: OMP_NUM_THREADS=12 ./optimised
! SECONDS: 120
program reductions
  use omp_lib
  implicit none
  integer, parameter :: n = 1000
  integer :: i, round, total, largest, on_host
  integer :: bins(20000)
  real(8) :: halves
  complex :: turns
  logical :: all_positive

  total = 0; largest = 0; on_host = 0; halves = 0; turns = 0; all_positive = .true.
  !$omp target teams distribute parallel do reduction(+: total, halves, turns, on_host) &
  !$omp reduction(max: largest) reduction(.and.: all_positive)
  do i = 1, n
    total = total + i
    halves = halves + 0.5d0
    turns = turns + (0, 1)
    largest = max(largest, mod(7 * i, n))
    all_positive = all_positive .and. i /= 777
    if (omp_is_initial_device()) on_host = on_host + 1
  end do
  if (on_host /= 0) error stop 'the loop ran on the host'
  if (total /= 500500 .or. halves /= 500 .or. turns /= (0, n)) error stop 'sums'
  if (largest /= n - 1 .or. all_positive) error stop 'max and .and.'

  ! Combining a long array takes long enough for unlocked teams to overlap.
  do round = 1, 200
    bins = 0
    !$omp target teams num_teams(4) reduction(+: bins) map(tofrom: bins)
    bins = bins + 1
    !$omp end target teams
    if (any(bins /= 4)) error stop 'teams lost an update of an array'

    total = 5
    !$omp target teams distribute parallel do num_teams(2) reduction(+: total)
    do i = 1, n
      total = total + 1
    end do
    !$omp target teams distribute reduction(+: total)
    do i = 1, n
      total = total + 2
    end do
    !$omp target parallel do reduction(+: total) map(tofrom: total)
    do i = 1, n
      total = total + 4
    end do
    if (total /= 5 + 7 * n) error stop 'a sum lost an update'
  end do
end program
