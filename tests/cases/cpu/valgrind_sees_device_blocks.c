// With the cache off, Valgrind sees that a device block of any size is unwritten, and where it ends.
// CLANG: 14
// NEEDS: valgrind valgrind
// BUILD: $CC -gdwarf-4 -O1 $SRC -o a
// SECONDS: 200
// RUN: for n in 16 262144 8388608; do LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=0 quiet valgrind -q ./a $n && says 'uninitialised value' 'Invalid read of size 4' || exit; done
#include "../check.h"

int main(int argc, char **argv) {
  require_device_with_own_memory();
  int n = atoi(argv[1]), *table = calloc(n, sizeof *table), first = 0, beyond = 0;
#pragma omp target map(alloc : table[0 : n]) map(from : first, beyond)
  {
    first = table[10];
    beyond = table[n];
  }
  printf("%d\n", first);
  free(table);
}
