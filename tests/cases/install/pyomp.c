// PyOMP, which compiles each region while it runs, offloads unchanged. First it asks about the devices, as here.
// CLANG: 22
// NEEDS: /usr/lib/python3.11/ensurepip/__init__.py python3-venv
// SECONDS: 120
// BUILD: cc $SRC -o a && /usr/bin/python3 -m venv venv && venv/bin/pip install --quiet --only-binary=:all: pyomp==0.6.0
// RUN: ./a > out && grep -E '^Device Type  +generic-elf' out
// RUN: quiet "$PREFIX/bin/omptarget" run --summary venv/bin/python "$TESTS/../examples/python/saxpy_pyomp.py"
// RUN: grep -x 'sum 1000000, 0 iterations on the host' out && says 'target in __main__.saxpy, region 0$'
#include <dlfcn.h>
#include <stdio.h>

static void receive(const char *text, size_t length) { fwrite(text, 1, length, stdout); }

int main(void) {
  void *runtime = dlopen("libomptarget.so", RTLD_NOW | RTLD_GLOBAL);
  int (*count)(void) = dlsym(runtime, "omp_get_num_devices");
  int (*describe)(int, void *) = dlsym(runtime, "__tgt_get_device_info");
  ((void (*)(void))dlsym(runtime, "__tgt_rtl_init"))();
  ((void (*)(void))dlsym(runtime, "__tgt_init_all_rtls"))();
  return !(count() == 4 && describe(3, receive) == 1 && describe(4, receive) == 0);
}
