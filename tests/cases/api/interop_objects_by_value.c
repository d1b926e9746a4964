// Through the calls of OpenMP 6.0, an object runs each callback once, and one that `dispatch` asks for lasts.
// CLANG: 19 22
// BUILD: $CC -O1 -fopenmp-version=51 $SRC -o a
#include "../check.h"
#include <string.h>

enum { TARGET_SYNC = 1, IMPLICIT = 1 };
struct context { unsigned version, flags; int thread; };

static int calls;
static void count_call(omp_interop_t object, void *expected) { calls += object == expected; }

int main(void) {
  require_device_with_own_memory();
  omp_interop_t (*get)(void *, int, long, int, void *, struct context *, void *) = dlsym(RTLD_DEFAULT, "__tgt_interop_get");
  int (*use)(void *, omp_interop_t, struct context *, void *) = dlsym(RTLD_DEFAULT, "__tgt_interop_use60");
  int (*release)(void *, omp_interop_t, struct context *, void *) = dlsym(RTLD_DEFAULT, "__tgt_interop_release");
  void (*sync)(void *, int, void *, void *) = dlsym(RTLD_DEFAULT, "__tgt_target_sync");
  int (*on_completion)(omp_interop_t, void *, void *) = dlsym(RTLD_DEFAULT, "ompx_interop_add_completion_callback");
  struct context own = {0}, dispatch = {.flags = IMPLICIT};

  omp_interop_t object = get(NULL, TARGET_SYNC, 0, 0, NULL, &own, NULL);
  CHECK(!strcmp(omp_get_interop_name(object, omp_ipr_fr_id), "fr_id"));
  CHECK(!strcmp(omp_get_interop_name(object, omp_ipr_targetsync), "targetsync"));
  CHECK(!on_completion(object, count_call, object) && calls == 0);
  CHECK(!use(NULL, object, &own, NULL) && !use(NULL, object, &own, NULL) && calls == 1);
  CHECK(!on_completion(object, count_call, object) && !release(NULL, object, &own, NULL) && calls == 2);
  CHECK(use(NULL, omp_interop_none, &own, NULL) && release(NULL, omp_interop_none, &own, NULL));

  omp_interop_t lasting = object = get(NULL, TARGET_SYNC, 0, 0, NULL, &dispatch, NULL);
  CHECK(!release(NULL, lasting, &dispatch, NULL));
#pragma omp interop destroy(object)
  omp_interop_t other = get(NULL, TARGET_SYNC, 0, 0, NULL, &own, NULL);
  CHECK(other != lasting && get(NULL, TARGET_SYNC, 0, 0, NULL, &dispatch, NULL) == lasting);
  CHECK(!on_completion(lasting, count_call, lasting));
  sync(NULL, 0, NULL, NULL);
  CHECK(calls == 3 && !release(NULL, other, &own, NULL));
}
