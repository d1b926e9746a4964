// Members of structures that are reached through pointers can be mapped without the rest, in any order.
// MISTAKE: stale-host-read
#include "../check.h"

struct Leaf { int before, first, between, second; };
struct Node { struct Leaf *left, *right; };

int main(void) {
  require_device_with_own_memory();
  struct Leaf left = {1, 2, 3, 4}, right = {5, 6, 7, 8};
  struct Node *node = malloc(sizeof *node);
  *node = (struct Node){&left, &right};
#pragma omp target data map(to : node[0 : 1]) map(tofrom : node->left->first, node->right->first, node->left->second)
  {
#pragma omp target
    node->left->first += 10, node->left->second += 20, node->right->first += 30;
    CHECK(left.first == 2 && left.second == 4 && right.first == 6);
  }
  CHECK(node->left == &left && node->right == &right);
  CHECK(left.before == 1 && left.first == 12 && left.between == 3 && left.second == 24 && right.first == 36);
  CHECK(!omp_target_is_present(node, 0) && !omp_target_is_present(&left.first, 0) && !omp_target_is_present(&left.second, 0));
}
