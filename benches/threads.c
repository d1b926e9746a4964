// Threads that offload separate data. `threads CASE COUNT` prints the slowest one's nanoseconds per construct.
#include "bench.h"

enum { LAUNCHES = 1000000, LENGTH = 16, SLICES = 1024 };

static void present(long *a, long *b, long *c) {
#pragma omp target data map(a[:LENGTH], b[:LENGTH], c[:LENGTH])
  for (int i = 0; i < LAUNCHES; i++) {
#pragma omp target
    a[0] += 1 + b[0] + c[0];
  }
}

static void fresh(long *a, long *b, long *c) {
  for (int i = 0; i < LAUNCHES; i++) {
#pragma omp target map(a[:LENGTH], b[:LENGTH], c[:LENGTH])
    a[0] += 1 + b[0] + c[0];
  }
}

static void moving(long *a, long *b, long *c) {
  for (int i = 0; i < LAUNCHES; i++) {
    long *slice = b + i % SLICES * LENGTH;
#pragma omp target map(a[:LENGTH], slice[:LENGTH], c[:LENGTH])
    a[0] += 1 + slice[0] + c[0];
  }
}

static void (*work)(long *, long *, long *);

static void *run(void *arrays) {
  long **own = arrays;
  work(own[0], own[1], own[2]);
  CHECK(own[0][0] == LAUNCHES);
  return NULL;
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  const int count = atoi(argv[2]);
  work = !strcmp(argv[1], "present") ? present : !strcmp(argv[1], "fresh") ? fresh : moving;
  check_separate_memory();
  // The threads' arrays alternate in memory, so that no single border separates them.
  long *arrays[count][3];
  for (int i = 0; i < 3 * count; i++) arrays[i % count][i / count] = calloc(SLICES * LENGTH, sizeof(long));
  pthread_t threads[count];
  const double start = now();
  for (int i = 0; i < count; i++) CHECK(!pthread_create(&threads[i], NULL, run, arrays[i]));
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  printf("%.1f\n", (now() - start) / LAUNCHES);
}
