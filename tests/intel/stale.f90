! Reads two arrays that it has not copied back, unless it is given an argument.
module fields
  real, allocatable :: module_field(:)
end module

program main
  use fields
  implicit none
  real, save :: local_field(5000)
  real :: total
  integer :: i
  local_field = 1
  allocate(module_field(5000), source=1.0)
  !$omp target data map(to: local_field, module_field)
  !$omp target teams distribute parallel do
  do i = 1, 5000
    local_field(i) = 2
    module_field(i) = 3
  end do
  if (command_argument_count() > 0) then
    !$omp target update from(local_field, module_field)
  end if
  total = sum(local_field)
  total = total + sum(module_field)
  !$omp end target data
  if (total /= merge(25000, 10000, command_argument_count() > 0)) error stop
end program
