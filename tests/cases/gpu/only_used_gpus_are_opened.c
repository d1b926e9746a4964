// Counting GPUs opens none of them, and using one of four costs the contexts or queues of one.
// CLANG: 19
// GPUS: 4
// SIMULATED: . <(embedded)
//| opens=$(by_gpu cuDevicePrimaryCtxRetain hsa_queue_create)
//| record ./a && called 0 $opens counting && called 1 $opens third && called 0 $opens again && called 1 $opens first
#include "gpu.h"

static void use(int device) {
  int on_device = 0;
#pragma omp target device(device) map(from : on_device)
  on_device = ON_DEVICE;
  CHECK(on_device);
}

int main(void) {
  section("counting");
  CHECK(omp_get_num_devices() == 4);
  section("third");
  use(2);
  section("again");
  use(2);
  section("first");
  use(0);
}
