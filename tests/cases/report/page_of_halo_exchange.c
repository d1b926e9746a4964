// The page of the halo exchange on two ranks has their lines and figures, and leaves Chromium's console empty.
// CLANG: 22
// NEEDS: mpirun.mpich mpich
// NEEDS: /usr/include/x86_64-linux-gnu/mpich/mpi.h libmpich-dev
// NEEDS: jq jq
// NEEDS: chromium chromium
// NEEDS: chromedriver chromium-driver
// NEEDS: /usr/lib/python3/dist-packages/selenium/__init__.py python3-selenium
// SECONDS: 120
// BUILD: MPICH_CC=$CC mpicc.mpich -O2 -g $TESTS/../examples/halo_exchange.c -o a -lm
// RUN: embedded > script && bash script
//| . "$TESTS/cases/report/report.sh"
//| export LIBOMPTARGET_DEVICE_PER_RANK=1 OMP_NUM_THREADS=1 UCX_TLS=self,posix
//| line() { grep -n "omp $1" "$TESTS/../examples/halo_exchange.c" | cut -d: -f1; }
//| row() { echo ".lines.rows[] | select(.where == \"halo_exchange.c:$(line "$1") $2\")"; }
//| quiet mpirun.mpich -launcher fork -iface lo -n 2 \
//|   omptarget run --summary-json 'summary%r.json' --profile 'profile%r.json' ./a
//| for files in 'summary?.json' 'profile?.json' 'summary?.json profile?.json'; do
//|   quiet omptarget report $files --html page.html
//|   browse page.html
//|   holds '.title | startswith("a: 2 ranks on ")' '.active == 0 and .loaded == 0' '.unfinished == null'
//|   holds '.lines.rows | length == 5' "$(row 'target teams' 'target in main') | .calls == \"200\" and .kernels != \"\""
//|   holds "$(row 'target data' 'target data in exchange') | .calls == \"200\" and .copied == \"\""
//|   # Each rank sends 66 doubles.
//|   holds "$(row 'target enter' 'enter data in main') | .copied == \"1.0 KiB\" and (.variables | startswith(\"u[0:\"))"
//|   holds '.imbalance.labels | contains(["rank 0", "rank 1"])' '.imbalance.text | test("Imbalance: rank [01] spends")'
//|   holds '[.imbalance.rows[:-1][].share | rtrimstr("%") | tonumber] | add | round == 100'
//| done
//| holds '.timeline.labels | contains(["rank 0", "rank 1"])' '[.timeline.shapes[] | select(.fill == "#0072B2")] | length == 2'
