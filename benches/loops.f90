! The loops of loops.c in Fortran. It prints the nanoseconds of one step of the case that its argument names.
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
  integer, parameter :: steps = 500
  procedure(on_host), pointer :: run
  real(8), allocatable :: a(:, :), b(:, :), c(:, :)
  real(8) :: start, time, total
  character(32) :: name
  character(:), allocatable :: loop
  integer :: step, expected
  call get_command_argument(1, name)
  loop = name(:index(name, '_') - 1)
  run => on_host
  if (name == loop // '_device') run => on_device
  select case (loop)
  case ('triad'); expected = 7 * n**2
  case ('stencil'); expected = 5 * n**2 - (n - 2)**2
  case ('sum'); expected = 5 * n**2
  case default; error stop 'no such case'
  end select

  allocate(a(n, n), b(n, n), c(n, n))
  a = 5; b = 1; c = 2
  !$omp target enter data map(to: a, b, c)
  call run(loop, a, b, c, total)
  start = omp_get_wtime()
  do step = 1, steps
    call run(loop, a, b, c, total)
  end do
  time = (omp_get_wtime() - start) / steps
  call run('sum', a, b, c, total)
  if (total /= expected) error stop 'wrong result'
  if (associated(run, on_device) .and. any(a /= 5)) error stop 'it ran on the host'
  print '(f0.1)', time * 1e9
end program
