// Names that look like markup or terminal codes stay text, and the timeline has the ranks on one clock.
// CLANG: 22
// NEEDS: jq jq
// BUILD: true
// NEEDS: chromium chromium
// NEEDS: chromedriver chromium-driver
// NEEDS: /usr/lib/python3/dist-packages/selenium/__init__.py python3-selenium
// SECONDS: 120
// RUN: embedded > script && bash script
//| . "$TESTS/cases/report/report.sh"
//| export NAME='</svg><script>alert(1)</script>'
//| rename='walk(if type == "string" then gsub("u\\[0:n\\]|solver$|map it once"; env.NAME) | gsub("step"; "<img src=x>") else . end)'
//| made_up "profile(0; 0; [region(0; 10; 100; 0; 0), exit(400)]) | $rename" > 0
//| made_up "profile(1; 300; [region(0; 10; 100; 0; 0)]) | $rename" > 1
//| made_up "findings(1; [finding(\"advice\"; \"round-trip\"; 10; 5)]) | $rename" > advice
//| quiet omptarget report 0 1 advice --baseline 0 --html page.html
//| browse page.html
//| holds '.active == 0 and .loaded == 0' '.policy | startswith("default-src '\''none'\''")' '.title | startswith(env.NAME)'
//| holds '.lines.rows[0].variables == env.NAME' '.lines.labels | index("solver.c:10 target in <img src=x>")'
//| holds '.findings.text | contains("Fix: " + env.NAME) and contains("saves about 5.0ms")'
//| holds '.unfinished.text | contains("rank 1")' '.baseline.rows[0] | .before == "1" and .after == "2"'
//| # Rank 1 started three kernels' time after rank 0.
//| holds '[.timeline.shapes[] | select(.fill == "#0072B2")] | ((.[1].left - .[0].left) / (.[0].right - .[0].left) * 10 | round) == 30'
//|
//| NAME=$'\e[2J\e]0;title\a\r\n\xc2\x9b'
//| made_up "summary(0; 9; [line(10; 1; 1; 1)]) | $rename" > summary
//| made_up "findings(0; [finding(\"error\"; env.NAME; 10; null)]) | .notes = [env.NAME] | $rename" > findings
//| # With colour on, nothing strips the codes on the way.
//| CLICOLOR_FORCE=1 omptarget report summary findings "$NAME" >out 2>&1 || [ $? = 2 ]
//| prints '\]0;title.* on rank 0' '\]0;title.*No such file'
//| omits $'\e\\[2J|\e\\]|\a|\r|\xc2\x9b'
