// What the runtime costs as a process grows old or large. Each form prints one number.
//   scale reload LIBRARY   KiB of growth over 10,000 cycles of load, run and unload
//   scale bytes COUNT      resident bytes for each live mapping of 64 bytes, less those 64
//   scale time COUNT       nanoseconds to map, find and unmap one of COUNT live mappings
//   scale rows SIZE        resident memory of mapped rows of that size, as a percentage of their bytes
//   scale evict COUNT      nanoseconds to allocate and free a large block in a full cache, beside COUNT small ones
//   scale peak -           KiB resident, at most, after one kernel
// With -DLIBRARY this file is the library.
#ifdef LIBRARY

#include <omp.h>

#pragma omp declare target
int calls, table[16384];
#pragma omp end declare target

int run(int x) {
  int result = -1;
#pragma omp target map(from : result)
  result = omp_is_initial_device() ? -1 : ++calls + (table[x % 16384] += x);
  return result;
}

#else

#include "bench.h"
#include <dlfcn.h>
#include <unistd.h>

enum { SIZE = 64, WARM_UP = 100, CYCLES = 10000 };

static double resident_bytes(void) {
  long pages;
  FILE *statm = fopen("/proc/self/statm", "r");
  CHECK(statm && fscanf(statm, "%*d %ld", &pages) == 1);
  fclose(statm);
  return (double)pages * sysconf(_SC_PAGESIZE);
}

static double reload(const char *path) {
  double before = 0;
  for (int cycle = -WARM_UP; cycle < CYCLES; cycle++) {
    if (cycle == 0) before = resident_bytes();
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    CHECK(((int (*)(int))dlsym(library, "run"))(cycle + WARM_UP) == 1 + cycle + WARM_UP);
    CHECK(dlclose(library) == 0);
  }
  return (resident_bytes() - before) / 1024;
}

// Each prime visits every slot once, in an order of its own that no cache can follow.
static char *slot(char *pool, long count, long i, long prime) { return pool + i * prime % count * SIZE; }

static double mappings(long count, int wants_bytes) {
  char *pool = memset(malloc(count * SIZE), 1, count * SIZE);
  CHECK(!omp_target_is_present(pool, 0));
  const double before = resident_bytes(), start = now();
  for (long i = 0; i < count; i++) {
    char *p = slot(pool, count, i, 7919);
#pragma omp target enter data map(to : p[:SIZE])
  }
  if (wants_bytes) return (resident_bytes() - before) / count - SIZE;
  for (long i = 0; i < count; i++) CHECK(omp_target_is_present(slot(pool, count, i, 104729), 0));
  for (long i = 0; i < count; i++) {
    char *p = slot(pool, count, i, 15485863);
#pragma omp target exit data map(from : p[:SIZE])
  }
  const double each = (now() - start) / count;
  CHECK(!omp_target_is_present(pool, 0));
  return each;
}

static double rows(long size) {
  const long count = (128 << 20) / size;
  char *pool = memset(malloc(count * size), 1, count * size);
  const double before = resident_bytes();
  for (char *row = pool; row < pool + count * size; row += size) {
#pragma omp target enter data map(to : row[:size])
  }
  return 100 * (resident_bytes() - before) / count / size;
}

static double evict(long count) {
  enum { ROUNDS = 2000 };
  void **small = malloc(count * sizeof *small);
  for (long i = 0; i < count; i++) CHECK(small[i] = omp_target_alloc(48, 0));
  for (long i = 0; i < count; i += 16) omp_target_free(small[i], 0);
  const double start = now();
  for (int i = 0; i < ROUNDS; i++) omp_target_free(omp_target_alloc((8 << 20) + rand() % (120 << 20), 0), 0);
  return (now() - start) / ROUNDS;
}

static double peak(void) {
  char line[256];
  long kibibytes = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &kibibytes);
  CHECK(kibibytes > 0);
  return kibibytes;
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  check_separate_memory();
  printf("%.1f\n", !strcmp(argv[1], "peak")     ? peak()
                   : !strcmp(argv[1], "reload") ? reload(argv[2])
                   : !strcmp(argv[1], "rows")   ? rows(atol(argv[2]))
                   : !strcmp(argv[1], "evict")  ? evict(atol(argv[2]))
                                                : mappings(atol(argv[2]), !strcmp(argv[1], "bytes")));
}

#endif
