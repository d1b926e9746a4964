// Exit data on a member three pointers deep removes everything the matching enter data created.
// CLANG: 13..
// MISTAKE: stale-host-read
#include "../check.h"

typedef struct Node { long key; struct Node *next; } Node;

int main(void) {
  require_device_with_own_memory();
  int dev = omp_get_default_device();
  Node head = {0, NULL}, *nodes[3], *tail = &head;
  for (int i = 0; i < 3; i++)
    tail = tail->next = nodes[i] = calloc(1, sizeof(Node));
  long *key = &tail->key;
  *key = 20;
#pragma omp target enter data map(to : head.next->next->next->key)
#pragma omp target map(alloc : key[0:1])
  *key += ON_DEVICE;
  CHECK(*key == 20);
#pragma omp target exit data map(from : head.next->next->next->key)
  CHECK(*key == 21);
  CHECK(!omp_target_is_present(key, dev));
  CHECK(!omp_target_is_present(&head.next, dev));
  CHECK(!omp_target_is_present(&nodes[0]->next, dev));
  CHECK(!omp_target_is_present(&nodes[1]->next, dev));
}
