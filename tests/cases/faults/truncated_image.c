// Registering a library whose device image is cut short causes no crash, and the program's own regions keep working.
// BUILD: $CC -O1 -DLIB -shared -fPIC $SRC -o libcut.so -Wl,--wrap=__tgt_register_lib,--wrap=__tgt_unregister_lib
// BUILD: $CC -O1 $SRC -o a -ldl
// RUN: for n in 0 3 20 64 200 1000 5000; do KEEP=$n ./a || { echo "first $n bytes: status $?"; exit 1; }; done
#include "../check.h"
#include <string.h>
#include <sys/mman.h>

#ifdef LIB
struct image { char *start, *end; void *entries_begin, *entries_end; };
struct descriptor { int count; struct image *images; void *entries_begin, *entries_end; };
void __real___tgt_register_lib(struct descriptor *), __real___tgt_unregister_lib(struct descriptor *);
static struct image image;
static struct descriptor cut;

// The bytes that are kept end at an unreadable page, so that reading beyond them cannot go unnoticed.
void __wrap___tgt_register_lib(struct descriptor *whole) {
  size_t keep = atoi(getenv("KEEP")), room = 1 << 16;
  image = whole->images[0];
  CHECK(keep < image.end - image.start);
  char *pages = mmap(NULL, 2 * room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED && mprotect(pages + room, room, PROT_NONE) == 0);
  image.end = pages + room;
  image.start = memcpy(image.end - keep, image.start, keep);
  cut = (struct descriptor){1, &image, whole->entries_begin, whole->entries_end};
  __real___tgt_register_lib(&cut);
}

void __wrap___tgt_unregister_lib(struct descriptor *whole) { __real___tgt_unregister_lib(&cut); }

void never_called(int *p) {
#pragma omp target map(tofrom : p[0:1])
  ++*p;
}
#else
static int twice(int x) {
  int result = -1;
#pragma omp target map(tofrom : result)
  if (!omp_is_initial_device()) result = 2 * x;
  return result;
}

int main(void) {
  void *lib = dlopen("./libcut.so", RTLD_NOW);
  CHECK(lib);
  CHECK(twice(4) == 8);
  CHECK(dlclose(lib) == 0);
  CHECK(twice(5) == 10);
}
#endif
