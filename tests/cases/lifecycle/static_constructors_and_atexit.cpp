// Target regions work in static constructors, atexit handlers and static destructors, on data that stays mapped throughout.
// DEVICES: host cuda amdgpu
// RUN: out=$(./a) && [ "$out" = "constructor 1 main 2 atexit 3 destructor 4 early-atexit 5 " ]
#include "../check.h"

static int count;

static void step(const char *where) {
  int seen = -1;
#pragma omp target map(tofrom : count, seen)
  if (!omp_is_initial_device()) seen = ++count;
  CHECK(count == 0);
  printf("%s %d ", where, seen);
}

// Registered before the first use of the device, so it runs after anything the runtime registers then.
static int early = atexit([] {
  step("early-atexit");
#pragma omp target exit data map(from : count)
  CHECK(count == 5);
});

static struct Guard {
  Guard() {
#pragma omp target enter data map(to : count)
    step("constructor");
  }
  ~Guard() { step("destructor"); }
} guard;

int main() {
  atexit([] { step("atexit"); });
  step("main");
}
