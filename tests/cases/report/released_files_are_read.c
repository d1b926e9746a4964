// The files of the first release give their figures, alone and together, and in any line ending.
// CLANG: 22
// NEEDS: jq jq
// BUILD: true
// RUN: embedded > script && bash script
//| . "$TESTS/cases/report/report.sh"
//| quiet omptarget report "$RELEASED/summary.json"
//| prints 'Kernels: 11\. Copied: 8\.0 MiB to devices, 4\.0 MiB back\. Peak on one device: 8\.0 MiB' 'lacks the wall time'
//| prints '76\.7% +22\.0ms +10 +saxpy\.c:19 target$' '6\.7ms +1 +12\.0 MiB +saxpy\.c:16 target data$'
//| quiet omptarget report "$RELEASED/profile.json"
//| prints 'Kernels: 11\.' 'wall time +100\.0% +30\.4ms' '22\.0ms +22\.0ms +[0-9.]+µs +10 +saxpy\.c:19 target$'
//| prints '6\.7ms +6\.6ms +[0-9.]+µs +1 +12\.0 MiB +saxpy\.c:16 target data +y\[0:n\], x\[0:n\]$'
//| omits 'Did not finish'
//| quiet omptarget report "$RELEASED"/*.json "$RELEASED/../released/findings.json"
//| prints '^1 process$' 'Kernels: 11\.' '1 error, 0 pieces' 'error: stale-host-read$' 'fix: add `target update from'
//| mv out expected
//| for name in findings profile summary; do
//|   { printf '\xef\xbb\xbf'; sed 's/$/\r/' "$RELEASED/$name.json"; } > "$name from windows"
//| done
//| quiet omptarget report ./*windows
//| diff expected out
