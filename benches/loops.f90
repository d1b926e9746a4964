! The loops of loops.c in Fortran. For the one that its argument names, it prints the device's best time as a
! percentage of the host's.
module loops
  implicit none
  integer, parameter :: n = 200
contains
  subroutine on_device(loop, a, b, c, total)
    character(*) :: loop
    real(8) :: a(:, :), b(:, :), c(:, :), total
    integer :: i, j
    select case (loop)
    case ('triad')
      !$omp target teams distribute parallel do
      do j = 1, n
        do i = 1, n
          a(i, j) = b(i, j) + 3 * c(i, j)
        end do
      end do
    case ('stencil')
      !$omp target teams distribute parallel do collapse(2)
      do j = 2, n - 1
        do i = 2, n - 1
          a(i, j) = b(i - 1, j) + b(i + 1, j) + b(i, j - 1) + b(i, j + 1)
        end do
      end do
    case ('sum')
      total = 0
      !$omp target teams distribute parallel do collapse(2) reduction(+: total)
      do j = 1, n
        do i = 1, n
          total = total + a(i, j)
        end do
      end do
    end select
  end subroutine

  subroutine on_host(loop, a, b, c, total)
    character(*) :: loop
    real(8) :: a(:, :), b(:, :), c(:, :), total
    integer :: i, j
    select case (loop)
    case ('triad')
      !$omp parallel do
      do j = 1, n
        do i = 1, n
          a(i, j) = b(i, j) + 3 * c(i, j)
        end do
      end do
    case ('stencil')
      !$omp parallel do collapse(2)
      do j = 2, n - 1
        do i = 2, n - 1
          a(i, j) = b(i - 1, j) + b(i + 1, j) + b(i, j - 1) + b(i, j + 1)
        end do
      end do
    case ('sum')
      total = 0
      !$omp parallel do collapse(2) reduction(+: total)
      do j = 1, n
        do i = 1, n
          total = total + a(i, j)
        end do
      end do
    end select
  end subroutine
end module

program main
  use loops
  use omp_lib
  implicit none
  integer, parameter :: rounds = 20, steps = 100
  real(8), allocatable :: a(:, :), b(:, :), c(:, :)
  real(8) :: device, host, total
  character(8) :: loop
  integer :: round, expected
  call get_command_argument(1, loop)
  select case (loop)
  case ('triad'); expected = 7 * n**2
  case ('stencil'); expected = 5 * n**2 - (n - 2)**2
  case ('sum'); expected = 5 * n**2
  case default; error stop 'no such case'
  end select

  allocate(a(n, n), b(n, n), c(n, n))
  a = 5; b = 1; c = 2
  !$omp target enter data map(to: a, b, c)
  device = huge(device); host = huge(host)
  do round = 1, rounds
    device = min(device, time_of(on_device))
    host = min(host, time_of(on_host))
  end do
  if (sum(a) /= expected) error stop 'wrong result on the host'
  a = 0
  call on_device('sum', a, b, c, total)
  if (total /= expected) error stop 'wrong result on the device'
  print '(f0.1)', 100 * device / host
contains
  real(8) function time_of(run)
    procedure(on_host) :: run
    real(8) :: start
    integer :: step
    start = omp_get_wtime()
    do step = 1, steps
      call run(loop, a, b, c, total)
    end do
    time_of = omp_get_wtime() - start
  end function
end program
