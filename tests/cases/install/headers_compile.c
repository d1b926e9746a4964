// Both installed headers compile without warnings as C and C++, before or after omp.h, and link with C names.
// BUILD: for first in omp.h omptarget.h; do $CC -std=c11 -Wall -Wextra -Werror -c -o a.o -I$PREFIX/include -include $first $SRC || exit; done
// BUILD: for first in omp.h omptarget.h; do $CXX -x c++ -Wall -Wextra -Werror -c -I$PREFIX/include -include $first $SRC -o a.o || exit; done
// BUILD: $CXX a.o -o a $PREFIX/lib/libomptarget.so
#include <omp.h>
#include <omptarget.h>
#include <omptarget_plugin.h>

int main(void) {
  int on_device = 0;
#pragma omp target map(from : on_device)
  on_device = !omp_is_initial_device();
  return !(on_device && __tgt_get_num_devices() > 0 && sizeof(Omptarget_Text) == Omptarget_TEXT_SIZE);
}
