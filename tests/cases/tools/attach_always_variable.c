// With LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS, a pointer is attached although it and its pointee were mapped before.
// CLANG: 22
// RUN: LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS=1 silent ./a 1 && silent ./a 0
#include "../check.h"

int pool[8];
struct { int *cells; } grid;

int main(int argc, char **argv) {
  require_device_with_own_memory();
#pragma omp target enter data map(to : pool, grid)
  grid.cells = pool;
#pragma omp target enter data map(alloc : grid.cells[0 : 0])
  int is_attached = -1;
#pragma omp target map(from : is_attached) map(alloc : pool)
  is_attached = grid.cells == pool;
  CHECK(is_attached == atoi(argv[1]));
}
