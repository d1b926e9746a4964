// What large programs do to the mapping table. LIVE mappings exist, at scattered addresses and in no order.
// Nanoseconds per construct.
#define _GNU_SOURCE
#include "bench.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#ifndef LIVE
#define LIVE 30000
#endif
enum { USES = 100000, CELLS = 8 };

static unsigned next_random(unsigned *state) { return (*state = *state * 1664525 + 1013904223) >> 8; }

static unsigned seed = 1;
static long *arrays[LIVE];

static void shuffle(void) {
  for (int i = LIVE - 1; i > 0; i--) {
    long **other = &arrays[next_random(&seed) % (i + 1)], *own = arrays[i];
    arrays[i] = *other, *other = own;
  }
}

static void allocate(void) {
  for (int i = 0; i < LIVE; i++) arrays[i] = memset(malloc((CELLS + next_random(&seed) % 24) * sizeof(long)), 0, CELLS * sizeof(long));
  shuffle();
}

static void fill(void) {
  for (int i = 0; i < LIVE; i++) {
    long *array = arrays[i];
#pragma omp target enter data map(to : array[:CELLS])
  }
}

// Gives the sum of the first cells.
static long empty(void) {
  for (int i = 0; i < LIVE; i++) {
    long *array = arrays[i];
#pragma omp target exit data map(from : array[:CELLS])
  }
  long total = 0;
  for (int i = 0; i < LIVE; i += 64) CHECK(!omp_target_is_present(arrays[i], 0));
  for (int i = 0; i < LIVE; i++) total += arrays[i][0];
  return total;
}

static double fill_and_empty(void) {
  allocate();
  double start = now();
  fill();
  double filling = now() - start;
  shuffle();
  start = now();
  CHECK(empty() == 0);
  return (filling + now() - start) / LIVE / 2;
}

typedef struct { unsigned seed; int first, count; } Part;

// Each launch writes one array of its part of the table, and reads one of all.
static void *launch_on(void *argument) {
  Part part = *(Part *)argument;
  for (int i = 0; i < USES; i++) {
    long *a = arrays[part.first + next_random(&part.seed) % part.count], *b = arrays[next_random(&part.seed) % LIVE];
#pragma omp target
    a[0] += 1 + b[1];
  }
  return NULL;
}

static double launch_on_any(void) {
  allocate(), fill();
  double start = now();
  launch_on(&(Part){2, 0, LIVE});
  double each = (now() - start) / USES;
  CHECK(empty() == USES);
  return each;
}

static double update_any(void) {
  allocate(), fill();
  double start = now();
  for (int i = 0; i < USES; i++) {
    long *array = arrays[next_random(&seed) % LIVE];
    array[0]++;
#pragma omp target update to(array[:CELLS])
  }
  double each = (now() - start) / USES;
  CHECK(empty() == USES);
  return each;
}

#define TIMES8(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define MEMBER(n) long *field##n, count##n;
#define POINT(n) grid.field##n = arrays[next_random(&seed) % LIVE];
#define CLAUSE(n) , grid.field##n[:CELLS]
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define TARGET(...) PRAGMA(omp target map(__VA_ARGS__))

// A region maps a structure of 33 members, and the present arrays that 16 of them point to.
static double many_members(void) {
  struct { long first; TIMES8(MEMBER, 1) TIMES8(MEMBER, 2) } grid = {0};
  allocate(), fill();
  double start = now();
  for (int i = 0; i < USES / 10; i++) {
    TIMES8(POINT, 1) TIMES8(POINT, 2)
    TARGET(grid TIMES8(CLAUSE, 1) TIMES8(CLAUSE, 2))
    grid.first++, grid.field27[0]++;
  }
  double each = (now() - start) / (USES / 10);
  CHECK(grid.first == USES / 10 && empty() == USES / 10);
  return each;
}

typedef struct { long length, *cells; } Row;
#pragma omp declare mapper(Row row) map(row, row.cells[:row.length])

// A region maps 8 structures, whose arrays are present.
static double mapper_on_any(void) {
  Row rows[8];
  allocate(), fill();
  double start = now();
  for (int i = 0; i < USES / 10; i++) {
    for (int row = 0; row < 8; row++) rows[row] = (Row){CELLS, arrays[next_random(&seed) % LIVE]};
#pragma omp target map(rows[:8])
    rows[7].cells[0]++;
  }
  double each = (now() - start) / (USES / 10);
  CHECK(empty() == USES / 10);
  return each;
}

// One of 1,000 blocks, from 8 bytes to 4 KiB, is unmapped and mapped again with another size.
static double mixed_sizes(void) {
  enum { BLOCKS = 1000, LONGEST = 512 };
  static long blocks[BLOCKS][LONGEST], lengths[BLOCKS];
  allocate(), fill();
  double start = now();
  for (int i = 0; i < USES; i++) {
    int which = next_random(&seed) % BLOCKS;
    long *block = blocks[which];
#pragma omp target exit data map(from : block[:lengths[which]])
    lengths[which] = 1 + next_random(&seed) % (LONGEST >> next_random(&seed) % 8);
    block[0]++;
#pragma omp target enter data map(to : block[:lengths[which]])
  }
  double each = (now() - start) / USES / 2;
  long total = 0;
  for (int i = 0; i < BLOCKS; i++) total += blocks[i][0];
  CHECK(total == USES);
  return each;
}

// The regions are in 32 copies of tables_library.c.
static double many_libraries(void) {
  enum { LIBRARIES = 32 };
  void (*add[LIBRARIES])(long *);
  for (int i = 0; i < LIBRARIES; i++) {
    char path[32];
    int copy = memfd_create("library", 0);
    CHECK(sendfile(copy, open(getenv("BENCH_LIBRARY"), O_RDONLY), NULL, 1 << 30) > 0);
    sprintf(path, "/proc/self/fd/%d", copy);
    CHECK(add[i] = dlsym(dlopen(path, RTLD_NOW), "add_one"));
  }
  allocate(), fill();
  for (int i = 0; i < LIBRARIES; i++) add[i](arrays[i]);
  double start = now();
  for (int i = 0; i < USES; i++) add[next_random(&seed) % LIBRARIES](arrays[next_random(&seed) % LIVE]);
  double each = (now() - start) / USES;
  CHECK(empty() == USES + LIBRARIES);
  return each;
}

static double on_two_threads(void *(*work)(void *)) {
  pthread_t other;
  allocate(), fill();
  double start = now();
  CHECK(!pthread_create(&other, NULL, work, &(Part){2, 0, LIVE / 2}));
  work(&(Part){3, LIVE / 2, LIVE / 2});
  pthread_join(other, NULL);
  double each = (now() - start) / USES;
  CHECK(empty() == 2 * USES);
  return each;
}

static void *launch_apart(void *argument) {
  Part part = *(Part *)argument;
  for (int i = 0; i < USES; i++) {
    long *a = arrays[part.first + next_random(&part.seed) % part.count];
#pragma omp target
    a[0]++;
  }
  return NULL;
}

static double threads_on_shared(void) { return on_two_threads(launch_on); }
static double threads_on_separate(void) { return on_two_threads(launch_apart); }

CASES(CASE(fill_and_empty), CASE(launch_on_any), CASE(update_any), CASE(many_members), CASE(mapper_on_any),
      CASE(mixed_sizes), CASE(many_libraries), CASE(threads_on_shared), CASE(threads_on_separate))
