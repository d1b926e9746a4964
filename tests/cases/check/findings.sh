# What the scripts of these cases start with. The functions leave a program's output in `out` and `err`.
. "$TESTS/cases/command/command.sh"
# `set -e` overlooks the failure of `A` in `A && B`, and of `! A`, so each check has a line of its own.
export OMP_NUM_THREADS=2

# checked STATUS KINDS COMMAND...: under the checker it exits with that status, and has exactly these findings,
# apart from the kinds that match $IGNORED.
checked() {
  local status=0
  omptarget run --check -- "${@:3}" >out 2>err || status=$?
  local kinds=$(sed -nE 's/^omptarget: ([a-z-]+): .*/\1/p' err | grep -vxE "${IGNORED:-}" | xargs)
  [ "$status: $kinds" = "$1: $2" ] && return
  cat out err
  echo "${*:3}: the status and findings are '$status: $kinds', not '$1: $2'"
  return 1
}

clean() { checked 0 '' "$@"; }

# finds KIND VARIABLE PROGRAM SCENARIO: that is the one finding, and it names the line marked `// SCENARIO`.
finds() {
  local status=0
  [[ $1 =~ $CHECKER_ERRORS ]] && status=66
  checked $status "$1" "${@:3}" && says "^omptarget: $1: .*'$2\\b" "^omptarget: $1: .*$(place "$4")" '^  fix: '
}
