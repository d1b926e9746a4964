// An image and descriptor made at run time can be registered, used, unregistered and freed, again and again.
// BUILD: $CC -O1 -I$PREFIX/include $SRC -o a -Wl,--wrap=__tgt_register_lib,--wrap=__tgt_unregister_lib
// RUN: quiet ./a
#include "../check.h"
#include <omptarget.h>
#include <string.h>
#include <sys/mman.h>

void __real___tgt_register_lib(__tgt_bin_desc *), __real___tgt_unregister_lib(__tgt_bin_desc *);
static __tgt_bin_desc *original;
void __wrap___tgt_register_lib(__tgt_bin_desc *descriptor) { original = descriptor; }
void __wrap___tgt_unregister_lib(__tgt_bin_desc *descriptor) {}

#pragma omp declare target
int counter = 40;
#pragma omp end declare target

struct copy { __tgt_bin_desc descriptor; __tgt_device_image image; char bytes[]; };

int main(void) {
  size_t size = (char *)original->images->end - (char *)original->images->begin, room = sizeof(struct copy) + size;
  for (int round = 0; round < 20; round++) {
    struct copy *copy = mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(copy != MAP_FAILED);
    *copy = (struct copy){*original, *original->images};
    copy->descriptor.images = &copy->image;
    copy->image.begin = memcpy(copy->bytes, original->images->begin, size);
    copy->image.end = copy->bytes + size;
    __real___tgt_register_lib(&copy->descriptor);
    int seen = 0;
#pragma omp target device(round % 2) map(from : seen)
    seen = ON_DEVICE ? ++counter : -1;
    CHECK(seen == 41);
    __real___tgt_unregister_lib(&copy->descriptor);
    // Stands for free(), and makes any later use a crash.
    CHECK(mprotect(copy, room, PROT_NONE) == 0);
    CHECK(!omp_target_is_present(&counter, round % 2));
  }
}
