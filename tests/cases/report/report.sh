# What the scripts of these cases start with.
. "$TESTS/cases/command/command.sh"
RELEASED=$TESTS/cases/report/released

# omits PATTERN...: no extended regular expression is found in `out`.
omits() {
  local pattern
  for pattern; do
    if grep -aqE -e "$pattern" out; then cat out; echo "this prints: $pattern"; return 1; fi
  done
}

# made_up EXPRESSION: prints what it gives, with the functions of files.jq.
made_up() { jq -n -L "$TESTS/cases/report" "include \"files\"; $1"; }

# browse PAGE: opens it in Chromium, whose console must stay empty. Leaves what it shows in `out`, as JSON.
browse() { /usr/bin/python3 "$TESTS/cases/report/browse.py" "$1" >out; }
