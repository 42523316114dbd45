/* Puts a tree's nodes in the orders that deepwood's layout is compared with. */
#include <stddef.h>
#include <stdint.h>

#include "driver.h"

enum { kBreadthFirst, kDepthFirst, kLikelierChildFirst };

/* Fills `visited` with the node numbers in file order. `stack` is scratch of the same length. */
void order_nodes(int order, const plain_node* nodes, const double* cover, uint32_t* visited,
                 uint32_t* stack) {
  size_t done = 0;
  size_t waiting = 1;
  if (order == kBreadthFirst) {
    for (visited[0] = 0; done < waiting; ++done) {
      const plain_node* node = nodes + visited[done];
      if (node->feature < 0) continue;
      visited[waiting++] = node->child[0];
      visited[waiting++] = node->child[1];
    }
    return;
  }
  for (stack[0] = 0; waiting > 0; ++done) {
    visited[done] = stack[--waiting];
    const plain_node* node = nodes + visited[done];
    if (node->feature < 0) continue;
    const int first = order == kLikelierChildFirst && cover[node->child[1]] > cover[node->child[0]];
    stack[waiting++] = node->child[!first];
    stack[waiting++] = node->child[first];
  }
}
