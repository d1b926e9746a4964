# CC=clang cmake -S . -B build -Domptarget_ROOT=PREFIX && cmake --build build && build/saxpy
cmake_minimum_required(VERSION 3.13)
project(saxpy C)

find_package(omptarget 0.1 REQUIRED)

add_executable(saxpy ../saxpy.c)
target_link_libraries(saxpy PRIVATE omptarget::omptarget)
