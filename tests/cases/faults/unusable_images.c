// An image for another machine, in bitcode, or in a wrapper of unknown version is set aside with its reason.
// BUILD: $CC -O1 -I$PREFIX/include -DLIB -shared -fPIC $SRC -o libk.so -Wl,--wrap=__tgt_register_lib,--wrap=__tgt_unregister_lib
// BUILD: $CC -O1 $SRC -o a -ldl
// RUN: for kind in machine bitcode version; do BAD=$kind BESIDE_GOOD=1 ./a call || exit; BAD=$kind ./a || exit; done
// RUN: BAD=machine fatal ./a call && says 'machine|s390'
// RUN: BAD=bitcode ends 134 1 1 ./a call && says bitcode
// RUN: BAD=version ends 134 1 1 ./a call && says 'version.* 99\b'
#include "../check.h"

#ifdef LIB
#include <elf.h>
#include <omptarget.h>
#include <string.h>

void __real___tgt_register_lib(__tgt_bin_desc *), __real___tgt_unregister_lib(__tgt_bin_desc *);
static __tgt_device_image images[2];
static __tgt_bin_desc changed;

void __wrap___tgt_register_lib(__tgt_bin_desc *original) {
  images[0] = images[1] = original->images[0];
  size_t size = (char *)images[0].end - (char *)images[0].begin;
  char *bytes = memcpy(malloc(size), images[0].begin, size), *kind = getenv("BAD");
  if (!strcmp(kind, "machine")) ((Elf64_Ehdr *)memmem(bytes, size, ELFMAG, SELFMAG))->e_machine = EM_S390;
  if (!strcmp(kind, "bitcode")) memcpy(bytes, "BC\xc0\xde", 4);
  if (!strcmp(kind, "version")) memcpy(bytes, "\x10\xff\x10\xad\x63\0\0\0", 8);
  images[0].begin = bytes, images[0].end = bytes + size;
  changed = *original;
  changed.images = images, changed.image_count = getenv("BESIDE_GOOD") ? 2 : 1;
  __real___tgt_register_lib(&changed);
}

void __wrap___tgt_unregister_lib(__tgt_bin_desc *original) { __real___tgt_unregister_lib(&changed); }

void run(void) {
  int on_device = 0;
#pragma omp target map(from : on_device)
  on_device = ON_DEVICE;
  CHECK(on_device);
}
#else
int main(int argc, char **argv) {
  void *lib = dlopen("./libk.so", RTLD_NOW);
  CHECK(lib);
  require_device_with_own_memory();
  if (argc > 1) ((void (*)(void))dlsym(lib, "run"))();
  CHECK(dlclose(lib) == 0);
  require_device_with_own_memory();
}
#endif
