// The installed bitcode of flang's loop routines is what its source assembles to.
// CLANG: 19
// BUILD: true
// RUN: text() { llvm-dis-19 | grep -v '^;\|^source_filename'; }; diff <(text < "$PREFIX/lib/omptarget/flang_loops.bc") <(llvm-as-19 < "$TESTS/../plugins/host/flang_loops.ll" | text) && text < "$PREFIX/lib/omptarget/flang_loops.bc" | grep -c define
