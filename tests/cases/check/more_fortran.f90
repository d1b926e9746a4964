! Small data, lost writes, freed arrays and nowait are checked in Fortran, and a component has its own name.
! BUILD: $FC -O1 -g -fopenmp-version=50 $SRC -o a
! SECONDS: 60
! RUN: sed -n 's,^!| ,,p' $SRC > script && bash script
!| . "$TESTS/cases/check/findings.sh"
!| clean ./a none
!| checked 66 stale-host-read ./a component
!| says 'fix: .*from\(g%cells'
!| checked 66 stale-host-read ./a scalar
!| says "'residual'"
!| checked 66 lost-host-write ./a lost
!| says "'edge'"
!| IGNORED=leaked-mapping checked 66 freed-while-mapped ./a freed
!| says "'work'"
!| checked 66 race ./a nowait
!| says "'results'"
program mistakes
  use omp_lib
  implicit none
  character(16) :: mistake
  integer :: values(8) = 1
  logical :: on_host

  call get_command_argument(1, mistake)
  call component()
  call scalar()
  call lost()
  call freed(1d0)
  call freed(2d0)
  call unawaited()
  call hand_over(values)
  !$omp target map(from: on_host)
  on_host = omp_is_initial_device()
  !$omp end target
  if (on_host) error stop 'the region ran on the host'
contains
  subroutine expect(is_right)
    logical :: is_right
    if (mistake == 'none' .and. .not. is_right) error stop 1
    print *, is_right
  end subroutine

  subroutine component()
    type grid
      real(8), allocatable :: cells(:)
    end type
    type(grid) :: g
    integer :: i
    allocate(g%cells(2048))
    g%cells = 1
    !$omp target enter data map(to: g%cells)
    !$omp target teams distribute parallel do
    do i = 1, 2048
      g%cells(i) = g%cells(i) + 1
    end do
    if (mistake /= 'component') then
      !$omp target update from(g%cells)
    end if
    call expect(sum(g%cells) == 4096)
    !$omp target exit data map(delete: g%cells)
  end subroutine

  subroutine scalar()
    real(8) :: residual
    residual = 1
    !$omp target data map(residual)
    !$omp target map(residual)
    residual = residual / 3
    !$omp end target
    if (mistake /= 'scalar') then
      !$omp target update from(residual)
    end if
    call expect(residual < 0.5)
    !$omp end target data
  end subroutine

  subroutine lost()
    integer :: edge(10)
    edge = 0
    !$omp target data map(edge)
    !$omp target
    edge(5) = 5
    !$omp end target
    edge(1) = 7
    if (mistake /= 'lost') then
      !$omp target update to(edge(1:1))
    end if
    !$omp end target data
    call expect(edge(1) == 7)
  end subroutine

  subroutine freed(value)
    real(8) :: value, first
    real(8), allocatable :: work(:)
    allocate(work(300))
    work = value
    !$omp target enter data map(to: work)
    !$omp target map(from: first)
    first = work(1)
    !$omp end target
    if (mistake /= 'freed') then
      !$omp target exit data map(delete: work)
    end if
    deallocate(work)
    call expect(first == value)
  end subroutine

  subroutine unawaited()
    real(8), allocatable :: results(:)
    allocate(results(10))
    results = 0
    !$omp target map(results) nowait
    results(3) = 3
    !$omp end target
    if (mistake /= 'nowait') then
      !$omp taskwait
    end if
    call expect(results(3) == 3)
    !$omp taskwait
  end subroutine

  ! flang lists only the descriptor, and reads the address from what it gets back.
  subroutine hand_over(x)
    use iso_c_binding
    integer, target :: x(:)
    integer(c_intptr_t) :: on_device, on_host
    on_host = transfer(c_loc(x), on_host)
    !$omp target data map(to: x)
    !$omp target data use_device_addr(x)
    on_device = transfer(c_loc(x), on_device)
    !$omp end target data
    if (on_device /= transfer(omp_get_mapped_ptr(c_loc(x), 0), on_device) .or. on_device == on_host) error stop 2
    !$omp end target data
  end subroutine
end program
