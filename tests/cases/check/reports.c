// The last line counts what was checked, nothing passes in silence, and findings can be suppressed or written as SARIF.
// CLANG: 22
// NEEDS: jq jq
// BUILD: $CC -O1 -g $SRC -o a
// BUILD: echo 'int main(void) { return 0; }' | cc -xc - -o no_offload
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| clean ./a old_copy fixed
//| tail -1 err | grep -x 'omptarget: checked 4 regions and 6 data directives: 0 errors'
//| checked 66 stale-host-read ./a old_copy
//| says 'checked 4 regions .*: 1 error, 2 repeats$' 'if the old value is meant'
//|
//| ends 67 0 0 omptarget run --check --json found.json ./no_offload
//| says 'no offload code' 'checked 0 regions'
//| jq -e '.regions == 0 and (.notes | length) == 1' found.json
//| checked 67 note sh -c './no_offload; ./no_offload'
//| checked 3 note sh -c 'exit 3'
//| checked 0 '' sh -c './a old_copy fixed; ./no_offload'
//|
//| ends 66 0 0 omptarget run --check --write-suppressions known --sarif found.sarif ./a old_copy
//| jq -e '.version == "2.1.0" and (.runs[0].results | length) == 1' found.sarif
//| jq -e ".runs[0].results[0] | .ruleId == \"stale-host-read\" and .level == \"error\"" found.sarif
//| jq -r '.runs[0].results[0].locations[0].physicalLocation | "\(.artifactLocation.uri):\(.region.startLine)"' found.sarif |
//|   grep -E "$(place reads)"
//| quiet omptarget run --check --suppressions known ./a old_copy
//| says '0 errors, 1 suppressed'
//| printf '\r\n  Stale-Host-Read\tVALUES  # on purpose\r\n' > typed
//| quiet omptarget run --check --suppressions typed ./a old_copy
//| echo 'stale-host-read other' > wrong
//| ends 66 0 0 omptarget run --check --suppressions wrong ./a old_copy
//| echo 'stale-read' > wrong
//| ends 125 1 0 omptarget run --check --suppressions wrong ./a old_copy
//| says "wrong:1: 'stale-read' is not a kind"
#include "scenarios.h"

SCENARIO(old_copy) {
  for (int round = 0; round < 3; round++) {
    double *values = numbers(10);
#pragma omp target data map(values[0:10]) if (is_fixed)
#pragma omp target map(to : values[0:10])
    values[0] = 0;
    EXPECT(values[0] == 0); // reads
  }
}
