// For __tgt_interop_get, 0 asks for an object without a queue and 1 for one with. For `init` they are 1 and 2.
// CLANG: 22
// BUILD: $CC -O1 -fopenmp-version=51 $SRC -o a
#include "gpu.h"

struct context { unsigned version, flags; int thread; };
omp_interop_t __tgt_interop_get(void *, int kind, long device, int, void *, struct context *, void *);

static int has_queue(omp_interop_t object) {
  int code;
  CHECK(object != omp_interop_none);
  return omp_get_interop_ptr(object, omp_ipr_targetsync, &code) != NULL;
}

int main(void) {
  require_device_with_own_memory();
  struct context context = {0};
  for (int kind = 0; kind < 2; kind++) CHECK(has_queue(__tgt_interop_get(NULL, kind, 0, 0, NULL, &context, NULL)) == kind);
  omp_interop_t plain = omp_interop_none, synchronized = omp_interop_none;
#pragma omp interop init(target : plain)
#pragma omp interop init(targetsync : synchronized)
  CHECK(!has_queue(plain) && has_queue(synchronized));
}
