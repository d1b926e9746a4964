// Every argument arrives in its place, on both sides of each convention's last register, on an aligned stack.
// CLANG: 14 19
// BUILD: embedded | bash > kernels.h && $CC -O1 -I. $SRC -o a
//| for count in {0..20} 63 64 65 299; do
//|   names=$(seq -f 'a%g' $count | xargs)
//|   echo "static void with_$count(void) { long hash = 0, expected = 0;"
//|   for name in $names; do echo "long $name = seed * ${name#a}; expected = mix(expected, $name);"; done
//|   echo "#pragma omp target map(from : hash)"
//|   echo "{ long h = 0; $(for name in $names; do echo "h = mix(h, $name);"; done) hash = is_sound() ? h : -1; }"
//|   echo "CHECK(hash == expected); }"
//|   calls+="with_$count(); "
//| done
//| echo "#define ALL $calls"
#include "../check.h"
#include <stdint.h>

static volatile long seed = 0x100000001;

#pragma omp declare target
static long mix(long hash, long value) { return (hash * 31 + value) % 1000000000000037; }

__attribute__((noinline)) static int is_sound(void) {
  _Alignas(16) char local[16];
  volatile uintptr_t address = (uintptr_t)local;
  return ON_DEVICE && address % 16 == 0;
}
#pragma omp end declare target

#include "kernels.h"

int main(void) {
  require_device_with_own_memory();
  ALL
}
