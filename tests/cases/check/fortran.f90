! Mistakes with allocatable arrays and module variables are found, under their names.
! BUILD: $FC -O1 -g $SRC -o a
! RUN: sed -n 's,^!| ,,p' $SRC > script && bash script
!| . "$TESTS/cases/check/findings.sh"
!| clean ./a none
!| checked 66 stale-host-read ./a host
!| says "'field'.* region at .*fortran.f90:$(grep -n 'omp target map' $SRC | tail -1 | cut -d: -f1) "
!| checked 66 stale-device-read ./a device
!| says "'field"
!| checked 66 stale-device-read ./a module
!| says "'scale'"
!| checked 66 uninitialized-device-read ./a unwritten
!| says "'field"
module settings
  real(8) :: scale = 1
  !$omp declare target(scale)
end module

program mistakes
  use omp_lib
  use settings
  implicit none
  real(8), allocatable :: field(:)
  character(16) :: mistake
  logical :: on_host
  integer :: i

  call get_command_argument(1, mistake)
  allocate(field(4096))
  field = 1
  !$omp target enter data map(alloc: field)
  if (mistake /= 'unwritten') then
    !$omp target update to(field)
  end if
  scale = 2
  if (mistake /= 'module') then
    !$omp target update to(scale)
  end if
  if (mistake == 'device') field = 3
  !$omp target map(from: on_host)
  on_host = omp_is_initial_device()
  do i = 1, 4096
    field(i) = field(i) * scale
  end do
  !$omp end target
  if (mistake /= 'host') then
    !$omp target update from(field)
  end if
  if (on_host .or. (sum(field) /= 8192 .and. mistake == 'none')) error stop
  print *, sum(field)
  !$omp target exit data map(delete: field)
end program
