// Reports give the rank, the host, functions, variables, the parts of the time, device memory and a shared clock.
// CLANG: 19 22
// DEVICES: host cuda amdgpu
// NEEDS: python3 python3
// BUILD: $CC -O1 -g $SRC -o a
// RUN: for r in 0 1; do PMI_RANK=$r PMI_SIZE=2 LIBOMPTARGET_SUMMARY=1 LIBOMPTARGET_SUMMARY_JSON=s.json LIBOMPTARGET_PROFILE=p.json quiet ./a || exit; done
// RUN: says 'summary of rank 1' 'wall time .*: kernels .*%, copies .*%, runtime .*%, start-up' "$(place sweep) target in sweep: grid\[.*\], edge"
// RUN: LIBOMPTARGET_SUMMARY_JSON=alone.json quiet ./a && embedded | python3
//| import json, platform
//| for name in "s.1.json", "alone.json":
//|     summary = json.load(open(name))
//|     lines = {line["construct"]: line for line in summary["lines"]}
//|     region, update = lines["target"], lines["update"]
//|     assert (region["function"], update["function"], summary["host"]) == ("sweep", "main", platform.node())
//|     moved = [(v["name"].split("[")[0], v["to_device"]["bytes"], v["from_device"]["bytes"]) for v in region["variables"]]
//|     assert moved == [("grid", 300 * 800, 300 * 800), ("edge", 300 * 80, 0)], moved
//|     assert region["kernel_nanoseconds"] > 0 == update["kernel_nanoseconds"] and update["copy_nanoseconds"] > 0
//|     assert 0 < region["copy_nanoseconds"] <= region["nanoseconds"] - region["kernel_nanoseconds"]
//|     assert 0 < summary["startup_nanoseconds"] <= summary["wall_nanoseconds"] - summary["total"]["nanoseconds"]
//|
//| spans = []
//| for rank in 0, 1:
//|     profile = json.load(open(f"p.{rank}.json"))
//|     events = profile["traceEvents"]
//|     assert events[0]["args"]["rank"] == rank and events[0]["args"]["name"].startswith(f"Rank {rank} on {platform.node()}")
//|     assert {e["name"].split(",")[0] for e in events if e.get("cat") == "kernel"} == {"sweep"}
//|     held = [e["args"]["bytes"] for e in events if e["ph"] == "C"]
//|     assert (held[0], max(held), held[-1]) == (40, 920, 0), held
//|     spans += [profile["beginningOfTime"], profile["beginningOfTime"] + events[-1]["ts"]]
//| assert spans == sorted(spans), "rank 1 ran after rank 0"
#include "../check.h"

static void sweep(double *grid, double *edge) {
#pragma omp target map(to : edge[0 : 10]) map(tofrom : grid[0 : 100]) // sweep
  grid[0] += ON_DEVICE * edge[0];
}

int main(void) {
  static double grid[100], edge[10] = {1}, flags[5];
#pragma omp target data map(alloc : flags)
  for (int step = 0; step < 300; step++) {
    sweep(grid, edge);
#pragma omp target update to(flags)
  }
  CHECK(grid[0] == 300);
}
