! The Fortran example gets the right answer, with every sweep on the device.
! BUILD: $FC -O1 $TESTS/../examples/heat.f90 -o a
! RUN: LIBOMPTARGET_SUMMARY=1 quiet ./a && grep -x correct out && says 'kernels: 100;'
