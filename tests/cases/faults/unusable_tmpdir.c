// Offloading works when TMPDIR is missing, read-only, not a folder or empty.
// RUN: TMPDIR=$PWD/missing ./a
// RUN: mkdir -p locked && chmod 555 locked && TMPDIR=$PWD/locked ./a && rmdir locked
// RUN: TMPDIR=$PWD/a ./a
// RUN: TMPDIR= ./a
#include "../check.h"

int main(void) {
  int in = 20, out = -1;
#pragma omp target map(to : in) map(tofrom : out)
  if (!omp_is_initial_device()) out = ++in;
  CHECK(in == 20 && out == 21);
}
