! Heat leaves a square plate whose edges are held at 0. The plate stays on the device between steps.
program heat
  implicit none
  integer, parameter :: n = 64, steps = 50, dp = kind(1d0)
  real(dp), parameter :: angle = acos(-1d0) / (n + 1)
  real(dp), allocatable :: u(:, :), next(:, :), start(:, :)
  integer :: i, j, step

  ! This shape is kept, and shrinks by cos(angle) in each sweep.
  allocate(start(0:n + 1, 0:n + 1), source=0d0)
  do concurrent(i=1:n, j=1:n)
    start(i, j) = sin(i * angle) * sin(j * angle)
  end do
  u = start
  next = start

  !$omp target data map(tofrom: u) map(to: next)
  do step = 1, steps
    call sweep(u, next)
    call sweep(next, u)
  end do
  !$omp end target data

  if (.not. all(abs(u - start * cos(angle)**(2 * steps)) < 1d-12)) error stop 'wrong'
  print '(a)', 'correct'

contains
  subroutine sweep(old, new)
    real(dp), intent(in) :: old(0:n + 1, 0:n + 1)
    real(dp), intent(inout) :: new(0:n + 1, 0:n + 1)
    integer :: i, j

    !$omp target teams distribute parallel do collapse(2)
    do j = 1, n
      do i = 1, n
        new(i, j) = (old(i - 1, j) + old(i + 1, j) + old(i, j - 1) + old(i, j + 1)) / 4
      end do
    end do
  end subroutine
end program
