// What every case starts with. A `requires` directive has to come before this header.
#ifndef CHECK_H
#define CHECK_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

// No exit handler runs.
#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _Exit(3)))
#define ON_DEVICE (!omp_is_initial_device())

// No release of LLVM's runtime exports this name, so no case can pass on one by accident.
__attribute__((constructor)) static void require_intended_runtime(void) {
  int is_ours = dlsym(RTLD_DEFAULT, "__tgt_get_num_devices") != NULL;
  CHECK(is_ours == !getenv("ON_STOCK"));
}

static inline void require_device_with_own_memory(void) {
  int probe = 1, on_device = 0;
#pragma omp target map(to : probe) map(from : on_device)
  {
    probe = 2;
    on_device = ON_DEVICE;
  }
  CHECK(on_device && probe == 1);
}

#endif
