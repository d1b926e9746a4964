// The C++ example gets the right answer, and only its sums and its result come back from the device.
// CLANG: 19
// BUILD: $CXX -O2 -Wall -Werror $TESTS/../examples/conjugate_gradient.cpp -o a
// RUN: LIBOMPTARGET_SUMMARY=1 quiet ./a && grep -x 'correct after 100 steps' out
// RUN: says 'kernels: 601; copies: 205 to devices, 202 from devices'
