// A library constructor that offloads inside dlopen does not deadlock with another thread's first launch from a different library.
// BUILD: $CXX -O1 -DFIRST -shared -fPIC $SRC -o libfirst.so
// BUILD: $CXX -O1 -DSECOND -shared -fPIC $SRC -o libsecond.so
// BUILD: $CXX -O1 $SRC -o a -ldl -pthread -Wl,--export-dynamic-symbol=in_constructor
// SECONDS: 5
#include "../check.h"
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

extern "C" void in_constructor();

#if defined FIRST
extern "C" int first() {
  int result = -1;
#pragma omp target device(0) map(tofrom : result)
  if (!omp_is_initial_device()) result = 11;
  return result;
}
#elif defined SECOND
static int compute() {
  in_constructor();
  int result = -1;
#pragma omp target device(0) map(tofrom : result)
  if (!omp_is_initial_device()) result = 22;
  return result;
}
int second = compute();
#else
static sem_t ready, go;

// Runs with the dynamic loader's lock held, and gives the other thread time to enter the runtime.
void in_constructor() {
  sem_post(&go);
  usleep(200000);
}

static void *launch(void *first) {
  omp_get_max_threads();
  sem_post(&ready);
  sem_wait(&go);
  CHECK(((int (*)())first)() == 11);
  return nullptr;
}

int main() {
  sem_init(&ready, 0, 0);
  sem_init(&go, 0, 0);
  CHECK(omp_get_max_threads() > 0);
  void *first = dlopen("./libfirst.so", RTLD_NOW);
  CHECK(first);
  pthread_t thread;
  CHECK(pthread_create(&thread, nullptr, launch, dlsym(first, "first")) == 0);
  sem_wait(&ready);
  void *second = dlopen("./libsecond.so", RTLD_NOW);
  CHECK(second);
  CHECK(*(int *)dlsym(second, "second") == 22);
  pthread_join(thread, nullptr);
}
#endif
