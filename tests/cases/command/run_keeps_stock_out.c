// However a program finds stock, and through wrappers too, `run` puts it on this runtime alone.
// CLANG: 13 14 15 16 19 22
// NEEDS: python3 python3
// BUILD: $CC $SRC -c -fPIC -o a.o && $CC a.o -o plain
// BUILD: $CC a.o -o rpath -Wl,--disable-new-dtags,-rpath,$STOCK
// BUILD: $CC a.o -shared -o runpath.so -Wl,--enable-new-dtags,-rpath,$STOCK
// RUN: embedded > script && bash script
//| . "$TESTS/cases/command/command.sh"
//| ends 3 0 0 ./plain
//| quiet omptarget run ./plain
//| LD_LIBRARY_PATH= quiet omptarget run -- ./rpath
//| quiet omptarget run sh -c 'cd / && "$OLDPWD/rpath"'
//| quiet omptarget run omptarget run ./rpath
//| quiet omptarget run python3 -c 'import ctypes, sys; sys.exit(ctypes.CDLL("./runpath.so").main())'
//| [ ! -s err ]
//| if ((RELEASE != 16)); then # Stock 16 crashes any program that it is preloaded into.
//|   LD_PRELOAD=$STOCK/libomptarget.so warns omptarget run ./rpath
//|   says "leaving $STOCK/libomptarget.so out"
//| fi
//| [ ! -e cache ]
#include "stock.h"

int main(void) {
  require_offload_without_stock();
  return 0;
}
