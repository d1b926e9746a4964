// Teams and parallel regions get their variadic arguments on each architecture.
// CLANG: 14 19
// RUN: OMP_NUM_THREADS=3 ./a
// SECONDS: 120
#include "../cpu/teams.c"
