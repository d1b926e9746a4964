// `info` shows each GPU, or why there is none. `inspect` agrees with a run about those that take an image.
// CLANG: 14 15 16 19
// DEVICES: cuda amdgpu
// GPUS: 2
// NEEDS: jq jq
// BUILD: $CC -O2 -s $SRC -o a
// SIMULATED: embedded > script && bash script
//| . "$TESTS/cases/command/command.sh"
//| case $DEVICE in
//|   cuda) target=nvptx64 gpu=${SIM_GPUS%%,*}; export SIM_GPUS=sm_120,$gpu ;;
//|   amdgpu) target=amdgcn gpu=${SIM_AGENTS%%,*}; export SIM_AGENTS=gfx1100,$gpu ;;
//| esac
//| quiet omptarget run ./a; mv out uids
//| quiet omptarget inspect --json a
//| jq -r '.devices[].uid' out | diff - uids
//| holds "[.images[] | [.target, .architecture, .error]] == [[\"$target\", \"${gpu%%:*}\", null]]" \
//|   "[.devices[] | [.number, .plugin]] == [[0, \"$DEVICE\"]]" '.kernels | length == 1'
//| SIM_GPUS=sm_120 SIM_AGENTS=gfx1100 ends 1 0 0 omptarget inspect a
//| prints "cannot run it: it is for ${gpu%%:*}, and the GPU is (sm_120|gfx1100)"
//| SIM_GPUS= SIM_AGENTS= ends 1 0 0 omptarget inspect a
//| prints "cannot run it: the $DEVICE plugin has no devices"
//|
//| SIM_MEMORY=3221225472 quiet omptarget info
//| prints "^$DEVICE: 2 devices" "  1  .*\(${gpu%%:*}.*$(cat uids)" '3.0 GiB of memory'
//| SIM_GPUS= SIM_AGENTS= quiet omptarget info --json
//| holds ".plugins[] | select(.name == \"$DEVICE\") | .target == \"$target\" and .devices == [] and .error != null"
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  const char *(*uid_of)(int) = dlsym(RTLD_DEFAULT, "omp_get_uid_from_device");
  for (int device = 0; device < omp_get_num_devices(); device++) puts(uid_of(device));
}
