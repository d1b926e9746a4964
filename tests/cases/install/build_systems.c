// From a moved prefix, CMake and pkg-config each give a plain clang all that it needs to offload on this runtime.
// CLANG: 19
// NEEDS: cmake cmake
// NEEDS: make make
// NEEDS: pkg-config pkgconf
// SECONDS: 120
// BUILD: embedded > script
// RUN: bash script
//| libomp=${LD_LIBRARY_PATH#*:}
//| . "$TESTS/cases/command/command.sh"
//| PATH=${PATH#*:} LD_LIBRARY_PATH=$libomp
//| cp -r "$PREFIX" moved
//| # With no flag for OpenMP. LLVM's runtime is there to be linked by mistake.
//| export CC=clang-$RELEASE LIBRARY_PATH=$STOCK CPATH=$(echo "$STOCK"/clang/*/include)
//| export LDFLAGS=-Wl,--allow-shlib-undefined
//|
//| PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig pkg-config --cflags omptarget > cflags
//| PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig pkg-config --libs omptarget > libs
//| $CC $(< cflags) -c "$SRC" -o a.o
//| $CC a.o $(< libs) $LDFLAGS -o a
//| quiet ./a "$PWD/moved/"
//| $CC -Werror $(< cflags) "$SRC" $(< libs) $LDFLAGS -o at_once
//| quiet ./at_once "$PWD/moved/"
//|
//| mv moved 'new place'
//| cmake -S "$TESTS/../examples/cmake" -B example "-Domptarget_ROOT=$PWD/new place"
//| cmake --build example
//| LIBOMPTARGET_SUMMARY=1 quiet example/saxpy
//| says 'kernels: 44;'
//|
//| # The flags reach a program that knows only a static library.
//| mkdir project
//| cat > project/CMakeLists.txt <<END
//| cmake_minimum_required(VERSION 3.13)
//| project(indirect C)
//| find_package(omptarget \${WANTED} REQUIRED)
//| add_library(kernels STATIC "$SRC")
//| target_link_libraries(kernels PUBLIC omptarget::omptarget)
//| file(TOUCH empty.c)
//| add_executable(a empty.c)
//| target_link_libraries(a kernels)
//| END
//| export CMAKE_PREFIX_PATH="$PWD/new place"
//| cmake -S project -B indirect
//| cmake --build indirect
//| quiet indirect/a "$PWD/new place/"
//| ends 1 0 0 cmake -S project -B indirect -DWANTED=99
//| says 'requested version "99"'
//| CC=cc ends 1 0 0 cmake -S project -B gnu
//| says 'needs clang or flang, not GNU'
//| rm -r 'new place'
#include "installation.h"
#include <omptarget.h>

int main(int argc, char **argv) {
  require_offload_on_runtime_in(argv[1]);
}
