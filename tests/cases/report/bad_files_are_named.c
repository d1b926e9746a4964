// A cut-off file gives what it holds, any other kind is named, and no output replaces a report.
// CLANG: 22
// NEEDS: jq jq
// BUILD: true
// SECONDS: 120
// RUN: embedded > script && bash script
//| . "$TESTS/cases/report/report.sh"
//| head -c 2300 "$RELEASED/profile.json" > cut
//| warns omptarget report cut
//| says 'cut: it is cut off'
//| prints 'Kernels: 3\.' '10\.7ms .* 4 +saxpy\.c:19 target$'
//| head -c 700 "$RELEASED/summary.json" > cut
//| warns omptarget report cut
//| prints '22\.0ms +10 +saxpy\.c:19 target$'
//| head -c -12 "$RELEASED/findings.json" > cut
//| warns omptarget report cut
//| prints 'error: stale-host-read'
//| { head -c 2300 "$RELEASED/profile.json"; head -c 100 /dev/zero; } > zeros
//| warns omptarget report zeros
//| says 'zeros: it is damaged at line'
//| # Wherever a file ends, there is one message, which names it.
//| made_up 'summary(0; 9; [line(10; 1; 1; 1), line(20; 1; 1; 1)])' > summary
//| made_up 'profile(0; 0; [region(0; 10; 1; 1; 1), exit(9)])' > profile
//| for file in summary profile "$RELEASED"/*.json; do
//|   for size in $(seq 1 53 $(($(stat -c %s "$file") - 2))); do
//|     head -c "$size" "$file" > cut
//|     omptarget report cut --html page >out 2>err || [ $? = 2 ]
//|     says '^omptarget: (error|warning): cut: it is cut off'
//|   done
//| done
//|
//| rm -rf others && mkdir -p others/folder && mkfifo others/pipe && : > others/empty
//| cp "$PREFIX/bin/omptarget" others/elf
//| echo '{"version": 1, "lines": ["one"]}' > others/json
//| echo '[1, 2]' > others/array
//| echo '{"traceEvents": [{"ph": "X", "name": "Frontend", "ts": 1, "dur": 2}]}' > others/trace
//| { printf '{"a":'; head -c 100000 /dev/zero | tr '\0' '['; } > others/nested
//| jq '.version = 2' summary > others/later
//| for file in others/* others/missing; do
//|   ends 2 1 0 omptarget report "$file"
//|   says "^omptarget: error: $file: "
//|   omits .
//| done
//| ends 2 1 0 omptarget report others/elf summary
//| prints 'solver\.c:10'
//|
//| # Figures that no run has are still no reason to crash.
//| sed -E 's/("(nanoseconds|[a-z]+_nanoseconds|bytes|count|calls|kernels)"): [0-9]+/\1: 18446744073709551615/' summary > huge
//| made_up 'profile(1; 1e290; [region(1e290; 10; 1e290; 1; 1), region(-5; 10; -1; 0; 0), running(1e290; 20)])' > far
//| made_up 'profile(2; 0; [region(0; 10; 0; 0; 0)])' > instant
//| for files in huge far instant 'huge far instant'; do
//|   quiet omptarget report $files --baseline profile --html page
//|   grep -q '</html>' page
//| done
//|
//| cp summary original && ln -sf summary symbolic && ln -f summary hard
//| for option in --html --profile; do
//|   for output in summary symbolic hard; do
//|     ends 2 1 0 omptarget report profile --baseline summary $option $output
//|     says "cannot write $output: it is also an input"
//|   done
//|   ends 2 1 0 omptarget report $option summary profile
//|   says 'holds the report of a run'
//| done
//| cmp summary original
//| ends 2 1 0 omptarget report profile --html both --profile ./both
//| ends 2 1 0 omptarget report profile --html /dev/full
//| says 'cannot write /dev/full'
