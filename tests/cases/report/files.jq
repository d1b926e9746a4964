# Reports with round figures, as the runtime would write them. Times are in milliseconds.

def process($rank): {job: "node:1:1", rank: $rank, host: "node", process: (100 + $rank), program: "solver"};

def cost($kernel; $copy; $runtime):
  {count: 0, bytes: 0} as $none
  | {calls: 1, nanoseconds: (($kernel + $copy + $runtime) * 1e6), kernel_nanoseconds: ($kernel * 1e6),
     copy_nanoseconds: ($copy * 1e6), kernels: 1, to_device: {count: 1, bytes: 1024}, from_device: $none,
     between_devices: $none, allocations: $none};

def site($line): {file: "src/solver.c", line: $line, function: "step", construct: "target", kernel: null};

def line($line; $kernel; $copy; $runtime):
  site($line) + cost($kernel; $copy; $runtime)
  | .variables = [{name: "u[0:n]", to_device, from_device}];

def summary($rank; $wall; $lines):
  def sum(field): [$lines[] | field] | add // 0;
  {version: 1} + process($rank) + {
    finished: true, wall_nanoseconds: ($wall * 1e6),
    total: (cost(0; 0; 0) + {
      calls: sum(.calls), nanoseconds: sum(.nanoseconds), kernel_nanoseconds: sum(.kernel_nanoseconds),
      copy_nanoseconds: sum(.copy_nanoseconds), kernels: sum(.kernels),
      to_device: {count: sum(.to_device.count), bytes: sum(.to_device.bytes)}}),
    devices: [{device: 0, peak_bytes: 2048}], running: [], lines: $lines};

def event($category; $name; $pid; $line; $start; $duration):
  {ph: "X", cat: $category, name: $name, pid: $pid, tid: 1, ts: ($start * 1e3), dur: ($duration * 1e3),
   args: {source: "src/solver.c:\($line)", function: "step", bytes: 0}};

# The events that `line` counts.
def region($start; $line; $kernel; $copy; $runtime):
  event("construct"; "target"; 1; $line; $start; $kernel + $copy + $runtime),
  (event("copy"; "to device u[0:n]"; 2; $line; $start; $copy) | .args += {variable: "u[0:n]", bytes: 1024}),
  event("kernel"; "step, line \($line)"; 2; $line; $start + $copy; $kernel);

def running($at; $line): event("running"; "target"; 1; $line; $at; 0) | .ph = "i" | del(.dur);
def exit($at): {ph: "i", cat: "process", name: "exit", pid: 1, tid: 0, ts: ($at * 1e3)};

# $late is how long after the job's start the process starts.
def profile($rank; $late; $events):
  (1800000000000000 + $late * 1e3) as $clock
  | def named($pid; $args): {ph: "M", name: "process_name", pid: $pid, tid: 0, args: $args};
  {displayTimeUnit: "ns",
   traceEvents: ([named(1; {name: "Rank \($rank)", beginningOfTime: $clock} + process($rank)),
     named(2; {name: "Device 0"})] + $events),
   beginningOfTime: $clock};

def finding($severity; $kind; $line; $saved):
  {kind: $kind, severity: $severity, variable: "u[0:n]", message: "\($kind) at solver.c:\($line)", fix: "map it once",
   directive: {file: "solver.c", line: $line}, count: 3, nanoseconds: ($saved | if . then . * 1e6 else null end)};

def findings($rank; $list): process($rank) + {errors: 0, advice: 0, findings: $list, notes: []};
