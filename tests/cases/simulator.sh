# Functions for a case's SIMULATED commands. They read what the simulated driver saw; see tests/sim/README.md.

# record COMMAND...: it succeeds quietly, and leaves the files `trace` and `calls`.
record() {
  : >trace && : >calls
  SIM_TRACE=$PWD/trace SIM_CALLS=$PWD/calls quiet "$@"
}

# on_stock COMMAND...: runs it on LLVM's runtime of this release.
on_stock() { ON_STOCK=1 SIM_RULES=stock LD_LIBRARY_PATH=$SIM:$STOCK "$@"; }

# same_as_stock COMMAND...: it launches kernels, and the GPU sees the same from both runtimes.
same_as_stock() {
  on_stock record "$@" && grep -v '^#' trace >stock_trace || return
  record "$@" && grep -q ' launch ' trace && grep -v '^#' trace | diff -u stock_trace -
}

# launched PATTERN REPLACEMENT EXPECTED: rewritten by sed, the recorded launches of regions give these words.
launched() {
  local found
  found=$(sed -nE "s/.* launch __omp_offloading_.*$1.*/$2/p" trace | xargs)
  [ "$found" = "$3" ] || { cat trace; echo "launched with '$found', not '$3'"; return 1; }
}

# launches 'TEAMSxTHREADS...' COMMAND...: its regions get those grids.
launches() { record "${@:2}" && launched ' grid=([0-9]+)x1x1 block=([0-9]+)x1x1' '\1x\2' "$1" || ! echo "in: ${*:2}"; }

# recorded_grids: prints the grids of the recorded launches, as `launches` takes them.
recorded_grids() { sed -nE 's/.* launch __omp_offloading_.* grid=([0-9]+)x1x1 block=([0-9]+)x1x1.*/\1x\2/p' trace | xargs; }

# gets_shared_memory BYTES COMMAND...: its one region gets that much dynamic shared memory.
gets_shared_memory() { record "${@:2}" && launched ' shared=([0-9]+)' '\1' "$1"; }

# calls_in SECTION: prints the recorded driver calls that follow `section(SECTION)` in the program.
calls_in() {
  grep -qx "== $1" calls || { echo "no section $1 was recorded" >&2; return 1; }
  awk -v wanted="$1" '$1 == "==" { inside = $2 == wanted; next } inside' calls
}

# called COUNT PATTERN [SECTION]: just that many of the recorded calls match.
called() {
  local list
  list=$(if [ -n "$3" ]; then calls_in "$3"; else cat calls; fi) || return
  [ "$(grep -cxE "$2" <<<"$list")" = "$1" ] && return
  sort <<<"$list" | uniq -c
  echo "${3:-the run} should have $1 calls of $2"
  return 1
}

# at_most COUNT SECTION: it has driver calls, and no more than that.
at_most() {
  local count
  count=$(calls_in "$2" | wc -l) || return
  echo "$2: $count calls"
  ((count > 0 && count <= $1)) || { calls_in "$2" | uniq -c; echo "the limit is $1"; return 1; }
}

# on_stock_22 COMMAND...: runs a program of clang 20 or 22 on LLVM 22's runtime. The case must name $STOCK22.
on_stock_22() {
  mkdir -p stock22 && ln -sf "$STOCK22/libomptarget.so" "stock22/libomptarget.so.$RELEASE.1" &&
    STOCK=$PWD/stock22:$STOCK22 on_stock "$@"
}

# from_bitcode IMAGE COMMAND...: the simulator runs the kernels of that image, compiled for the virtual GPU.
from_bitcode() { SIM_BITCODE=$1:$PREFIX/lib/omptarget/virtual/omptarget-virtual-gpu "${@:2}"; }
