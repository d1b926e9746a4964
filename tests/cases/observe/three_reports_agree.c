// The profile, the summary, OMPT's callbacks and its records all give a known program's exact counts and bytes.
// CLANG: 19 22
// DEVICES: host cuda amdgpu
// NEEDS: python3 python3
// BUILD: $CC -O1 -g $SRC -o a
// BUILD: cc -shared -fPIC -idirafter $STOCK/clang/$RELEASE/include $TESTS/../examples/ompt_tool.c -o tool.so
// RUN: OMP_TOOL_LIBRARIES=./tool.so LIBOMPTARGET_PROFILE=trace.json LIBOMPTARGET_SUMMARY_JSON=all.json quiet ./a && mv out tool
// RUN: LIBOMPTARGET_SUMMARY=1 LIBOMPTARGET_SUMMARY_JSON=alone.json quiet ./a && embedded | python3 - $SRC
// RUN: says " 200 +4.7 KiB +1.6 KiB +400 +\S*$(place loop) target" "kernels: 200" "peak device memory: 8.9 KiB on device 0"
//| import json, re, sys
//| line = {m[1]: n for n, text in enumerate(open(sys.argv[1]), 1) if (m := re.search(r"pragma.*// (\w+)$", text))}
//| # Count and bytes. Each launch allocates and uploads `sum` and its private `weights`.
//| expected = {"to": (1 + 400 + 1, 8000 + 200 * 24 + 100), "from": (200 + 2, 200 * 8 + 80 + 8000), "allocate": (1 + 400 + 1, 8000 + 200 * 24 + 1100)}
//| def total(sizes): return len(sizes), sum(sizes)
//|
//| for name in "all.json", "alone.json":
//|     summary = json.load(open(name))
//|     keys = {"to": "to_device", "from": "from_device", "allocate": "allocations"}
//|     assert {k: (summary["total"][v]["count"], summary["total"][v]["bytes"]) for k, v in keys.items()} == expected, summary
//|     calls = {(row["line"], row["construct"]): row["calls"] for row in summary["lines"]}
//|     routines = {(None, "omp_target_" + name): 1 for name in ("alloc", "memcpy", "free")}
//|     assert calls == {(line["data"], "target data"): 1, (line["loop"], "target"): 200, (line["update"], "update"): 1} | routines, calls
//|     times = [row["nanoseconds"] for row in summary["lines"]]
//|     assert times == sorted(times, reverse=True) and summary["devices"] == [{"device": 0, "peak_bytes": 9100}]
//|
//| events = [event for event in json.load(open("trace.json"))["traceEvents"] if event["ph"] == "X"]
//| assert {k: total([e["args"]["bytes"] for e in events if e["name"].split()[0] == k]) for k in expected} == expected
//| kernels = [event for event in events if event["cat"] == "kernel"]
//| assert len(kernels) == 200 and all(k["args"]["source"].endswith(f":{line['loop']}") and k["dur"] > 0 for k in kernels)
//| assert {e["args"].get("variable") for e in events if e["cat"] == "copy"} == {"field", "field[0:10]", "sum", "weights", None}
//| regions = [event for event in events if event["name"] == "target"]
//| assert all(r["ts"] <= k["ts"] and k["ts"] + k["dur"] <= r["ts"] + r["dur"] + 1e-3 and r["pid"] != k["pid"] for r, k in zip(regions, kernels))
//|
//| tool = open("tool").read()
//| assert {k: total([int(n) for n in re.findall(rf" {k}\S* end (\d+) bytes", tool)]) for k in expected} == expected
//| assert f"traced 200 kernels, {expected['to'][1]} bytes in, {expected['from'][1]} bytes out" in tool, tool[-200:]
#include "../check.h"

int main(void) {
  static double field[1000];
  double weights[2] = {1, 2}, sum = 0;
#pragma omp target data map(tofrom : field) // data
  {
    for (int step = 0; step < 200; step++) {
#pragma omp target map(tofrom : sum) firstprivate(weights) // loop
      sum += ON_DEVICE * weights[1] + field[step];
    }
#pragma omp target update from(field[0 : 10]) // update
    void *block = omp_target_alloc(1100, 0);
    CHECK(omp_target_memcpy(block, field, 100, 0, 0, 0, omp_get_initial_device()) == 0);
    omp_target_free(block, 0);
  }
  CHECK(sum == 400);
}
