// A kernel that faults ends the program with its name, its line and the driver's error, also under nowait.
// BUILD: $CC -O1 -g $SRC -o a
// RUN: fatal ./a && says store_through "$(place here)" "$(by_gpu 'ILLEGAL_ADDRESS|illegal memory access' 'memory.*fault')"
// RUN: fatal ./a nowait && says store_later "$(place later)" "$(by_gpu 'ILLEGAL_ADDRESS|illegal memory access' 'memory.*fault')"
#include "gpu.h"

static void store_through(int *pointer) {
#pragma omp target is_device_ptr(pointer) // here
  *pointer = 1;
}

static void store_later(int *pointer) {
#pragma omp target is_device_ptr(pointer) nowait // later
  *pointer = 1;
#pragma omp taskwait
}

int main(int argc, char **argv) {
  require_device_with_own_memory();
  (argc > 1 ? store_later : store_through)((int *)4096);
}
