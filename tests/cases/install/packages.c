// Each package holds the whole installation, and runs old and new programs on that copy alone.
// CLANG: 22
// NEEDS: hatchling python3-hatchling
// NEEDS: /usr/lib/python3.11/ensurepip/__init__.py python3-venv
// NEEDS: pkg-config pkgconf
// SECONDS: 300
// BUILD: $CC14 -O1 -g $SRC -o old && $CC -O1 -g $SRC -o new
// BUILD: $CC -O2 -shared -fPIC $TESTS/../examples/python/primes.c -o libprimes.so -Wl,--disable-new-dtags,-rpath,$STOCK
// RUN: embedded > script && bash script
//| . "$TESTS/cases/command/command.sh"
//| PATH=${PATH#*:} here=$PWD
//| (umask 077; cd "$TESTS"; cargo xtask package --from "$PREFIX" --out "$here/dist") > out
//| glibc=$(find "$PREFIX" -type f -exec objdump -T {} + 2>/dev/null | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -1) || true
//| glibc=${glibc#GLIBC_}
//| prints "need glibc $glibc or later"
//| dpkg-deb --field dist/*.deb Depends | grep -F "libc6 (>= $glibc)"
//|
//| # works COMMAND FOLDER
//| works() {
//|   diff -r -x '*.py' -x py.typed -x __pycache__ "$PREFIX" "$2"
//|   for pair in "old $STOCK14" "new $STOCK"; do
//|     local -x LD_LIBRARY_PATH=${pair#* }
//|     local program=("./${pair%% *}" "$here/$2/")
//|     quiet "$1" run --summary -- "${program[@]}"
//|     says 'kernels: 1;'
//|     quiet "$1" run --check -- "${program[@]}"
//|     if "$1" run --check -- "${program[@]}" mistake 2> err; then false; fi
//|     says unmapped-access: "access: .*$(place MISTAKE)"
//|   done
//| }
//|
//| mkdir tar
//| tar -xpf dist/*.tar.gz -C tar --strip-components 1
//| works tar/bin/omptarget tar
//| dpkg-deb --extract dist/*.deb deb
//| works deb/usr/bin/omptarget deb/usr/lib/omptarget
//| [ -z "$(find dist/* tar deb/usr ! -perm -o=r)" ]
//| [ -f deb/usr/lib/cmake/omptarget/omptarget-config.cmake ]
//| [ "$(pkg-config --variable=libdir deb/usr/lib/pkgconfig/omptarget.pc)" = /usr/lib/omptarget/lib ]
//| # So it can share no file with a package of LLVM's.
//| [ -z "$(cd deb; find . ! -type d ! -path './usr/lib/omptarget/*' -name 'libomp*')" ]
//|
//| /usr/bin/python3 -m venv venv
//| venv/bin/pip install --quiet --no-index dist/*-manylinux_${glibc/./_}_*.whl
//| works venv/bin/omptarget venv/lib/python3*/site-packages/omptarget
//| # Python, which starts the command, leaves no trace in the program.
//| inherited() { env -i "$1" run sh -c 'grep SigIgn /proc/$$/status; env | cut -d= -f1 | sort'; }
//| diff <(inherited venv/bin/omptarget) <(inherited tar/bin/omptarget)
//|
//| for launcher in env 'tar/bin/omptarget run'; do
//|   LIBOMPTARGET_SUMMARY=1 quiet $launcher venv/bin/python "$TESTS/../examples/python/primes.py" ./libprimes.so
//|   prints '^9592 primes'
//|   says 'kernels: 1;'
//| done
//| ends 1 0 0 venv/bin/python -c 'import ctypes; ctypes.CDLL("./libprimes.so"); import omptarget'
//| says 'ImportError: .* import omptarget before'
//| rm -r dist tar deb venv
#include "installation.h"

int main(int argc, char **argv) {
  require_offload_on_runtime_in(argv[1]);
  if (argc > 2) {
    int *unmapped = malloc(sizeof *unmapped);
#pragma omp target
    *unmapped = 1; // MISTAKE
  }
}
