// --advise finds each kind of needless transfer, with its line, its fix and its time, and none in the corrected program.
// CLANG: 19 22
// DEVICES: host cuda amdgpu
// NEEDS: python3 python3
// BUILD: $CC -O1 -g $SRC -o a
// RUN: quiet $PREFIX/bin/omptarget run --advise --json found.json ./a && embedded | python3 - $SRC
// RUN: says "duplicate-transfer: .*$(place again) copies 'table.* 19 times" 'fix: .*target data map\(to: table' 'saves: +about'
// RUN: quiet $PREFIX/bin/omptarget run --advise ./a fixed && says 'no needless transfer'
//| import json, re, sys
//| mark = {n: m[1] for n, text in enumerate(open(sys.argv[1]), 1) if (m := re.search(r"\S // (\w+)$", text))}
//| findings = json.load(open("found.json"))["findings"]
//| found = {(f["kind"], mark[f["directive"]["line"]], (f["variable"] or "").split("[")[0]): f["count"] for f in findings}
//| assert found == {
//|     ("duplicate-transfer", "again", "table"): 19,
//|     ("repeated-allocation", "again", "table"): 19,
//|     ("round-trip", "trip", "field"): 19,
//|     ("repeated-allocation", "trip", "field"): 19,
//|     ("frequent-small-copies", "small", "step"): 1000,
//|     ("duplicate-transfer", "call", ""): 19,
//| }, found
//| saved = [f["nanoseconds"] for f in findings]
//| assert saved == sorted(saved, reverse=True) and saved[-1] > 0, saved
#include "../check.h"

enum { N = 1 << 14 };

int main(int argc, char **argv) {
  static double table[N], field[N], input[N];
  int is_fixed = argc > 1, step = 0, total = 0;
  void *block = omp_target_alloc(sizeof table, 0);
#pragma omp target data map(to : table) map(tofrom : field) if (is_fixed)
#pragma omp target data map(alloc : input, step) map(tofrom : total)
  {
    for (int i = 0; i < 20; i++) {
#pragma omp target map(to : table) map(total) // again
      total += ON_DEVICE + table[0];
#pragma omp target map(tofrom : field) // trip
      field[0] += 1;
      // One new element, far from any sample, makes this copy a needed one.
      input[777] = i;
#pragma omp target update to(input)
      if (i == 0 || !is_fixed) omp_target_memcpy(block, table, sizeof table, 0, 0, 0, omp_get_initial_device()); // call
    }
    for (step = 0; step < (is_fixed ? 10 : 1000); step++) {
#pragma omp target update to(step) // small
    }
  }
  omp_target_free(block, 0);
  CHECK(total == 20 && field[0] == 20);
}
