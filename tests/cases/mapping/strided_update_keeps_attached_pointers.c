// A strided update, in either direction, leaves an attached pointer as it is on both sides.
// CLANG: 22..
// MISTAKE: stale-device-read stale-host-read
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int target[2] = {5, 6}, seen = 0;
  struct { long tag; int *pointer; } nodes[6] = {0};
  nodes[2].pointer = target;
#pragma omp target enter data map(to : nodes)
#pragma omp target enter data map(to : nodes[2].pointer[0:2])
  target[1] = -1;
  for (int i = 0; i < 6; i++) nodes[i].tag = 10;
#pragma omp target update to(nodes[0:3:2])
#pragma omp target map(from : seen)
  {
    seen = nodes[2].pointer[1];
    for (int i = 0; i < 6; i++) nodes[i].tag++;
  }
#pragma omp target update from(nodes[0:3:2])
  CHECK(seen == 6 && nodes[2].pointer == target);
  for (int i = 0; i < 6; i++) CHECK(nodes[i].tag == (i % 2 ? 10 : 11));
}
