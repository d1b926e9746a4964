// `info` shows the devices that a program gets, and why a plugin is skipped.
// CLANG: 19
// NEEDS: jq jq
// NEEDS: script bsdutils
// RUN: embedded > script && bash script
//| . "$TESTS/cases/command/command.sh"
//| plugin='.plugins[] | select(.name == "x86_64")'
//| quiet omptarget run ./a; mv out uids
//| quiet omptarget info --json
//| jq -r "$plugin | .devices[].uid" out | diff - uids
//| holds 'keys == ["offload", "plugin_path", "plugins", "runtime", "skipped", "version", "virtual_gpu"]' \
//|   ".runtime == \"$PREFIX/lib/libomptarget.so\" and .offload == \"mandatory\" and .skipped == []" \
//|   "$plugin"' | .error == null and keys == ["devices", "error", "name", "path", "target"]' \
//|   "$plugin"' | .devices[1] | .index == 1 and .memory_bytes > 0 and keys == ["group_memory_bytes",
//|     "index", "memory_bytes", "name", "uid", "unified_shared_memory", "zero_copy"]'
//| quiet omptarget info
//| prints "$(head -1 uids)" "^x86_64: $(wc -l < uids) devices"
//| [ "$(grep -c $'\e' out)" = 0 ]
//| TERM=xterm NO_COLOR= script -qec 'omptarget info' /dev/null > out
//| prints $'\e\\[1m'
//|
//| OMP_TARGET_OFFLOAD=disabled ends 1 0 0 omptarget info
//| prints DISABLED
//| mkdir plugins; echo text > plugins/libomptarget.rtl.broken.so
//| LIBOMPTARGET_PLUGIN_PATH=plugins warns omptarget info --json
//| holds '.skipped[0] | .path == "plugins/libomptarget.rtl.broken.so" and (.error | test("too short"))'
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  const char *(*uid_of)(int) = dlsym(RTLD_DEFAULT, "omp_get_uid_from_device");
  for (int device = 0; device < omp_get_num_devices(); device++) puts(uid_of(device));
}
