// `inspect` gives the same account of a program however it was linked or stripped, and runs none of it.
// CLANG: 13 14 15 16 19 22
// NEEDS: jq jq
// NEEDS: strip binutils
// BUILD: $CC -O2 -fPIC -c $SRC -o a.o && $CC a.o -shared -o library.so && $CC a.o -pie -o pie
// BUILD: $CC a.o -no-pie -o fixed && strip -R .comment pie -o stripped
// BUILD: $CC -O0 -DUNIFIED $SRC -o unified && $CC -Oz -fno-plt -DUNIFIED $SRC -o unified_small
// RUN: embedded > script && bash script
//| . "$TESTS/cases/command/command.sh"
//| case $RELEASE in 13 | 14) generation=12-14 ;; 15 | 16) generation=15-18 ;; 19) generation=19 ;; *) generation=20+ ;; esac
//| first=$(grep -n '// FIRST$' "$SRC" | cut -d: -f1) second=$(grep -n '// SECOND$' "$SRC" | cut -d: -f1)
//| # Without its section table too.
//| zero() { head -c "$2" /dev/zero | dd of=bare bs=1 seek="$1" conv=notrunc status=none; }
//| cp stripped bare; zero 40 8; zero 60 4
//| for file in library.so pie fixed stripped bare; do
//|   quiet omptarget inspect --json $file
//|   holds ".path == \"$file\" and .host == \"x86_64\" and .generation == \"$generation\"" \
//|     "any(.compilers[]; test(\"clang version $RELEASE\"))" '.soname | startswith("libomptarget.so")' \
//|     "[.kernels[] | [.function, .line]] | sort == [[\"fill_list\", $first], [\"main\", $second]]" \
//|     '.globals | sort_by(.name) == [{name: "linked", kind: "reference", size_bytes: null},
//|       {name: "table", kind: "variable", size_bytes: 400}]' \
//|     '[.images[] | [.target, .architecture, .error]] == [["x86_64", null, null]]' \
//|     '.requires == [] and .runnable and .error == null' \
//|     '.devices[1] == {number: 1, name: "x86_64 CPU", uid: "x86_64-1", plugin: "x86_64", image: 0, meets_requires: true}'
//| done
//| for file in unified unified_small; do
//|   quiet omptarget inspect --json $file
//|   holds '.requires == ["unified_shared_memory"]'
//| done
//| quiet omptarget inspect pie
//| prints "fill_list, line $first" 'table, 400 B' 'can run it'
//| [ ! -e ran ]
//| quiet omptarget run ./bare
//| [ -e ran ]
#ifdef UNIFIED
#pragma omp requires unified_shared_memory
#endif
#include <omp.h>
#include <stdio.h>

int table[100], linked[8];
#pragma omp declare target to(table)
#pragma omp declare target link(linked)

__attribute__((constructor)) static void leave_trace(void) {
  fclose(fopen("ran", "w"));
}

void fill_list(void) {
#pragma omp target map(to : linked) // FIRST
  table[0] = linked[0] + 1;
}

int main(void) {
  int found = 0;
  fill_list();
#pragma omp target map(from : found) // SECOND
  found = table[0];
  return found != 1 || table[0] != 0;
}
