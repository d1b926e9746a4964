// Constructs that never repeat themselves, so that no remembered answer helps. Nanoseconds per construct.
#include "bench.h"

static unsigned next_random(void) {
  static unsigned state = 1;
  return (state = state * 1664525 + 1013904223) >> 8;
}

// Each launch names three of 1,000 present arrays, and a scalar.
static double other_arguments(void) {
  enum { ARRAYS = 1000, LAUNCHES = 100000 };
  static long *arrays[ARRAYS];
  long total = 0;
  for (int i = 0; i < ARRAYS; i++) {
    long *array = arrays[i] = calloc(16, sizeof(long));
#pragma omp target enter data map(to : array[:16])
  }
  double start = now();
  for (int i = 0; i < LAUNCHES; i++) {
    long *a = arrays[next_random() % ARRAYS], *b = arrays[next_random() % ARRAYS], *c = arrays[next_random() % ARRAYS];
#pragma omp target
    a[0] += 1 + b[1 + i % 8] + c[1 + i % 8];
  }
  double each = (now() - start) / LAUNCHES;
  for (int i = 0; i < ARRAYS; i++) {
    long *array = arrays[i];
    CHECK(array[0] == 0);
#pragma omp target exit data map(from : array[:16])
    total += array[0];
  }
  CHECK(total == LAUNCHES);
  return each;
}

#pragma omp declare target
long launches;
#pragma omp end declare target

#define KERNEL _Pragma("omp target") launches++;

static double many_kernels(void) {
  enum { KERNELS = 16, ROUNDS = 12000 };
  double start = now();
  for (int round = 0; round < ROUNDS; round++) {
    // Older compilers name a kernel by its line.
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
    KERNEL
  }
  double each = (now() - start) / ROUNDS / KERNELS;
#pragma omp target update from(launches)
  CHECK(launches == ROUNDS * KERNELS);
  return each;
}

static double many_devices(void) {
  enum { DEVICES = 4, LAUNCHES = 100000 };
  long count = 0;
  CHECK(omp_get_num_devices() >= DEVICES);
  double start = now();
  for (int i = 0; i < LAUNCHES; i++) {
#pragma omp target device(i % DEVICES) map(count)
    count++;
  }
  double each = (now() - start) / LAUNCHES;
  CHECK(count == LAUNCHES);
  return each;
}

// From 8 bytes to 16 KiB, small ones most often, at changing places.
static double changing_sizes(void) {
  enum { LAUNCHES = 100000, LONGEST = 2048 };
  long *pool = calloc(2 * LONGEST, sizeof(long)), total = 0;
  double start = now();
  for (int i = 0; i < LAUNCHES; i++) {
    long *part = pool + next_random() % LONGEST, length = 1 + next_random() % (LONGEST >> next_random() % 8);
#pragma omp target map(part[:length])
    part[length - 1]++;
  }
  double each = (now() - start) / LAUNCHES;
  for (int i = 0; i < 2 * LONGEST; i++) total += pool[i];
  CHECK(total == LAUNCHES);
  return each;
}

// Attaches 20,000 pointers of one array in a scattered order, and copies the array around them.
static double attached_pointers(void) {
  enum { ROWS = 20000 };
  struct { long *values, mark; } *rows = calloc(ROWS, sizeof *rows);
  long total = 0;
  for (int i = 0; i < ROWS; i++) *(rows[i].values = calloc(4, sizeof(long))) = 1;
  double start = now();
#pragma omp target data map(rows[:ROWS])
  {
    for (long i = 0; i < ROWS; i++) {
      long row = i * 7919 % ROWS;
#pragma omp target enter data map(to : rows[row].values[:4])
    }
#pragma omp target
    for (int i = 0; i < ROWS; i++) rows[i].mark = rows[i].values[0]++;
    for (long i = 0; i < ROWS; i++) {
      long row = i * 104729 % ROWS;
#pragma omp target exit data map(release : rows[row].values[:4])
    }
  }
  double each = (now() - start) / ROWS / 2;
  for (int i = 0; i < ROWS; i++) total += rows[i].mark + rows[i].values[0];
  CHECK(total == 2 * ROWS);
  return each;
}

static double table_grows_and_shrinks(void) {
  enum { LIVE = 20000, SLOT = 64, ROUNDS = 5 };
  char *pool = memset(malloc(LIVE * SLOT), 1, LIVE * SLOT);
  double start = now();
  for (int round = 0; round < ROUNDS; round++) {
    for (long i = 0; i < LIVE; i++) {
      char *slot = pool + i * 7919 % LIVE * SLOT;
#pragma omp target enter data map(to : slot[:SLOT])
    }
    CHECK(omp_target_is_present(pool, 0));
    for (long i = 0; i < LIVE; i++) {
      char *slot = pool + i * 104729 % LIVE * SLOT;
#pragma omp target exit data map(from : slot[:SLOT])
    }
    CHECK(!omp_target_is_present(pool, 0));
  }
  return (now() - start) / ROUNDS / LIVE / 2;
}

enum { SHARED_LAUNCHES = 100000, SHARED_LENGTH = 16 };

static void *read_shared(void *shared) {
  const long *table = shared;
  long sum = 0;
  for (int i = 0; i < SHARED_LAUNCHES; i++) {
#pragma omp target map(sum)
    sum += table[i % SHARED_LENGTH];
  }
  CHECK(sum == SHARED_LAUNCHES);
  return NULL;
}

// Two threads read one present array, so they cannot have a lock each. Each maps a result of its own.
static double threads_share_data(void) {
  long table[SHARED_LENGTH];
  for (int i = 0; i < SHARED_LENGTH; i++) table[i] = 1;
#pragma omp target enter data map(to : table)
  pthread_t other;
  double start = now();
  CHECK(!pthread_create(&other, NULL, read_shared, table));
  read_shared(table);
  pthread_join(other, NULL);
  return (now() - start) / SHARED_LAUNCHES;
}

CASES(CASE(other_arguments), CASE(many_kernels), CASE(many_devices), CASE(changing_sizes),
      CASE(attached_pointers), CASE(table_grows_and_shrinks), CASE(threads_share_data))
