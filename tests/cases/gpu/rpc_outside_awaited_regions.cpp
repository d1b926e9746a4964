// Requests are served from device constructors and destructors, from a region inside dlopen, and from a nowait
// kernel that no thread waits for. Each image has ports of its own, and reloading one leaks none.
// DEVICES: cuda amdgpu virtual
// CLANG: 19 22
// BUILD: $CXX -O2 -DLIB -shared -fPIC $SRC -o libk.so && $CXX -O2 $SRC -o a -ldl
// RUN: quiet ./a && embedded | diff - out
// SIMULATED: record ./a
// SIMULATED: [ "$(calls_in again | grep -cE 'cuMemAlloc|pool_allocate')" = "$(calls_in again | grep -cE 'cuMemFree|pool_free')" ]
//| program: constructor
//| library: constructor
//| library: region inside dlopen
//| library: destructor
//| library: constructor
//| library: region inside dlopen
//| library: destructor
//| program: destructor
#include "rpc_client.h"

#ifdef LIB
#define WHO "library: "
#define Speaker LibrarySpeaker
#define speaker library_speaker
#else
#define WHO "program: "
#endif

#pragma omp declare target
struct Speaker {
  Speaker() { if (ON_DEVICE) say(WHO "constructor"); }
  ~Speaker() { if (ON_DEVICE) say(WHO "destructor"); }
};
Speaker speaker;
#pragma omp end declare target

#ifdef LIB
__attribute__((constructor)) static void opened() {
#pragma omp target
  say(WHO "region inside dlopen");
}
#else
static volatile int is_called;
static unsigned long long note_call(void *) { return is_called = 1; }

int main() {
  uint64_t function = (uint64_t)note_call;
  require_device_with_own_memory();
  // Long enough for the server to stop polling.
  usleep(200000);
#pragma omp target nowait
  call_host(OFFLOAD_HOST_CALL, function, text(""));
  while (!is_called) usleep(100);
#pragma omp taskwait
  for (const char *round : (const char *[]){"first", "again"}) {
    section(round);
    void *library = dlopen("./libk.so", RTLD_NOW);
    CHECK(library && dlclose(library) == 0);
  }
  section("exit");
}
#endif
