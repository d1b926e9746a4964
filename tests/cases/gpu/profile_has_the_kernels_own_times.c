// The profile gives the time for which a kernel ran, and not the time until the host came to look.
// CLANG: 19
// NEEDS: python3 python3
// BUILD: $CC -O2 -g $SRC -o a
// RUN: LIBOMPTARGET_PROFILE=trace.json quiet ./a && embedded | python3 -
// SIMULATED: LIBOMPTARGET_PROFILE=trace.json record ./a && called 2 "$(by_gpu cuEventElapsedTime 'hsa_(amd_profiling_get_dispatch_time|system_get_info)')" timed
//| import json
//| events = [event for event in json.load(open("trace.json"))["traceEvents"] if event["ph"] == "X"][-6:]
//| region, _, upload, kernel, download, _ = events
//| assert [event["cat"] for event in events] == ["construct", "memory", "copy", "kernel", "copy", "memory"], events
//| times = [region["ts"]] + [time for work in (upload, kernel, download) for time in (work["ts"], work["ts"] + work["dur"])]
//| assert all(earlier <= later + 1e-3 for earlier, later in zip(times, times[1:] + [region["ts"] + region["dur"]])), events
//| assert kernel["dur"] > 0, kernel
#include "gpu.h"

int main(void) {
  int value = 0;
  for (int round = 0; round < 2; round++) {
    section(round ? "timed" : "warming");
#pragma omp target map(value) nowait
    value += ON_DEVICE;
#pragma omp taskwait
  }
  section("exit");
  CHECK(value == 2);
}
