// The report says which ranks did not finish, and what they were running.
// CLANG: 22
// NEEDS: jq jq
// BUILD: true
// RUN: embedded > script && bash script
//| . "$TESTS/cases/report/report.sh"
//| made_up 'summary(0; 1000; [line(10; 100; 0; 0)]) + {finished: false, running: [site(30) + {nanoseconds: 8e8}]}' > 0
//| made_up 'profile(1; 0; [running(200; 30), region(0; 10; 100; 0; 0)])' > 1
//| made_up 'profile(2; 0; [running(50; 10), region(0; 10; 100; 0; 0)])' > 2
//| made_up 'profile(3; 0; [running(50; 10), region(0; 10; 100; 0; 0), exit(1000)])' > 3
//| quiet omptarget report 0 1 2 3
//| diff - <(sed -n '/^Did not finish/,/^$/p' out | grep .) <<'END'
//| Did not finish
//|   ranks 0-1: in solver.c:30 target in step for 800.0ms
//|   rank 2: not seen in a construct
//| END
//| prints 'The times lack the construct that did not end'
//| # Its profile was written later than this summary.
//| jq '. + {rank: 3, process: 103}' 0 > stale
//| quiet omptarget report stale 3
//| omits 'Did not finish' unfinished
//| quiet omptarget report 0
//| prints 'unfinished +80\.0% +800\.0ms' 'host code +10\.0%'
