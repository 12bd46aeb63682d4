// Every launch choice of the CUDA kernels. `benchmarks/sweep.py` tries the alternatives.
#pragma once

#include "common/rules.h"

namespace lfh::cuda {

enum Family { kAggregate, kAggregateBackward, kScores, kAttention, kNodePass, kEdgePass, kMax };

struct Choice {
  int vectors;    // 16-byte vectors that a lane holds of a long row; fewer lanes then share it
  int in_flight;  // rows that a lane loads before it uses the first
};

// By family, then for float32 and for the 16-bit types.
constexpr Choice kChoices[][2] = {
    {{2, 4}, {1, 4}},  // kAggregate
    {{2, 2}, {1, 4}},  // kAggregateBackward
    {{2, 4}, {1, 4}},  // kScores
    {{2, 2}, {1, 4}},  // kAttention
    {{2, 2}, {1, 4}},  // kNodePass
    {{2, 2}, {1, 2}},  // kEdgePass
    {{1, 2}, {1, 2}},  // kMax
};

constexpr int kBlockThreads = 128;

// Attention keeps a whole head in one warp's registers.
constexpr int kWidestFusedHead = 256;

// What a sweep puts in the place of the choices here; 0 keeps one. Only a build with
// LFH_EXT_SWEEP=1 holds the kernels for other `vectors` and `in_flight`.
struct Overrides {
  int vectors, in_flight, slice_bytes, chunk_length;
};
inline Overrides overrides{};

// A row is split once it would hold up the whole launch, so the threshold grows with the work.
inline int chunk_length(int64_t nnz) {
  if (overrides.chunk_length) return overrides.chunk_length;
  return larger<int64_t>(32, smaller<int64_t>(512, nnz >> 14));
}

// Features too large for the L2 cache are gathered in column slices that fit, one after another.
inline int64_t slice_bytes(int64_t source_rows, int64_t row_bytes) {
  constexpr int64_t kCacheBytes = 24 << 20, kNarrowest = 128;
  if (overrides.slice_bytes) return overrides.slice_bytes;
  if (source_rows * row_bytes <= kCacheBytes || source_rows * kNarrowest > kCacheBytes) {
    return row_bytes;
  }
  int64_t bytes = kNarrowest;
  while (source_rows * bytes * 2 <= kCacheBytes) bytes *= 2;
  return bytes;
}

}  // namespace lfh::cuda
