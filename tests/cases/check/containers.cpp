// Mistakes with vectors, objects and lambdas are found at the program's own lines, and not in a header.
// CLANG: 22
// BUILD: $CXX -O2 -g -Wno-openmp-mapping $SRC -o a
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| clean ./a
//| prints '^made, destroyed$'
//| finds unmapped-access values ./a vector_itself
//| says "access: .*$(place indexes)"
//| finds unmapped-access this ./a member_pointer
//| finds stale-host-read data ./a vector_data
//| says "access: .*$(place accumulates)"
#include <numeric>
#include <vector>

#include "scenarios.h"

#pragma omp declare target
struct Tracked {
  Tracked() { printf(ON_DEVICE ? "made, " : ""); }
  ~Tracked() { printf(ON_DEVICE ? "destroyed\n" : ""); }
} tracked;
#pragma omp end declare target

SCENARIO(vector_itself) {
  std::vector<double> values(N, 1);
  if (is_fixed) return;
#pragma omp target map(values) // vector_itself
  values[5] = 2; // indexes
  CHECK(values[5] == 2);
}

struct Field {
  double *cells = numbers(N);

  double first() {
    double result;
#pragma omp target data map(to : this[0:1], cells[0:N]) if (is_fixed)
#pragma omp target map(from : result) // member_pointer
    result = cells[0];
    return result;
  }
};

SCENARIO(member_pointer) { CHECK(Field().first() == 1); }

SCENARIO(vector_data) {
  std::vector<double> values(N, 1);
  double *data = values.data();
  auto twice = [=](int i) { data[i] *= 2; };
#pragma omp target data map(data[0:N]) if (is_fixed)
#pragma omp target teams distribute parallel for map(to : data[0:N]) // vector_data
  for (int i = 0; i < N; i++) twice(i);
  EXPECT(std::accumulate(values.begin(), values.end(), 0.0) == 2 * N); // accumulates
}
