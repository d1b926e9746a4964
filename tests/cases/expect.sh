# Functions for the commands of a case. Those that run a program leave its output in the files `out` and `err`.

ulimit -S -c 0

# ends STATUS ERRORS WARNINGS COMMAND...: it exits with that status, and the runtime prints that many of each.
ends() {
  local expected="$1 $2 $3" status=0
  "${@:4}" >out 2>err || status=$?
  local found="$status $(grep -ac '^omptarget: error: ' err) $(grep -ac '^omptarget: warning: ' err)"
  [ "$found" = "$expected" ] && return
  cat out err
  echo "${*:4}: status, errors and warnings are $found, not $expected"
  return 1
}

quiet() { ends 0 0 0 "$@"; }
warns() { ends 0 0 1 "$@"; }
# A launcher such as valgrind or qemu may add lines of its own.
fatal() { ends 134 1 0 "$@" && grep -a omptarget err | tail -1 | grep -q '^omptarget fatal error'; }
silent() { quiet "$@" && ! grep . out err; }

CHECKER_ERRORS='unmapped-access|out-of-section|use-after-unmap|uninitialized-device-read|stale-(device|host)-read'
CHECKER_ERRORS+='|null-section|freed-while-mapped|lost-host-write|race|stack-overflow'

# has_only_errors KINDS COMMAND...: it would exit with 0, but the checker finds errors of these kinds and of no other.
has_only_errors() {
  ends 66 0 0 "${@:2}" || return
  local found=$(sed -nE "s/^omptarget: ($CHECKER_ERRORS): .*/\1/p" err | sort -u | xargs)
  [ "$found" = "$(printf '%s\n' $1 | sort | xargs)" ] || { cat err; echo "the errors are '$found', not '$1'"; return 1; }
}

# says PATTERN...: each extended regular expression is found in `err`, in any letter case.
says() {
  local pattern
  for pattern; do
    grep -aqiE -e "$pattern" err || { cat err; echo "this does not say: $pattern"; return 1; }
  done
}

# place MARK: a pattern for the file and line of the case that ends in the comment `// MARK`.
place() { echo "${SRC##*/}:$(grep -n "// $1\$" "$SRC" | cut -d: -f1)\\b"; }

# embedded: prints the lines of the case that start with `//| `, which hold a script.
embedded() { sed -n 's,^//| ,,p' "$SRC"; }

# inline_loops PREFIX: prints the flags with which flang inlines the CPU device's loop routines.
inline_loops() { echo "-Xflang -mlink-builtin-bitcode -Xflang $1/lib/omptarget/flang_loops.bc"; }

# by_gpu CUDA AMDGPU: prints the word for this kind of device, and nothing for the host.
by_gpu() { case $DEVICE in cuda) echo "$1" ;; amdgpu) echo "$2" ;; esac; }

# wrap_host_plugin FLAG...: builds the case as a plugin (see plugins/wrapper.h), which later programs then use.
wrap_host_plugin() {
  mkdir -p wrapper && export LIBOMPTARGET_PLUGIN_PATH=$PWD/wrapper &&
    cc -shared -fPIC -I"$PREFIX/include" -DWRAPPER="\"$PREFIX/lib/omptarget/libomptarget.rtl.x86_64.so\"" "$@" "$SRC" \
      -o wrapper/libomptarget.rtl.x86_64.so -ldl
}
