// One compressed order of an incidence: by hyperedge, or by node.
#pragma once

#include "common/rules.h"

namespace lfh {

// Entries [begin, end) of a row. `slot` is -1 for a whole row; a hub's chunk leaves a partial
// result in that slot of the workspace.
struct Segment {
  int32_t row, begin, end, slot;
};

struct Rows {
  const int32_t* offsets;    // [count + 1]
  const int32_t* columns;    // [nnz] the row of the other side that each entry gathers
  const int32_t* positions;  // [nnz] each entry's place in the caller's order
  const int32_t* chunks;     // [num_chunks, 2] row and first entry, a hub's chunks side by side
  int32_t count, num_columns, nnz;
  int32_t chunk_length;  // a longer row is a hub
  int32_t num_chunks;
  int32_t longest;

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
