// While somebody listens, ten times the structures under a mapper take about ten times the instructions.
// CLANG: 22
// NEEDS: valgrind valgrind
// BUILD: $CC -O1 -gdwarf-4 $SRC -o a
// RUN: . <(embedded)
// SECONDS: 180
//| instructions() {
//|   quiet env LIBOMPTARGET_$1 valgrind --tool=callgrind --callgrind-out-file=counts --toggle-collect=__tgt_target_kernel ./a $2 &&
//|     sed -n 's/^totals: //p' counts
//| }
//| for listener in SUMMARY=1 PROFILE=/dev/null INFO=16; do
//|   none=$(instructions $listener 1) && few=$(instructions $listener 500) && many=$(instructions $listener 5000) || exit
//|   echo "$listener: $none, $few and $many instructions"
//|   ((few > none && many - none < 15 * (few - none))) || exit
//| done
#include "../check.h"

typedef struct { int length; double *values; } Row;
#pragma omp declare mapper(Row row) map(row, row.values[0 : row.length])

int main(int argc, char **argv) {
  int count = atoi(argv[1]);
  Row *rows = malloc(count * sizeof *rows);
  for (int i = 0; i < count; i++) rows[i] = (Row){4, calloc(4, sizeof(double))};
#pragma omp target map(tofrom : rows[0 : count])
  for (int i = 0; i < count; i++) rows[i].values[1] = i + ON_DEVICE;
  CHECK(rows[count - 1].values[1] == count);
}
