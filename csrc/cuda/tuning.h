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
    {{2, 2}, {2, 2}},  // kAggregate
    {{2, 2}, {2, 2}},  // kAggregateBackward
    {{2, 4}, {1, 4}},  // kScores
    {{2, 2}, {2, 2}},  // kAttention
    {{2, 2}, {1, 2}},  // kNodePass
    {{2, 2}, {1, 2}},  // kEdgePass
    {{1, 2}, {1, 2}},  // kMax
};

constexpr int kBlockThreads = 128;

// Attention keeps a whole head in one warp's registers.
constexpr int kWidestFusedHead = 256;

// What a sweep puts in the place of the choices here; 0 keeps one. Only a build with
// LFH_EXT_SWEEP=1 holds the kernels for other `vectors` and `in_flight`.
struct Overrides {
  int vectors, in_flight, slice_bytes, chunk_length, staging_threshold;
};
inline Overrides overrides{};

// A warp runs as long as its longest row, so rows are split early. But a row of typical length is
// left whole if there are enough of them to fill the GPU.
inline int chunk_length(int64_t nnz, int64_t rows) {
  if (overrides.chunk_length) return overrides.chunk_length;
  const int64_t typical = nnz / (rows + 1);
  return larger<int64_t>(nnz < 1 << 20 ? 32 : 64,
                         smaller<int64_t>(smaller<int64_t>(2 * typical, 512), nnz >> 13));
}

// The number of incidences from which scattered weights are first put in the rows' order.
inline int64_t staging_threshold() {
  return overrides.staging_threshold ? overrides.staging_threshold : 1 << 19;
}

// Features too large for the L2 cache are gathered in column slices, one after another. That still
// pays where the narrowest slice is a few times the cache.
inline int64_t slice_bytes(int64_t source_rows, int64_t row_bytes) {
  constexpr int64_t kCacheBytes = 28 << 20, kNarrowest = 128;
  if (overrides.slice_bytes) return overrides.slice_bytes;
  if (source_rows * row_bytes <= kCacheBytes || source_rows * kNarrowest > 3 * kCacheBytes) {
    return row_bytes;
  }
  int64_t bytes = kNarrowest;
  while (source_rows * bytes * 2 <= kCacheBytes) bytes *= 2;
  return bytes;
}

}  // namespace lfh::cuda
