// `run` works through a link, from a prefix whose name the loader would split, and for a vendor's soname.
// CLANG: 22
// NEEDS: patchelf patchelf
// NEEDS: python3 python3
// BUILD: $CC $SRC -o a -Wl,--disable-new-dtags,-rpath,$STOCK
// RUN: embedded > script && bash script
//| . "$TESTS/cases/command/command.sh"
//| for place in 'new place' 'a:b' 'a;b' '$LIBRARY'; do
//|   cp -r "$PREFIX" "$place"; ln -sf "$place/bin/omptarget" link
//|   # Like mpirun, this launcher closes every other file.
//|   quiet ./link run python3 -c 'import subprocess; subprocess.run("./a", check=True)'
//|   [ ! -s err ]
//|   quiet ./link run ./link run cat /proc/self/maps
//|   grep -qF "/$place/lib/libomptarget.so" out
//|   XDG_CACHE_HOME=$PWD/a TMPDIR=$PWD quiet ./link run ./a
//|   [ -d "omptarget-$(id -u)" ]
//|   rm -r "$place"
//| done
//|
//| cp -r "$PREFIX" place
//| for place in '$LIB' 'a${ORIGIN}b' '$PLATFORM.1'; do
//|   mv place "$place"
//|   ends 125 1 0 "./$place/bin/omptarget" run ./a
//|   says 'loader would replace \$(LIB|ORIGIN|PLATFORM) in'
//|   mv "$place" place
//| done
//| rm -r place
//|
//| cp -r "$PREFIX" 'new place'; chmod 777 cache/omptarget
//| TMPDIR=$PWD quiet 'new place/bin/omptarget' run printenv LD_PRELOAD
//| prints "^$PWD/omptarget-"
//| rm -r 'new place/lib'
//| ends 125 1 0 'new place/bin/omptarget' run ./a
//| says 'no libomptarget.so in .*new place/lib'
//| rm -r 'new place'
//|
//| patchelf --replace-needed libomptarget.so.22.1 libomptarget.so.20.0git a
//| TMPDIR=$PWD quiet omptarget run ./a
#include "stock.h"

int main(void) {
  require_offload_without_stock();
}
