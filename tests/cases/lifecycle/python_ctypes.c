// An offloading library loaded from Python by ctypes computes on the device, and the interpreter exits cleanly.
// BUILD: $CC -O1 -shared -fPIC $SRC -o libk.so
// BUILD: embedded > main.py
// NEEDS: python3 python3
// RUN: python3 main.py
//| import ctypes
//| lib = ctypes.CDLL("./libk.so")
//| n = 1000
//| data = (ctypes.c_long * n)(*range(n))
//| for call in range(1, 51):
//|     assert lib.add_one(data, n) == 100 + call, "wrong device global, or ran on the host"
//| assert list(data) == [i + 50 for i in range(n)], "wrong data"
//| assert lib.host_calls() == 100, "the host copy of the global changed"
#include "../check.h"

#pragma omp declare target
int calls = 100;
#pragma omp end declare target

int add_one(long *data, int n) {
  int result = -1;
#pragma omp target map(tofrom : data[0:n], result)
  if (!omp_is_initial_device()) {
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < n; i++) data[i]++;
    result = ++calls;
  }
  return result;
}

int host_calls(void) { return calls; }
