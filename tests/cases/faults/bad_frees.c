// A double or foreign omp_target_free gets a warning, harms no other block, and the program goes on.
// DEVICES: host cuda amdgpu
// RUN: for kind in double stack heap interior other_device; do warns ./a $kind && says omp_target_free || exit; done
#include "../check.h"
#include <string.h>

int main(int argc, char **argv) {
  int local = 1, *heap = malloc(64), *block = omp_target_alloc(64, 0);
  if (!strcmp(argv[1], "double")) omp_target_free(block, 0);
  if (!strcmp(argv[1], "stack")) omp_target_free(&local, 0);
  if (!strcmp(argv[1], "heap")) omp_target_free(heap, 0);
  if (!strcmp(argv[1], "interior")) omp_target_free(block + 4, 0);
  if (!strcmp(argv[1], "other_device")) omp_target_free(block, 1);
  omp_target_free(block, 0);
  free(heap);
  void *first = omp_target_alloc(64, 0), *second = omp_target_alloc(64, 0);
  CHECK(first && second && first != second);
  require_device_with_own_memory();
}
