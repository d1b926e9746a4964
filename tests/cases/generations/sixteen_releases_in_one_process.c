// Libraries from clang 8 to 23 in one process all work on one array that the program mapped once.
// CLANG: 22
// BUILD: $CC -O1 $SRC -o a -ldl
// BUILD: n=8; for cc in $CC8 $CC9 $CC10 $CC11 $CC12 $CC13 $CC14 $CC15 $CC16 $CC17 $CC18 $CC19 $CC20 $CC21 $CC22 $CC23; do $cc -O1 -DLIB -fPIC -shared $SRC -o lib$((n++)).so || exit; done
#include "../check.h"

#ifdef LIB
void add(int *data, int amount) {
#pragma omp target map(tofrom : data[0 : 8])
  for (int i = 0; i < 8; i++)
    data[i] += amount;
}
#else
int main(void) {
  int data[8] = {0}, expected = 0;
#pragma omp target enter data map(to : data)
  for (int release = 8; release <= 23; release++) {
    char path[32];
    sprintf(path, "./lib%d.so", release);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
      return fprintf(stderr, "%s\n", dlerror()), 1;
    ((void (*)(int *, int))dlsym(library, "add"))(data, release);
    expected += release;
    CHECK(data[7] == 0);
  }
#pragma omp target exit data map(from : data)
  CHECK(data[0] == expected && data[7] == expected);
}
#endif
