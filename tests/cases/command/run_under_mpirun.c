// Every rank is on this runtime, whether `run` comes before mpirun or after it.
// CLANG: 22
// NEEDS: mpirun.mpich mpich
// RUN: embedded > script && bash script
//| . "$TESTS/cases/command/command.sh"
//| quiet omptarget run mpirun.mpich -launcher fork -n 2 ./a
//| prints 'rank 0' 'rank 1'
//| quiet mpirun.mpich -launcher fork -n 2 omptarget run ./a
//| prints 'rank 0' 'rank 1'
#include "stock.h"

int main(void) {
  require_offload_without_stock();
  printf("rank %s\n", getenv("PMI_RANK"));
}
