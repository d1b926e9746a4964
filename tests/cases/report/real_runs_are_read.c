// A real summary and profile give the same lines, with and without -g, and both show where a killed run was.
// CLANG: 22
// BUILD: $CC -O1 -g $SRC -o a && $CC -O1 $SRC -o plain
// RUN: embedded > script && bash script
//| . "$TESTS/cases/report/report.sh"
//| line() { grep -n "// $1\$" "$SRC" | cut -d: -f1; }
//| for program in a plain; do
//|   quiet omptarget run --summary-json summary.json --profile profile.json ./$program
//|   for files in summary.json profile.json 'summary.json profile.json'; do
//|     quiet omptarget report $files
//|     prints "^$program: 1 process on " 'Kernels: 20\. Copied: 80\.0 KiB to devices, 80\.0 KiB back'
//|     prints " 20 +160\.0 KiB +(real_runs_are_read\.c:|line )$(line loop) target in main"
//|     omits 'Did not finish'
//|   done
//| done
//| quiet omptarget run --summary-json summary.json ./a
//| ends 0 0 0 omptarget run --advise --json advice.json ./a
//| quiet omptarget report summary.json advice.json
//| prints '^  advice: round-trip, saves about [0-9]' "real_runs_are_read\.c:$(line loop) .*'data'"
//|
//| rm summary.json profile.json
//| omptarget run --summary-json summary.json --profile profile.json ./a hang &
//| program=$!
//| for file in summary.json profile.json; do
//|   until omptarget report $file 2>&1 | grep ": in real_runs_are_read\.c:$(line hang) target" >/dev/null; do sleep 0.1; done
//| done
//| kill -KILL $program && { wait $program || true; }
//| for files in summary.json profile.json 'summary.json profile.json'; do
//|   quiet omptarget report $files
//|   prints '^Did not finish' "process $program: in real_runs_are_read\.c:$(line hang) target in main" 'Kernels: 20\.'
//| done
#include "../check.h"

int main(int argc, char **argv) {
  static int data[1024];
  for (int step = 0; step < 20; step++) {
#pragma omp target map(tofrom : data) // loop
    data[step] = !omp_is_initial_device();
  }
  if (argc > 1) {
#pragma omp target // hang
    for (volatile int forever = 1; forever;)
      ;
  }
  return !data[19];
}
