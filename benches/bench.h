// What the benchmark programs share.
#pragma once
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(c) do { if (!(c)) { fprintf(stderr, "line %d: %s\n", __LINE__, #c); exit(1); } } while (0)

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

static void check_separate_memory(void) {
  int x = 1;
#pragma omp target map(to : x)
  x = 2;
  CHECK(x == 1);
}

typedef struct { const char *name; double (*run)(void); } Case;

// With no argument a program lists its cases. With one it runs that case, and prints its figure.
static inline int run_case(int argc, char **argv, const Case *cases, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (argc < 2) {
      puts(cases[i].name);
    } else if (!strcmp(argv[1], cases[i].name)) {
      check_separate_memory();
      printf("%.1f\n", cases[i].run());
      return 0;
    }
  }
  return argc >= 2;
}

#define CASE(f) {#f, f}
#define CASES(...) \
  int main(int argc, char **argv) { \
    static const Case cases[] = {__VA_ARGS__}; \
    return run_case(argc, argv, cases, sizeof cases / sizeof *cases); \
  }
