#include "host/compress.h"

#include <algorithm>
#include <numeric>

#include "host/parallel.h"

namespace lfh {
namespace {

constexpr int32_t kParallelEntries = 4096;
constexpr int32_t kAhead = 16;

void copy_sorted(const int64_t* keys, const int64_t* others, int32_t nnz, int32_t count,
                 int32_t* offsets, int32_t* columns, int32_t* positions) {
  for (int32_t i = 0; i < nnz; ++i) offsets[keys[i] + 1] = i + 1;
  for (int32_t row = 0; row < count; ++row) {
    offsets[row + 1] = std::max(offsets[row + 1], offsets[row]);
  }
  std::copy_n(others, nnz, columns);
  std::iota(positions, positions + nnz, 0);
}

void counting_sort(const int64_t* keys, const int64_t* others, int32_t nnz, int32_t count,
                   int32_t* offsets, int32_t* columns, int32_t* positions) {
  // Each row's cursor starts at its beginning, and so finishes as the next row's offset.
  int32_t* cursors = offsets + 1;
  for (int32_t i = 0; i < nnz; ++i) ++cursors[keys[i]];
  std::exclusive_scan(cursors, cursors + count, cursors, 0);
  for (int32_t i = 0; i < nnz; ++i) {
    if (i + kAhead < nnz) {
      const int32_t soon = cursors[keys[i + kAhead]];
      __builtin_prefetch(columns + soon, 1);
      __builtin_prefetch(positions + soon, 1);
    }
    const int32_t place = cursors[keys[i]]++;
    columns[place] = others[i];
    positions[place] = i;
  }
}

RowFacts split_hubs(const int32_t* offsets, int32_t count, int32_t chunk_length, int32_t* chunks) {
  RowFacts result{};
  for (int32_t row = 0; row < count; ++row) {
    const int32_t length = offsets[row + 1] - offsets[row];
    result.longest = std::max(result.longest, length);
    if (length <= chunk_length) continue;
    for (int32_t begin = offsets[row]; begin < offsets[row + 1]; begin += chunk_length) {
      *chunks++ = row;
      *chunks++ = begin;
      ++result.num_chunks;
    }
  }
  return result;
}

}  // namespace

std::array<int64_t, 4> id_ranges(const int64_t* index, int64_t nnz) {
  std::array<int64_t, 4> ranges{index[0], index[0], index[nnz], index[nnz]};
  for (int64_t i = 0; i < nnz; ++i) {
    ranges = {std::min(ranges[0], index[i]), std::max(ranges[1], index[i]),
              std::min(ranges[2], index[nnz + i]), std::max(ranges[3], index[nnz + i])};
  }
  return ranges;
}

std::array<RowFacts, 2> compress(const int64_t* index, int32_t nnz, std::array<int32_t, 2> counts,
                                 std::array<int32_t*, 2> packed, int32_t chunk_length,
                                 int threads) {
  std::array<RowFacts, 2> results;
  parallel_for(2, nnz < kParallelEntries ? 1 : threads, 0, [&](int64_t side, void*) {
    const int64_t *keys = index + side * nnz, *others = index + (1 - side) * nnz;
    const int32_t count = counts[side];
    const Packed<int32_t> rows(packed[side], count, nnz, chunk_length);
    std::fill_n(rows.offsets, count + 1, 0);
    const bool shuffled = !std::is_sorted(keys, keys + nnz);
    (shuffled ? counting_sort : copy_sorted)(keys, others, nnz, count, rows.offsets, rows.columns,
                                             rows.positions);
    results[side] = split_hubs(rows.offsets, count, chunk_length, rows.chunks);
    results[side].shuffled = shuffled;
  });
  return results;
}

}  // namespace lfh
