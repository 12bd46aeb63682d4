#include "host/schedule.h"

#include <algorithm>
#include <vector>

namespace lfh {
namespace {

// A column that was gathered within this many entries counts as cached.
constexpr int32_t kWindow = 1024;
constexpr double kLeastShareGained = 0.1;

// Depth first through the columns: the rows that share one are taken together. Hubs are left out.
std::vector<int32_t> walk(const Rows& rows, const Rows& transposed) {
  std::vector<int32_t> order, waiting;
  std::vector<char> taken(rows.count), seen(transposed.count);
  order.reserve(rows.count);
  const auto take = [&](int32_t row) {
    if (taken[row] || rows.length(row) > rows.chunk_length) return;
    taken[row] = true;
    order.push_back(row);
    for (int32_t j = rows.offsets[row]; j < rows.offsets[row + 1]; ++j) {
      if (!seen[rows.columns[j]]) waiting.push_back(rows.columns[j]);
    }
  };
  for (int32_t first = 0; first < rows.count; ++first) {
    for (take(first); !waiting.empty();) {
      const int32_t column = waiting.back();
      waiting.pop_back();
      if (seen[column]) continue;
      seen[column] = true;
      for (int32_t j = transposed.offsets[column]; j < transposed.offsets[column + 1]; ++j) {
        take(transposed.columns[j]);
      }
    }
  }
  return order;
}

int64_t cache_hits(const int32_t* columns, int32_t nnz, int32_t num_columns) {
  std::vector<int32_t> latest(num_columns, -kWindow);
  int64_t hits = 0;
  for (int32_t j = 0; j < nnz; ++j) {
    hits += j - latest[columns[j]] < kWindow;
    latest[columns[j]] = j;
  }
  return hits;
}

}  // namespace

bool schedule(const Rows& rows, const Rows& transposed, int threads, int32_t* buffer) {
  const Packed<int32_t> out(buffer, rows.count, rows.nnz, rows.chunk_length);
  std::vector<std::vector<int32_t>> shares(threads);
  for (const int32_t row : walk(rows, transposed)) {
    const int64_t work = int64_t{rows.offsets[row]} + row;
    shares[work * threads / (int64_t{rows.nnz} + rows.count)].push_back(row);
  }
  std::vector<int32_t> order;
  for (const auto& share : shares) order.insert(order.end(), share.begin(), share.end());
  auto next = order.begin();
  std::fill_n(out.entries + rows.count, kSpareIds, 0);
  out.offsets[0] = 0;
  for (int32_t turn = 0, end = 0; turn < rows.count; ++turn) {
    const int32_t row = out.entries[turn] = rows.length(turn) > rows.chunk_length ? turn : *next++;
    for (int32_t j = rows.offsets[row]; j < rows.offsets[row + 1]; ++j, ++end) {
      out.columns[end] = rows.columns[j];
      out.positions[end] = rows.positions[j];
    }
    out.offsets[turn + 1] = end;
  }
  for (int32_t slot = 0; slot < rows.num_chunks; ++slot) {
    const Segment chunk = rows.chunk(slot);
    out.chunks[2 * slot] = chunk.row;
    out.chunks[2 * slot + 1] = chunk.begin - rows.offsets[chunk.row] + out.offsets[chunk.row];
  }
  const int64_t gained = cache_hits(out.columns, rows.nnz, rows.num_columns) -
                         cache_hits(rows.columns, rows.nnz, rows.num_columns);
  return gained > kLeastShareGained * rows.nnz;
}

}  // namespace lfh
