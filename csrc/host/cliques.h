// The clique expansion H W H^T, as sorted pairs of nodes.
#pragma once

#include "common/rows.h"

namespace lfh {

struct Cliques {
  Rows by_node, by_edge;
  bool self_loops;
  int threads;

  // Writes where each node's links begin, and their number after them: [nodes + 1].
  void count(int64_t* offsets) const;
  // `weights` is [hyperedges], `index` [2, links] and `values` [links].
  void fill(const int64_t* offsets, const float* weights, int64_t* index, float* values) const;
};

}  // namespace lfh
