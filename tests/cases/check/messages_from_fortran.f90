! A stale MPI buffer is found through each library's Fortran routines.
! NEEDS: mpirun.mpich mpich
! NEEDS: /usr/include/x86_64-linux-gnu/mpich/mpi.h libmpich-dev
! NEEDS: mpirun.openmpi openmpi-bin
! NEEDS: /usr/lib/x86_64-linux-gnu/openmpi/include/mpi.h libopenmpi-dev
! BUILD: $FC -O1 -g $SRC -o mpich -I/usr/include/x86_64-linux-gnu/mpich -lmpichfort -lmpich
! BUILD: mkdir -p include && cp /usr/lib/x86_64-linux-gnu/openmpi/include/mpif*.h include && : > include/mpif-sizeof.h
! BUILD: $FC -O1 -g $SRC -o openmpi -Iinclude -lmpi_mpifh
! SECONDS: 120
! RUN: sed -n 's,^!| ,,p' $SRC > script && bash script
!| . "$TESTS/cases/check/findings.sh"
!| . "$TESTS/cases/check/mpi.sh"
!| for library in mpich openmpi; do
!|   clean ./two_ranks $library none
!|   checked 66 'stale-host-read stale-host-read' ./two_ranks $library send
!|   says "MPI_Sendrecv at .*fortran.f90:$(grep -n '^  call MPI_Sendrecv' $SRC | cut -d: -f1) sends .*'edge"
!|   checked 66 'stale-device-read stale-device-read' ./two_ranks $library receive
!|   says "'halo"
!| done
program exchange
  use omp_lib
  implicit none
  include 'mpif.h'
  real(8), allocatable :: edge(:), halo(:)
  real(8) :: seen
  character(16) :: mistake
  logical :: on_host
  integer :: i, rank, error, status(MPI_STATUS_SIZE)

  call get_command_argument(1, mistake)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  allocate(edge(100), halo(100))
  edge = 1
  halo = 0
  !$omp target enter data map(to: edge, halo)
  !$omp target teams distribute parallel do
  do i = 1, 100
    edge(i) = 2.5d0
  end do
  if (mistake /= 'send') then
    !$omp target update from(edge)
  end if
  call MPI_Sendrecv(edge, 100, MPI_REAL8, 1 - rank, 0, halo, 100, MPI_REAL8, 1 - rank, 0, MPI_COMM_WORLD, status, error)
  if (mistake /= 'receive') then
    !$omp target update to(halo)
  end if
  !$omp target map(from: seen, on_host)
  on_host = omp_is_initial_device()
  seen = halo(50)
  !$omp end target
  !$omp target exit data map(delete: edge, halo)
  call MPI_Finalize(error)
  if (on_host .or. mistake == 'none' .and. seen /= 2.5d0) error stop 1
end program
