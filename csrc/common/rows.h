// One compressed order of an incidence: by hyperedge, or by node.
#pragma once

#include "common/rules.h"

namespace lfh {

// Entries [begin, end) of a row. `slot` is -1 for a whole row; a hub's chunk leaves a partial
// result in that slot of the workspace.
struct Segment {
  int32_t row, begin, end, slot;
};

// The arrays of one order, which lie in one buffer.
template <class Int>
struct Packed {
  Int* offsets;    // [count + 1]
  Int* columns;    // [nnz] the row of the other side that each entry gathers
  Int* positions;  // [nnz] each entry's place in the caller's order
  Int* chunks;     // [num_chunks, 2] row and first entry, a hub's chunks side by side
  Int* entries;  // on a GPU, [nnz] the inverse of `positions`; in a schedule, [count] each row's id

  Packed() = default;
  LFH_INLINE Packed(Int* buffer, int64_t count, int64_t nnz, int64_t chunk_length)
      : offsets(buffer),
        columns(offsets + count + 1),
        positions(columns + nnz),
        chunks(positions + nnz),
        entries(chunks + 2 * (2 * nnz / chunk_length)) {}
};

// What building an order finds out.
struct RowFacts {
  int32_t num_chunks, longest;
  int32_t shuffled;  // 0 where the caller's order is this one
  int32_t out_of_range;
};

// A schedule has the rows in another order, which suits a CPU's cache; hubs keep their places.
// Only a Hop takes one. Its `shuffled` is kSchedule, and spare ids follow its own.
constexpr int32_t kSchedule = 2, kSpareIds = 24;

struct Rows : Packed<const int32_t> {
  int32_t count, num_columns, nnz;
  int32_t chunk_length;  // a longer row is a hub
  int32_t num_chunks, longest, shuffled;

  LFH_INLINE int32_t length(int32_t row) const { return offsets[row + 1] - offsets[row]; }

  LFH_INLINE Segment chunk(int32_t slot) const {
    const int32_t row = chunks[2 * int64_t{slot}], begin = chunks[2 * int64_t{slot} + 1];
    return {row, begin, smaller(begin + chunk_length, offsets[row + 1]), slot};
  }

  // A chunk's place among those of its hub, and their number.
  LFH_INLINE int32_t rank(Segment chunk) const {
    return (chunk.begin - offsets[chunk.row]) / chunk_length;
  }
  LFH_INLINE int32_t siblings(Segment chunk) const {
    return ceil_div(length(chunk.row), chunk_length);
  }
};

}  // namespace lfh
