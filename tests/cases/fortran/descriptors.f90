! What flang lists wrongly for allocatables, pointers and assumed-shape arguments still works.
! BUILD: $FC -O1 -fopenmp-version=52 $SRC -o a
module arrays
  use iso_c_binding
  use omp_lib
  implicit none
  integer, target, allocatable :: owned(:)
  integer, pointer, contiguous :: pointed(:)
  integer, allocatable :: linked(:)
  !$omp declare target link(linked)
  type(c_ptr) :: seen
contains
  subroutine receive(x)
    integer, target :: x(*)
    seen = c_loc(x)
  end subroutine

  subroutine expect_device_address_of(host)
    type(c_ptr) :: host
    if (c_associated(seen, host) .or. .not. c_associated(seen, omp_get_mapped_ptr(host, 0))) error stop 'address'
  end subroutine

  subroutine device_addresses()
    integer, target, allocatable :: local(:)
    allocate(owned(20), pointed(20), local(20), source=1)
    !$omp target data map(to: owned, pointed, local)
    !$omp target data use_device_addr(owned, pointed, local)
    call receive(owned)
    if (size(owned) /= 20) error stop 'shape'
    !$omp end target data
    call expect_device_address_of(c_loc(owned))
    !$omp target data use_device_addr(pointed)
    call receive(pointed)
    !$omp end target data
    call expect_device_address_of(c_loc(pointed))
    !$omp target data use_device_addr(local)
    call receive(local)
    !$omp end target data
    call expect_device_address_of(c_loc(local))
    !$omp end target data
  end subroutine

  subroutine present_under_another_name(x)
    integer :: x(:), third
    !$omp target map(present, to: x) map(from: third)
    third = x(3)
    !$omp end target
    if (third /= 30) error stop 'present'
  end subroutine

  subroutine mark_last(strings)
    character(len=*) :: strings(:)
    !$omp target map(tofrom: strings)
    if (.not. omp_is_initial_device()) strings(4)(3:3) = 'z'
    !$omp end target
  end subroutine
end module

program main
  use arrays
  implicit none
  integer, target :: store(4)
  integer, pointer :: view(:)
  character(len=3) :: list(4)
  character(len=:), allocatable :: text
  call device_addresses()

  store = [10, 20, 30, 40]
  view => store
  !$omp target data map(to: store)
  call present_under_another_name(store)
  !$omp target map(present, to: view)
  view(1) = 0
  !$omp end target
  !$omp end target data
  if (store(1) /= 10) error stop 'it ran on the host'

  list = 'aaa'
  call mark_last(list)
  text = 'hello'
  !$omp target map(tofrom: text)
  text(5:5) = '!'
  !$omp end target
  if (list(4) /= 'aaz' .or. text /= 'hell!') error stop 'strings'

  allocate(linked(10), source=1)
  !$omp target map(tofrom: linked)
  linked(7) = 7
  !$omp end target
  if (sum(linked) /= 16) error stop 'link'
end program
