// The constructs that every release has: maps, updates, globals, link, constructors, teams, firstprivate.
#include "../check.h"

#pragma omp declare target
int resident = 5;
struct Seeded {
  int value;
  __attribute__((noinline)) Seeded() : value(resident + 1) {}
} seeded;
#pragma omp end declare target

int linked[4] = {1, 2, 3, 4};
#pragma omp declare target link(linked)

int main() {
  CHECK(omp_get_num_devices() > 0);

  int from_global = 0, from_constructor = 0;
  resident = 50;
  seeded.value = 60;
#pragma omp target map(from : from_global, from_constructor)
  {
    from_global = resident++;
    from_constructor = seeded.value;
  }
  CHECK(from_global == 5 && from_constructor == 6 && resident == 50);
#pragma omp target update from(resident)
  CHECK(resident == 6);

#pragma omp target map(tofrom : linked)
  linked[3] += linked[0];
  CHECK(linked[3] == 5);

  struct { int scale; double *values; } s = {3, (double *)calloc(100, sizeof(double))};
  int offsets[3] = {1, 2, 3};
  float half = 0.5f;
#pragma omp target data map(to : s) map(tofrom : s.values[0 : 100])
  {
#pragma omp target teams distribute parallel for firstprivate(offsets, half)
    for (int i = 0; i < 100; i++)
      s.values[i] = i * s.scale + offsets[2] + half;
    CHECK(s.values[99] == 0);
  }
  CHECK(s.values[99] == 300.5);
  CHECK(!omp_target_is_present(s.values, 0));
}
