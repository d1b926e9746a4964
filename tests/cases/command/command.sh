# What the scripts of these cases start with. Only the command can lead a program to the runtime.
set -eu -o pipefail
trap '[ $? = 0 ] || echo "the script failed at: $BASH_COMMAND"' EXIT
. "$TESTS/cases/expect.sh"
export LD_LIBRARY_PATH=${SIM:+$SIM:}$STOCK XDG_CACHE_HOME=$PWD/cache PATH=$PREFIX/bin:$PATH

# prints PATTERN...: each extended regular expression is found in `out`.
prints() {
  local pattern
  for pattern; do
    grep -aqE -e "$pattern" out || { cat out; echo "this does not print: $pattern"; return 1; }
  done
}

# holds FILTER...: each of jq's filters is true of `out`.
holds() {
  local filter
  for filter; do
    jq -e "$filter" out >/dev/null || { cat out; echo "this is not true: $filter"; return 1; }
  done
}
