// `inspect` names what is wrong with a file, or why it cannot run here, and no damage makes it crash.
// CLANG: 22
// NEEDS: jq jq
// NEEDS: python3 python3
// BUILD: $CC -O1 -c $SRC -o a.o && $CC a.o -o a
// SECONDS: 120
// RUN: embedded > script && bash script
//| . "$TESTS/cases/command/command.sh"
//| refuses() { ends 2 1 0 omptarget inspect --json "$1"; says "cannot inspect $1: .*$2"; [ ! -s out ]; }
//| : > empty; echo '#!/bin/sh' > wrapper; mkfifo pipe
//| refuses missing 'no such file'
//| refuses . directory
//| refuses pipe 'not a regular file'
//| refuses empty empty
//| refuses wrapper script
//| refuses "$SRC" 'not an ELF file'
//| refuses a.o 'object file'
//| for size in 3 40 100 $(($(stat -c %s a) / 2)) -1; do head -c $size a > short; refuses short truncated; done
//| for plain in /bin/bash "$PREFIX/lib/libomptarget.so" "$STOCK/libomptarget.so"; do
//|   ends 3 1 0 omptarget inspect "$plain"
//|   says 'no device images'
//| done
//|
//| # changed OFFSET BYTE: a copy with that byte, counted from the start of the image.
//| changed() { python3 -c "b = bytearray(open('a', 'rb').read()); b[b.index(b'\x7fELF', 1) + $1] = $2; open('b', 'wb').write(b)"; }
//| cannot_run() { ends 1 0 0 omptarget inspect --json "$1"; holds ".runnable == false and .devices == [] and (.error | test(\"$2\"))"; }
//| changed 18 183; cannot_run b 'no plugin for aarch64'
//| changed 0 0; cannot_run b 'not an ELF file'
//| changed 47 1; cannot_run b truncated
//| OMP_TARGET_OFFLOAD=disabled cannot_run a DISABLED
//|
//| python3 - <<'PYTHON'
//| import random, subprocess
//| random.seed(1)
//| sound = open("a", "rb").read()
//| used = [at for at, byte in enumerate(sound) if byte]
//| seen = set()
//| for _ in range(150):
//|     damaged = bytearray(sound)
//|     for at in random.sample(used, 12):
//|         damaged[at & ~7 | random.randrange(8)] = random.choice([0, 1, 0x80, 0xFF])
//|     open("b", "wb").write(damaged)
//|     seen.add(subprocess.run(["omptarget", "inspect", "b"], stdout=subprocess.DEVNULL).returncode)
//|     assert seen <= {0, 1, 2, 3}, seen
//| assert {0, 2} <= seen, seen
//| PYTHON
int main(void) {
  int x = 0;
#pragma omp target map(tofrom : x)
  x++;
}
