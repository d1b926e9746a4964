// Each bit of LIBOMPTARGET_INFO prints what stock 22 prints, apart from addresses and stock's repeated look-ups.
// CLANG: 22
// BUILD: $CC -O1 -g $SRC -o a
// RUN: embedded > compare && for bit in 1 4 8 16 32; do . ./compare $bit || exit; done
// RUN: . ./compare 2 'grep -v suppressed' && LIBOMPTARGET_INFO=0x40 quiet ./a && says 'variable nowhere.* does not have a valid'
// RUN: quiet ./a && [ ! -s err ] && quiet ./a now && says 'Creating new map entry.*Name=late' && ! grep Name=grid err
//| tidy() { sed -E 's/0x[0-9a-f]{16}/ADDRESS/g' | ${filter:-cat} | sort; }
//| filter=$2
//| LIBOMPTARGET_INFO=$1 ./a 2>&1 | tidy > ours
//| LIBOMPTARGET_INFO=$1 ON_STOCK=1 LD_LIBRARY_PATH=$STOCK ./a 2>&1 | tidy > stock
//| (($(wc -l < stock) > 6)) && diff stock ours
#include "../check.h"

void ompx_dump_mapping_tables(void);
void __tgt_set_info_flag(unsigned);

int main(int count, char **words) {
  double grid[100] = {0}, *nowhere = (double *)words;
  int ran = 0, late = 0;
#pragma omp target enter data map(to : grid)
#pragma omp target map(tofrom : grid, ran) firstprivate(count)
  ran = ON_DEVICE + count * grid[0];
#pragma omp target update from(grid)
  ompx_dump_mapping_tables();
#pragma omp target exit data map(from : grid)
  if (count > 1) __tgt_set_info_flag(8);
#pragma omp target enter data map(alloc : late, nowhere[0 : 0])
#pragma omp target exit data map(release : late)
  CHECK(ran);
}
