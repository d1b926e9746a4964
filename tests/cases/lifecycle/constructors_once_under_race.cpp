// When threads race for the first launch, each device's constructors run once and finish before any kernel.
// BUILD: $CXX -O1 $SRC -o a -pthread
// RUN: for i in $(seq 10); do ./a > out && [ "$(cat out)" = "built built " ] || { cat out; exit 1; }; done
#include "../check.h"
#include <pthread.h>
#include <unistd.h>

#pragma omp declare target
struct Slow {
  int ready;
  Slow() {
    if (ON_DEVICE) usleep(20000), printf("built ");
    ready = 1;
  }
};
Slow slow;
#pragma omp end declare target

static pthread_barrier_t start;

static void *launch(void *number) {
  int device = (long)number % 2, seen = 0;
  omp_get_max_threads();
  pthread_barrier_wait(&start);
#pragma omp target device(device) map(from : seen)
  seen = ON_DEVICE && slow.ready;
  CHECK(seen);
  return nullptr;
}

int main() {
  CHECK(omp_get_max_threads() > 0);
  pthread_t threads[6];
  pthread_barrier_init(&start, nullptr, 6);
  for (long i = 0; i < 6; i++) CHECK(pthread_create(&threads[i], nullptr, launch, (void *)i) == 0);
  for (pthread_t thread : threads) pthread_join(thread, nullptr);
}
