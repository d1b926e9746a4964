// A library's device variable is not the host's, even where the compiler lets the loader bind it to that.
// BUILD: $CC -O1 -DLIB -fPIC -shared $SRC -o liba.so && $CC -O1 $SRC -o a ./liba.so
#include "../check.h"

int bump(void);

#ifdef LIB
#pragma omp declare target
int counter = 1;
#pragma omp end declare target

int bump(void) {
  int seen = 0;
#pragma omp target map(from : seen)
  seen = ++counter;
  return seen;
}
#else
extern int counter;

int main(void) {
  counter = 100;
  CHECK(bump() == 2 && bump() == 3 && counter == 100);
}
#endif
