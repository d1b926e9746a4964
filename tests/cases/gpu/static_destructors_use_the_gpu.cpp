// Static objects and exit handlers from before the first construct can still use the GPU, in a program, a library
// that it links and one that it opens. The driver's own exit handler, which it sets at the first construct, still runs.
// DEVICES: cuda amdgpu virtual
// BUILD: for who in linked opened; do $CXX -O1 -DWHO=$who -DLIB -shared -fPIC $SRC -o lib$who.so || exit; done
// BUILD: $CXX -O1 -DWHO=program $SRC -o a -ldl && $CXX -O1 -DWHO=program -DLINKS $SRC -o b -ldl -L. -llinked -Wl,-rpath,'$ORIGIN'
// RUN: quiet ./a && [ "$(xargs < out)" = 'opened 8 handler 1 program 8' ]
// RUN: quiet ./b && [ "$(xargs < out)" = 'opened 8 handler 1 program 8 linked 8' ]
// SIMULATED: for program in a b; do record ./$program && [ "$(tail -n 1 trace)" = '# shut down' ] || exit; done
#include "gpu.h"

#define TEXT(name) TEXT_OF(name)
#define TEXT_OF(name) #name
#define JOIN(first, second) JOIN_NOW(first, second)
#define JOIN_NOW(first, second) first##second

static int values[4];

// The kernels of the three builds need different names.
static void JOIN(increment_, WHO)() {
#pragma omp target map(alloc : values)
  values[0] += ON_DEVICE;
}

static struct JOIN(Saver, WHO) {
  ~JOIN(Saver, WHO)() {
    JOIN(increment_, WHO)();
#pragma omp target exit data map(from : values)
    printf("%s %d\n", TEXT(WHO), values[0]);
  }
} saver;

extern "C" void WHO() {
  values[0] = 6;
#pragma omp target enter data map(to : values)
  JOIN(increment_, WHO)();
}

#ifndef LIB
extern "C" void linked();

static void handler() {
  int on_device = 0;
#pragma omp target map(from : on_device)
  on_device = ON_DEVICE;
  printf("handler %d\n", on_device);
}

int main() {
  atexit(handler);
  void *library = dlopen("./libopened.so", RTLD_NOW);
  CHECK(library);
  program();
  ((void (*)())dlsym(library, "opened"))();
#ifdef LINKS
  linked();
#endif
}
#endif
