// Regions work in thread-local and key destructors, which run after those of anything that the runtime made later.
// DEVICES: host cuda amdgpu
// BUILD: $CXX -O1 $SRC -o a -pthread
// RUN: ./a | tee out && [ "$(cat out)" = "body local key body local " ]
#include "../check.h"
#include <pthread.h>

static void offload(const char *where) {
  require_device_with_own_memory();
  printf("%s ", where);
}

struct Guard {
  ~Guard() { offload("local"); }
};

static void *work(void *key) {
  thread_local Guard guard;
  if (key) pthread_setspecific(*(pthread_key_t *)key, "key");
  offload("body");
  return nullptr;
}

int main() {
  pthread_key_t key;
  CHECK(pthread_key_create(&key, [](void *where) { offload((const char *)where); }) == 0);
  CHECK(omp_get_max_threads() > 0);
  pthread_t thread;
  CHECK(pthread_create(&thread, nullptr, work, &key) == 0 && pthread_join(thread, nullptr) == 0);
  work(nullptr);
}
