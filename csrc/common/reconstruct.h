// The arguments of the steps that `reconstruct` fuses on a CPU.
#pragma once

#include "common/kernels.h"

namespace lfh {

// lengths[row] is the norm of target[row] - sum of weight * source[column], and directions[row] is
// that difference over its norm.
struct Residuals {
  Rows rows;
  int64_t width;
  const void* source;
  Scalars weight;  // optional
  const void* target;
  void* directions;  // optional
  void* lengths;
  void* workspace;  // num_chunks * width
};

// The gradient of a norm: out[row] = directions[row] * grad[row], or 0 at length 0.
struct NormGradient {
  int64_t count, width;
  const void *directions, *lengths, *grad;
  void* out;
};

struct Negate {
  int64_t count;
  const void* source;
  void* out;  // may be source
};

}  // namespace lfh
