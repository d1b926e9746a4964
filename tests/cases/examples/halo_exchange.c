// Under a real mpirun each rank has its own device and summary, and the halos never pass through the host's copy.
// CLANG: 22
// NEEDS: mpirun.mpich mpich
// NEEDS: /usr/include/x86_64-linux-gnu/mpich/mpi.h libmpich-dev
// NEEDS: jq jq
// BUILD: MPICH_CC=$CC mpicc.mpich -O2 -g -Wall -Werror $TESTS/../examples/halo_exchange.c -o a -lm
// RUN: embedded > script && bash script
//| . "$TESTS/cases/command/command.sh"
//| export LIBOMPTARGET_DEVICE_PER_RANK=1 OMP_NUM_THREADS=1 UCX_TLS=self,posix
//| quiet mpirun.mpich -launcher fork -iface lo -n 3 omptarget run --summary --summary-json 'rank%r.json' ./a
//| for rank in 0 1 2; do
//|   prints "^rank $rank of 3, on device $rank: correct"
//|   says "summary of rank $rank"
//| done
//| for rank in 0 1 2; do
//|   cp rank$rank.json out
//|   holds "[.devices[].device] == [$rank]" '.total.kernels == 101'
//|   holds '.total.to_device.count == 1' '.total.from_device.count == 2'
//| done
