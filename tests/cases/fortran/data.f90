! Allocatables, pointers, derived types and module variables have device copies that follow their maps.
! MISTAKE: stale-device-read stale-host-read
! CLANG: 22
module state
  implicit none
  type particle
    integer :: id
    real :: position(3)
  end type
  type cloud
    integer :: count
    real, allocatable :: mass(:)
    integer, pointer :: tag(:) => null()
    type(particle) :: centre
  end type
  integer :: scale = 3
  !$omp declare target(scale)
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  subroutine multiply(values, count)
    !$omp declare target
    integer :: count, values(count), i
    !$omp parallel do
    do i = 1, count
      values(i) = values(i) * scale
    end do
  end subroutine

  ! The descriptor of a dummy argument is a temporary, in a new place for each call.
  subroutine place(values)
    integer :: values(:)
    !$omp target enter data map(to: values)
  end subroutine

  subroutine increment(values)
    integer :: values(:), i
    !$omp target teams distribute parallel do
    do i = 1, size(values)
      values(i) = values(i) + 1
    end do
  end subroutine

  subroutine fetch(values)
    integer :: values(:)
    !$omp target exit data map(from: values)
  end subroutine
end module

program data
  use iso_c_binding
  use omp_lib
  use state
  implicit none
  call allocatables()
  call pointers()
  call derived_types()
  call procedures()
contains
  subroutine allocatables()
    integer, allocatable, target :: grid(:, :), never(:), empty(:)
    integer :: bounds(2), round
    logical :: is_allocated(2), initial
    do round = 1, 2
      allocate(grid(-2:2 * round, 3), source=1)
      !$omp target data map(to: grid)
      !$omp target map(from: bounds, initial)
      grid(-2, :) = 7
      bounds(1) = lbound(grid, 1)
      bounds(2) = ubound(grid, 1)
      initial = omp_is_initial_device()
      !$omp end target
      call check(.not. initial .and. all(grid == 1), 'the device has its own copy')
      call check(all(bounds == [-2, 2 * round]), 'bounds follow the allocation')
      !$omp target update from(grid)
      !$omp end target data
      call check(all(grid(-2, :) == 7) .and. all(grid(-1:, :) == 1), 'update')
      call check(omp_target_is_present(c_loc(grid), 0) == 0, 'the data is unmapped')
      deallocate(grid)
    end do

    allocate(empty(0))
    !$omp target map(tofrom: never, empty) map(from: is_allocated)
    is_allocated(1) = allocated(never)
    is_allocated(2) = allocated(empty)
    !$omp end target
    call check(.not. is_allocated(1) .and. is_allocated(2), 'allocation status on the device')
    call check(.not. allocated(never) .and. allocated(empty), 'allocation status on the host')
  end subroutine

  subroutine pointers()
    integer, target :: first(10), second(10)
    integer, pointer :: view(:), one
    first = 1
    second = 2
    view => first
    one => second(1)
    !$omp target map(tofrom: view(3:5), one)
    view(3:5) = 9
    one = 8
    !$omp end target
    call check(all(first == [1, 1, 9, 9, 9, 1, 1, 1, 1, 1]) .and. second(1) == 8, 'a section')
    call check(associated(view, first) .and. associated(one, second(1)), 'the host keeps its pointers')
    view => second(6:)
    !$omp target map(tofrom: view)
    view(1) = size(view)
    !$omp end target
    call check(second(6) == 5 .and. first(1) == 1, 'a new target')
  end subroutine

  subroutine derived_types()
    type(cloud) :: c
    type(particle) :: swarm(4)
    integer, target :: tags(4)
    integer :: i
    tags = 0
    c%count = 4
    c%tag => tags
    c%centre = particle(1, 0.0)
    allocate(c%mass(4), source=2.0)
    swarm = particle(0, 1.0)
    !$omp target teams distribute parallel do map(to: c%count, c%mass) map(tofrom: c%tag, c%centre%id, swarm)
    do i = 1, 4
      swarm(i)%position(2) = c%mass(i) * c%count
      c%mass(i) = -1
      c%tag(i) = i
      if (i == 1) c%centre%id = 42
    end do
    call check(all(swarm%position(2) == 8) .and. all(swarm%position(1) == 1), 'an array of structures')
    call check(all(c%mass == 2) .and. all(tags == [1, 2, 3, 4]) .and. c%centre%id == 42, 'components')
    call check(associated(c%tag, tags), 'a pointer component')
  end subroutine

  subroutine procedures()
    integer :: values(100)
    values = 1
    scale = 5
    !$omp target map(tofrom: values)
    call multiply(values, 100)
    !$omp end target
    !$omp target update to(scale)
    !$omp target map(tofrom: values)
    call multiply(values, 100)
    !$omp end target
    call check(all(values == 15), 'a module variable')

    call place(values)
    call increment(values)
    call increment(values)
    call check(all(values == 15), 'the data stays on the device')
    call fetch(values)
    call check(all(values == 17), 'assumed shape')

    !$omp target map(tofrom: values) nowait depend(out: values)
    values(1) = 2
    !$omp end target
    !$omp target teams num_teams(3) map(tofrom: values) nowait depend(inout: values)
    values(2 + omp_get_team_num()) = values(1)
    !$omp end target teams
    !$omp taskwait
    call check(all(values(:5) == [2, 2, 2, 2, 17]), 'nowait')
  end subroutine
end program
