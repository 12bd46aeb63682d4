#include "host/compress.h"

#include <algorithm>
#include <utility>

#include "host/parallel.h"

namespace lfh {
namespace {

constexpr int32_t kParallelEntries = 2048, kFailed = -1;
constexpr int32_t kCachedEntries = 1 << 17, kAhead = 24;

// The two ways to fill an order, whose offsets are zero. Each returns the longest row's length.
// This one gives up with kFailed on keys that are not sorted, or out of range.
int32_t copy_sorted(const int64_t* keys, const int64_t* others, int32_t nnz, int32_t count,
                    const Packed<int32_t>& rows) {
  int32_t *ends = rows.offsets + 1, *columns = rows.columns, *positions = rows.positions;
  for (int64_t i = 0, before = 0; i < nnz; before = keys[i++]) {
    if (keys[i] < before || keys[i] >= count) {
      if (i) std::fill_n(ends, before + 1, 0);
      return kFailed;
    }
    ends[keys[i]] = i + 1;
    columns[i] = others[i];
    positions[i] = i;
  }
  int32_t longest = 0;
  for (int32_t row = 0, end = 0; row < count; ++row) {
    longest = std::max(longest, ends[row] - end);
    ends[row] = end = std::max(end, ends[row]);
  }
  return longest;
}

// It gives up with kFailed on a key that is out of range.
int32_t counting_sort(const int64_t* keys, const int64_t* others, int32_t nnz, int32_t count,
                      const Packed<int32_t>& rows) {
  // Each row's cursor starts at its beginning, and so finishes as the next row's offset.
  int32_t *cursors = rows.offsets + 1, *columns = rows.columns, *positions = rows.positions;
#pragma GCC unroll 4
  for (int32_t i = 0; i < nnz; ++i) {
    const uint64_t key = keys[i];
    if (key >= static_cast<uint64_t>(count)) return kFailed;
    ++cursors[key];
  }
  int32_t longest = 0;
#pragma GCC unroll 4
  for (int32_t row = 0, begin = 0; row < count; ++row) {
    const int32_t length = std::exchange(cursors[row], begin);
    longest = std::max(longest, length);
    begin += length;
  }
  const auto put = [=](int32_t i) {
    const int32_t place = cursors[keys[i]]++;
    columns[place] = others[i];
    positions[place] = i;
  };
  int32_t i = 0;
  for (const int32_t end = nnz > kCachedEntries ? nnz - 2 * kAhead : 0; i < end; ++i) {
    __builtin_prefetch(cursors + keys[i + 2 * kAhead], 1);
    const int32_t soon = cursors[keys[i + kAhead]];
    __builtin_prefetch(columns + soon, 1);
    __builtin_prefetch(positions + soon, 1);
    put(i);
  }
#pragma GCC unroll 4
  for (; i < nnz; ++i) put(i);
  return longest;
}

// Returns the number of chunks.
int32_t split_hubs(const int32_t* offsets, int32_t count, int32_t chunk_length, int32_t* chunks) {
  int32_t found = 0;
  for (int32_t row = 0; row < count; ++row) {
    if (offsets[row + 1] - offsets[row] <= chunk_length) continue;
    for (int32_t begin = offsets[row]; begin < offsets[row + 1]; begin += chunk_length) {
      *chunks++ = row;
      *chunks++ = begin;
      ++found;
    }
  }
  return found;
}

}  // namespace

std::array<RowFacts, 2> compress(const int64_t* index, int32_t nnz, std::array<int32_t, 2> counts,
                                 std::array<int32_t*, 2> packed, int32_t chunk_length,
                                 int threads) {
  std::array<RowFacts, 2> results;
  parallel_for(2, nnz < kParallelEntries ? 1 : threads, 0, [&](int64_t side, void*) {
    const int64_t *keys = index + side * nnz, *others = index + (1 - side) * nnz;
    const int32_t count = counts[side];
    const Packed<int32_t> rows(packed[side], count, nnz, chunk_length);
    std::fill_n(rows.offsets, count + 1, 0);
    int32_t longest = copy_sorted(keys, others, nnz, count, rows);
    const bool shuffled = longest == kFailed;
    if (shuffled) longest = counting_sort(keys, others, nnz, count, rows);
    const int32_t chunks =
        longest > chunk_length ? split_hubs(rows.offsets, count, chunk_length, rows.chunks) : 0;
    results[side] = {chunks, longest, shuffled, longest == kFailed};
  });
  return results;
}

}  // namespace lfh
