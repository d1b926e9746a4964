// Under a limit on the address space, memory that is no longer mapped does not make the program's own malloc fail.
// CLANG: 22
// RUN: ulimit -v 1300000 && for mebibytes in 200 50; do silent ./a $mebibytes || exit; done
#include "../check.h"

int main(int argc, char **argv) {
  require_device_with_own_memory();
  size_t size = (size_t)atoi(argv[1]) << 20, all = 200 << 20;
  char *field = calloc(1, all);
  for (int device = 0; device < omp_get_num_devices(); device++) {
    for (size_t at = 0; at < all; at += size) {
#pragma omp target enter data map(alloc : field[at : size]) device(device)
    }
    for (size_t at = 0; at < all; at += size) {
#pragma omp target exit data map(release : field[at : size]) device(device)
    }
  }
  void *volatile block = malloc(600 << 20);
  CHECK(block);
}
