# find_package(omptarget) gives the target omptarget::omptarget. Linking to it switches on OpenMP
# offloading, both when compiling and when linking, and puts the program on this runtime.

get_property(_omptarget_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
list(FILTER _omptarget_languages INCLUDE REGEX "^(C|CXX|Fortran)$")
set(_omptarget_compilers "")
foreach(_omptarget_language IN LISTS _omptarget_languages)
  list(APPEND _omptarget_compilers "${CMAKE_${_omptarget_language}_COMPILER_ID}")
endforeach()
if(_omptarget_compilers AND NOT _omptarget_compilers MATCHES "Clang|LLVMFlang")
  set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
  set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE
      "omptarget needs clang or flang, not ${_omptarget_compilers}. Set CC, CXX or FC for a new build folder.")
  return()
endif()

set(OMPTARGET_OFFLOAD_FLAGS "-fopenmp-targets=@TRIPLE@"
    CACHE STRING "The compiler's flags that choose the devices, such as --offload-arch=sm_90")

if(NOT TARGET omptarget::omptarget)
  # This folder may have been found through a link.
  get_filename_component(_omptarget_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_omptarget_prefix "${_omptarget_prefix}/../../.." ABSOLUTE)
  # A comma would end the argument of a generator expression.
  string(REPLACE "," "$<COMMA>" _omptarget_flags "SHELL:-fopenmp ${OMPTARGET_OFFLOAD_FLAGS}")

  set(_omptarget_compile_options "")
  foreach(_omptarget_language IN ITEMS C CXX Fortran)
    # Files that another compiler builds, such as gcc beside flang, are plain host code.
    # A language that is not yet enabled has no compiler.
    if(NOT "${CMAKE_${_omptarget_language}_COMPILER_ID}" MATCHES "^$|Clang|LLVMFlang")
      continue()
    endif()
    set(_omptarget_options "${_omptarget_flags}")
    if(_omptarget_language MATCHES Fortran AND OMPTARGET_OFFLOAD_FLAGS STREQUAL "-fopenmp-targets=@TRIPLE@")
      # Lets flang inline the CPU device's loop routines.
      string(REPLACE "," "$<COMMA>" _omptarget_bitcode "${_omptarget_prefix}/lib/omptarget/flang_loops.bc")
      string(APPEND _omptarget_options " -Xflang -mlink-builtin-bitcode -Xflang \"${_omptarget_bitcode}\"")
    endif()
    list(APPEND _omptarget_compile_options "$<$<COMPILE_LANGUAGE:${_omptarget_language}>:${_omptarget_options}>")
  endforeach()

  add_library(omptarget::omptarget SHARED IMPORTED)
  set_target_properties(omptarget::omptarget PROPERTIES
    IMPORTED_LOCATION "${_omptarget_prefix}/lib/libomptarget.so"
    IMPORTED_SONAME libomptarget.so
    INTERFACE_INCLUDE_DIRECTORIES "${_omptarget_prefix}/include"
    INTERFACE_COMPILE_OPTIONS "${_omptarget_compile_options}"
    INTERFACE_LINK_OPTIONS "${_omptarget_flags}"
    # The compiler adds -lomptarget, which must not find LLVM's.
    INTERFACE_LINK_DIRECTORIES "${_omptarget_prefix}/lib")
endif()
