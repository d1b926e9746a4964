// `run` passes on arguments, status, signals and preloads, sets what its flags say, and fails as a shell does.
// CLANG: 22
// NEEDS: gcc gcc
// BUILD: gcc -static $SRC -o static && gcc -shared -fPIC $SRC -o own.so
// RUN: embedded > script && bash script
//| . "$TESTS/cases/command/command.sh"
//| ends 42 0 0 omptarget run sh -c 'exit 42'
//| ends 143 0 0 omptarget run sh -c 'kill -TERM $$'
//| ends 141 0 0 omptarget run sh -c 'kill -PIPE $$'
//| [ "$(sh -c 'echo $$; exec omptarget run sh -c "echo \$\$"' | uniq | wc -l)" = 1 ]
//| [ "$(echo typed | omptarget run cat)" = typed ]
//| [ "$(omptarget run printf '[%s]' --debug '' -- 'a b' $'\xff' --help)" = $'[--debug][][--][a b][\xff][--help]' ]
//| LD_PRELOAD="$PWD/own.so libm.so.6" quiet omptarget run printenv LD_PRELOAD
//| prints "^$PWD/own.so:libm.so.6:$PREFIX/lib/libomptarget.so:"
//|
//| quiet omptarget run env
//| [ "$(grep -c ^LIBOMPTARGET_ out)" = 0 ]
//| mkdir 100%r; cd 100%r
//| quiet omptarget run --summary --debug --profile 'p %r.%p' --summary-json /s.json env
//| prints '^LIBOMPTARGET_SUMMARY=1$' '^LIBOMPTARGET_DEBUG=1$' '^LIBOMPTARGET_SUMMARY_JSON=/s.json$'
//| prints "^LIBOMPTARGET_PROFILE=$OLDPWD/100%%r/p %r.%p\$"
//| cd ..
//|
//| ends 2 0 0 omptarget run
//| ends 2 0 0 omptarget run --sumary true
//| ends 127 1 0 omptarget run ./missing
//| ends 127 1 0 omptarget run static
//| says 'did you mean ./static'
//| echo '#!/missing' > orphan; chmod +x orphan
//| ends 127 1 0 omptarget run ./orphan
//| says interpreter
//| ends 126 1 0 omptarget run ./script
//| ends 126 1 0 omptarget run ./100%r
//| says directory
//|
//| ends 5 0 1 omptarget run ./static
//| says 'statically linked'
//| # Only root can give a file away, and for root the system's setuid programs change nothing.
//| setuid=/bin/mount
//| if [ "$(id -u)" = 0 ]; then cp /bin/true other && chown 65534 other && chmod u+s other && setuid=./other; fi
//| warns omptarget run $setuid --version
//| says setuid
//| rm -f other
int main(void) {
  return 5;
}
