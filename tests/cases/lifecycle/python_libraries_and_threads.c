// Python threads load, use and close several offloading libraries at once, and the interpreter exits cleanly.
// NEEDS: python3 python3
// BUILD: $CC -O1 -shared -fPIC $SRC -o lib0.so && for i in 1 2 3; do cp lib0.so lib$i.so; done && embedded > main.py
// RUN: quiet python3 main.py
//| import _ctypes, ctypes
//| from concurrent.futures import ThreadPoolExecutor
//| keeps_libomp_loaded = ctypes.CDLL("libomp.so.5")
//| def work(number):
//|     for _ in range(10):
//|         lib = ctypes.CDLL(f"./lib{number}.so")
//|         assert [lib.count(number % 2) for _ in range(20)] == list(range(1, 21))
//|         _ctypes.dlclose(lib._handle)
//| with ThreadPoolExecutor(4) as pool:
//|     list(pool.map(work, range(4)))
#include "../check.h"

#pragma omp declare target
int calls;
#pragma omp end declare target

int count(int device) {
  int result = -1;
#pragma omp target device(device) map(tofrom : result)
  if (ON_DEVICE) result = ++calls;
  return result;
}
