! The page of the Fortran example has its lines, figures and variables, and leaves Chromium's console empty.
! NEEDS: jq jq
! NEEDS: chromium chromium
! NEEDS: chromedriver chromium-driver
! NEEDS: /usr/lib/python3/dist-packages/selenium/__init__.py python3-selenium
! SECONDS: 120
! BUILD: $FC -O1 -g $TESTS/../examples/heat.f90 -o a
! RUN: sed -n 's,^!| ,,p' $SRC > script && bash script
!| . "$TESTS/cases/report/report.sh"
!| line() { grep -n "omp $1" "$TESTS/../examples/heat.f90" | cut -d: -f1; }
!| row() { echo ".lines.rows[] | select(.where | startswith(\"heat.f90:$(line "$1") $2\"))"; }
!| quiet omptarget run --summary-json summary.json --profile profile.json ./a
!| quiet omptarget run --check --json findings.json ./a
!| for files in summary.json profile.json 'summary.json profile.json'; do
!|   quiet omptarget report $files findings.json --html page.html
!|   browse page.html
!|   holds '.title | startswith("a: 1 process on ")' '.active == 0 and .loaded == 0' '.findings.text | contains("0 errors")'
!|   holds "$(row 'target teams' 'target in sweep') | .calls == \"100\" and .kernels != \"\""
!|   holds "$(row 'target data' 'target data') | .calls == \"1\" and .copies != \"\" and (.variables | split(\", \") | sort) == [\"next\", \"u\"]"
!| done
!| holds '[.timeline.shapes[] | select(.fill == "#0072B2")] | length == 1'
