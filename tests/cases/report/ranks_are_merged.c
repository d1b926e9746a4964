// Ranks give their shares, imbalance and findings. A process counts once, whichever of its files are named.
// CLANG: 22
// NEEDS: jq jq
// BUILD: true
// RUN: embedded > script && bash script
//| . "$TESTS/cases/report/report.sh"
//| for rank in 0 1 2; do
//|   kernel=$((100 + 100 * rank))
//|   made_up "summary($rank; 1000; [line(10; $kernel; 40; 10), line(30; 20; 20; 10)])" > summary$rank
//|   made_up "profile($rank; 0; [region(0; 10; $kernel; 40; 10), region(500; 30; 20; 20; 10), exit(1000)])" > profile$rank
//|   made_up "findings($rank; [finding(\"advice\"; \"round-trip\"; 30; 10 + $rank), finding(\"advice\"; \"duplicate-transfer\"; 10; 30)]
//|     + [finding(\"error\"; \"stale-host-read\"; 12; null) | select($rank != 1)])" > findings$rank
//| done
//| made_up 'summary(0; 9000; []) + {job: null, rank: null}' > launcher
//| cp findings0 findings0.copy
//| for files in 'summary* launcher' 'profile*' 'summary* profile* summary1' 'profile0 summary1 profile2 summary2'; do
//|   quiet omptarget report $files findings*
//|   prints '^solver: 3 ranks on node$' 'Kernels: 6\.' 'wall time +100\.0% +1\.0s' 'host code +70\.0% +700\.0ms'
//|   prints 'kernels +22\.0% +220\.0ms +120\.0ms +rank 0 +320\.0ms +rank 2 +1\.45$' 'copies +6\.0%' 'runtime +2\.0%'
//|   prints '25\.0% +250\.0ms +200\.0ms +40\.0ms +10\.0ms +3 +3\.0 KiB +1\.40 rank 2 +solver\.c:10 target in step +u\[0:n\]$'
//|   prints 'Imbalance: rank 2 spends 400\.0ms in constructs, which is 1\.33 times the mean and 100\.0ms more'
//|   omits 'Did not finish'
//|   diff - <(grep -E '^  (error|advice):' out) <<'END'
//|   error: stale-host-read on ranks 0, 2
//|   advice: duplicate-transfer on ranks 0-2, saves about 30.0ms on each
//|   advice: round-trip on ranks 0-2, saves about 11.0ms on each
//| END
//| done
//| quiet omptarget report launcher
//| prints '^The files show no work on a device$'
//| jq '.job = "node:2:2"' summary0 > again
//| warns omptarget report summary0 again
//| says 'rank 0 is here from several runs'
//| # Many lines still fit on a screen.
//| made_up 'summary(0; 1000; [range(1; 101) | line(.; 1; 0; 0)])' > long
//| quiet omptarget report long
//| prints '92\.0ms .* 92 more lines'
//| quiet omptarget report --all long
//| [ "$(grep -c 'solver.c:' out)" = 100 ]
//| # One trace has every rank on one clock.
//| made_up 'profile(3; 250; [region(5; 10; 1; 1; 1), exit(9)])' > late
//| for again in 1 2; do quiet omptarget report profile0 late --profile merged; done
//| cp merged out
//| holds '[.traceEvents[] | select(.cat == "construct") | [.pid, .ts]] == [[1, 0], [1, 500000], [3, 255000]]'
//| holds '[.traceEvents[] | select(.ph == "M") | .args.name] == ["Rank 0", "Device 0 (rank 0)", "Rank 3", "Device 0 (rank 3)"]'
//| ends 2 1 0 omptarget report merged
//| says 'merged: it is a merged trace'
