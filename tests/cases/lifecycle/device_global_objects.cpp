// C++ device globals are constructed once, in order, before the first kernel, and destroyed once, in reverse order, at exit.
// RUN: out=$(./a) && echo "$out" && [ "$out" = "+1 +2 +3 kernel kernel -3 -2 -1 " ]
#include "../check.h"

#pragma omp declare target
int order = 0;

struct Tracked {
  int id;
  Tracked(int id) : id(id) {
    order = order * 10 + id;
    if (!omp_is_initial_device()) printf("+%d ", id);
  }
  ~Tracked() {
    if (!omp_is_initial_device()) printf("-%d ", id);
  }
};

Tracked one(1);
Tracked two(2);
Tracked three(3);
#pragma omp end declare target

int main() {
  for (int i = 0; i < 2; i++) {
    int seen = -1;
#pragma omp target map(tofrom : seen)
    if (!omp_is_initial_device()) seen = order * 10 + one.id + two.id + three.id;
    CHECK(seen == 1236);
    printf("kernel ");
  }
}
