// An image built for xnack or sramecc on or off runs only where the GPU agrees; one built for any runs on all.
// CLANG: 19
// DEVICES: amdgpu
// BUILD: $CC -O1 $SRC -o any
// BUILD: OFFLOAD_ARCH=gfx90a:xnack+ $CC -O1 $SRC -o xnack
// BUILD: OFFLOAD_ARCH=gfx90a:sramecc-:xnack- $CC -O1 $SRC -o neither
// SIMULATED: for gpu in sramecc{+,-}:xnack{+,-}; do SIM_AGENTS=gfx90a:$gpu quiet ./any || exit; done
// SIMULATED: SIM_AGENTS=gfx90a:sramecc-:xnack+ quiet ./xnack && SIM_AGENTS=gfx90a:sramecc-:xnack- quiet ./neither
// SIMULATED: SIM_AGENTS=gfx90a:sramecc+:xnack- fatal ./xnack && says 'xnack\+' 'xnack-'
// SIMULATED: SIM_AGENTS=gfx90a:sramecc+:xnack- fatal ./neither && says 'sramecc\+' 'sramecc-'
#include "gpu.h"

int main(void) { require_device_with_own_memory(); }
