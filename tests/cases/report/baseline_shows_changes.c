// Two runs are compared by line, even if the lines have moved, and by their findings.
// CLANG: 22
// NEEDS: jq jq
// BUILD: true
// RUN: embedded > script && bash script
//| . "$TESTS/cases/report/report.sh"
//| made_up 'summary(0; 1000; [line(10; 100; 300; 0), line(14; 50; 0; 0), (line(90; 0; 7; 0) | .construct = "update")])' > old
//| made_up 'summary(0; 750; [line(14; 100; 0; 0), line(18; 55; 0; 0), (line(60; 9; 0; 0) | .function = "norm")])' > new
//| made_up 'findings(0; [finding("advice"; "round-trip"; 10; 300), finding("advice"; "repeated-allocation"; 14; 1)])' > old.advice
//| made_up 'findings(0; [finding("error"; "out-of-section"; 60; null), finding("advice"; "repeated-allocation"; 18; 1)])' > new.advice
//| quiet omptarget report new new.advice --baseline old old.advice
//| prints 'wall time +1\.0s +750\.0ms +-250\.0ms +-25\.0%' 'kernels +150\.0ms +164\.0ms +\+14\.0ms +\+9\.3%'
//| prints '400\.0ms +100\.0ms +-300\.0ms +-75\.0% +solver\.c:14 target in step \(was line 10\)'
//| prints '\+10\.0% +solver\.c:18 target in step \(was line 14\)' ' new .*solver\.c:60 target in norm' ' gone .*solver\.c:90 update'
//| prints 'new error: out-of-section' 'fixed advice: round-trip'
//| omits '(new|fixed) advice: repeated'
//| # A run that was not checked has fixed nothing.
//| quiet omptarget report new --baseline old old.advice
//| omits fixed
//| quiet omptarget report "$RELEASED/profile.json" --baseline "$RELEASED/summary.json"
//| prints 'in constructs +28\.7ms +28\.7ms +\+0\.0ns'
//| omits ' (new|gone)'
