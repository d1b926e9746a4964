// A library's `declare target` variables and functions are one thing on each device, for all that use them. With
// CYCLE the inner library also uses a variable of the program, which the linkers of clang 16 to 21 refuse.
// CLANG: 14..
// BUILD: embedded > build && . ./build
// RUN: for a in */a; do $a program && $a library || exit; done
// RUN: has_only_errors 'stale-device-read stale-host-read' "$PREFIX/bin/omptarget" run --check chain/a program
//| build() {
//|   mkdir -p $1
//|   $CC -O1 "${@:2}" -DINNER -fPIC -shared $SRC -o $1/libinner.so &&
//|     $CC -O1 -DOUTER -fPIC -shared $SRC -o $1/libouter.so -L$1 -linner -Wl,-rpath,'$ORIGIN' &&
//|     $CC -O1 "${@:2:1}" $SRC -L$1 -louter -linner -Wl,-rpath,'$ORIGIN' -o $1/a
//| }
//| build chain -UCYCLE && case $RELEASE in
//|   14 | 15) build cycle -DCYCLE ;;
//|   22) build cycle -DCYCLE -Xoffload-linker --unresolved-symbols=ignore-all ;;
//| esac
#include "../check.h"

#pragma omp declare target
extern int levels[2], scale;
int raise_level(void);
int device_of_library(void);
void fill(int *values);
#pragma omp end declare target
int level_on(int device);

#if !defined OUTER && defined INNER != defined CYCLE
#pragma omp declare target
int scale = 2;
#pragma omp end declare target
#endif

#if defined INNER
#pragma omp declare target
int levels[2] = {0, 1};
int raise_level(void) { return levels[1] += scale; }
int device_of_library(void) { return omp_is_initial_device() ? -1 : omp_get_device_num(); }
#pragma omp end declare target

int level_on(int device) {
  int level = 0;
#pragma omp target map(from : level) device(device)
  level = levels[1] * scale;
  return level;
}
#elif defined OUTER
#pragma omp declare target
void fill(int *values) {
#pragma omp for
  for (int i = 0; i < 8; i++) values[i] = levels[1];
}
#pragma omp end declare target
#else
int main(int argc, char **argv) {
  scale = 100;
  if (argv[1][0] == 'l') CHECK(level_on(1) == 2);
  for (int device = 0; device < 2; device++) {
    levels[1] = 24 + device;
#pragma omp target update to(levels) device(device)
    levels[1] = -1;
    int seen = 0, number = -1, values[8];
#pragma omp target map(from : seen, number, values) device(device)
    {
      seen = levels[1];
      raise_level();
      number = device_of_library();
#pragma omp parallel num_threads(2)
      fill(values);
    }
    CHECK(seen == 24 + device && number == device && levels[1] == -1 && level_on(device) == 2 * (26 + device));
    for (int i = 0; i < 8; i++) CHECK(values[i] == 26 + device);
#pragma omp target update from(levels) device(device)
    CHECK(levels[1] == 26 + device);
  }
}
#endif
