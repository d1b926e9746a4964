// Every C symbol of stock is exported, none of them has a version, VERS1.0 is defined, and only libc and libgcc_s are needed.
// CLANG: 13 14 15 16 19 22
// NEEDS: readelf binutils
// BUILD: embedded > check.sh
// RUN: bash -eu -o pipefail check.sh
//| runtime=$PREFIX/lib/libomptarget.so
//| exports() { nm -D --defined-only "$1" | awk '$2 != "A" { print $3 }' | sort -u; }
//| exports "$runtime" > ours
//| # Mangled names are stock's internals, which only its own plugins use.
//| exports "$STOCK/libomptarget.so" | sed 's/@.*//' | grep -v '^_Z' | sort -u > theirs
//| grep -qx __tgt_register_lib theirs
//| if grep -x __tgt_get_num_devices theirs; then echo "check.h cannot tell this release from us"; exit 1; fi
//| if comm -13 ours theirs | grep .; then echo "these are missing"; exit 1; fi
//| if grep -v ^__tgt_push_code_location ours | grep @; then echo "these have a version"; exit 1; fi
//| readelf -V "$runtime" | grep 'Index: .*Name: VERS1\.0$'
//| for library in "$runtime" "$PREFIX/lib/omptarget/libomptarget.rtl.x86_64.so"; do
//|   readelf -d "$library" | grep NEEDED > needed
//|   if grep -vE '\[(libc\.so|libgcc_s\.so|ld-linux)' needed; then echo "$library needs these"; exit 1; fi
//| done
