// A case here is a set of small programs. Its first argument names one, and a second asks for the correct form.
#include "../check.h"
#include <string.h>

enum { N = 4096 };

static int is_fixed;
static struct { const char *name; void (*run)(void); } scenarios[64];
static int scenario_count;

#define SCENARIO(function)                                              \
  static void function(void);                                           \
  __attribute__((constructor)) static void add_##function(void) {       \
    scenarios[scenario_count].name = #function;                         \
    scenarios[scenario_count++].run = function;                         \
  }                                                                     \
  static void function(void)

// A mistake may give any result.
#define EXPECT(condition) CHECK((keep = (condition)) || !is_fixed)
static volatile int keep;

// The numbers from 1 on.
static inline double *numbers(long count) {
  double *values = (double *)malloc(count * sizeof *values);
  for (long i = 0; i < count; i++) values[i] = i + 1;
  return values;
}

static inline double sum_of(const double *values, long count) {
  double sum = 0;
  for (long i = 0; i < count; i++) sum += values[i];
  return sum;
}

static inline double triangle(long count) { return count * (count + 1) / 2; }

// With no argument, it runs every scenario in its correct form.
int main(int count, char **words) {
  int on_device = 0, found = 0;
  is_fixed = count != 2;
  for (int i = 0; i < scenario_count; i++)
    if (count == 1 || !strcmp(words[1], scenarios[i].name)) scenarios[i].run(), found++;
#pragma omp target map(from : on_device)
  on_device = ON_DEVICE;
  CHECK(on_device && found);
  return 0;
}
