! CMake and pkg-config each make flang inline the loop routines, unless the program is for a GPU. gcc can build the
! C beside it.
! NEEDS: cmake cmake
! NEEDS: make make
! NEEDS: pkg-config pkgconf
! SECONDS: 120
! BUILD: sed -n 's/^!| //p' $SRC > script && $FC --version
! RUN: bash -ex script
!| export CC=gcc FC=flang-$RELEASE LIBRARY_PATH=$STOCK PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
!| is_inlined() { "$1" && grep -qa __omptarget_next_iterations "$1"; }
!| $FC -O2 $(pkg-config --cflags omptarget-fortran) -c "$SRC" -o a.o
!| $FC a.o $(pkg-config --libs omptarget-fortran) -o a
!| is_inlined ./a
!| $FC -O2 "$SRC" $(pkg-config --libs omptarget-fortran) -o at_once 2> warnings
!| is_inlined ./at_once && test ! -s warnings || exit
!|
!| rm -rf project build gpu 'new place'
!| mkdir project && cp -r "$PREFIX" 'new place'
!| echo 'int helper(void) { return 1; }' > project/helper.c
!| cat > project/CMakeLists.txt <<END
!| cmake_minimum_required(VERSION 3.13)
!| project(loops C Fortran)
!| find_package(omptarget REQUIRED)
!| add_executable(a "$SRC" helper.c)
!| target_link_libraries(a omptarget::omptarget)
!| END
!| cmake -S project -B build "-Domptarget_ROOT=$PWD/new place"
!| cmake --build build
!| is_inlined build/a
!| cmake -S project -B gpu "-Domptarget_ROOT=$PWD/new place" -DOMPTARGET_OFFLOAD_FLAGS=--offload-arch=gfx90a
!| test "$(grep -c 'builtin-bitcode' gpu/CMakeFiles/a.dir/flags.make)" = 0
!| rm -r 'new place'
program main
  use omp_lib
  implicit none
  integer :: values(100), i
  !$omp target teams distribute parallel do map(from: values)
  do i = 1, 100
    values(i) = merge(0, i, omp_is_initial_device())
  end do
  if (sum(values) /= 5050) error stop
end program
