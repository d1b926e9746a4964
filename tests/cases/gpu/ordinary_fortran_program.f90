! The Fortran example, built with flang's own device runtime, runs each sweep on the GPU, just as on LLVM 22.
! BUILD: for level in O0 O2; do $FC -$level $TESTS/../examples/heat.f90 -o a-$level || exit; done
! BUILD: [ $DEVICE = host ] || grep -q __llvm_rpc_client a-*
! RUN: for a in a-*; do quiet ./$a && grep -x correct out || exit; done
! RUN: for a in a-*; do LIBOMPTARGET_SUMMARY=1 quiet ./$a && says 'kernels: 100;' || exit; done
! SIMULATED: for a in a-*; do on_stock record ./$a && grep -x correct out && grids=$(recorded_grids) && launches "$grids" ./$a || exit; done
