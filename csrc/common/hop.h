// The arguments of a gather without weights for each incidence: one hop of a convolution.
#pragma once

#include "common/kernels.h"

namespace lfh {

// out[row] = row_scale[row] * sum of source_scale[column] * source[column]
//            + add_scale * add[row] + bias.
// On the transposed rows, with the two scales swapped, it is its own backward pass.
// A hub's chunks are scaled one by one, and the first takes `add` and `bias`.
struct Hop {
  Rows rows;  // on a CPU, it may be a schedule
  int64_t width;
  const void* source;
  const void* source_scale;  // Acc [num_columns], optional
  const void* row_scale;     // Acc [count], optional
  bool mean;                 // divides by the row's length, in the place of `row_scale`
  const void* add;           // [count, width], optional
  double add_scale;
  const void* bias;  // [width], optional
  void* out;
  void* workspace;  // num_chunks * width

  template <class A>
  LFH_INLINE A factor(int32_t row) const {
    if (mean) return 1 / static_cast<A>(larger(rows.length(row), 1));
    return row_scale ? static_cast<const A*>(row_scale)[row] : 1;
  }
};

// On a CPU, the same with a `source_scale` for each incidence: [nnz].
struct WeightedHop : Hop {};

}  // namespace lfh
