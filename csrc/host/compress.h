// Builds both compressed orders of an incidence on the CPU.
#pragma once

#include <array>
#include <cstdint>

#include "common/rows.h"

namespace lfh {

// The smallest and largest node, then hyperedge, of a non-empty index [2, nnz].
std::array<int64_t, 4> id_ranges(const int64_t* index, int64_t nnz);

// A stable counting sort of a valid index by each of its two rows. `packed[side]` is the
// buffer of that order.
std::array<RowFacts, 2> compress(const int64_t* index, int32_t nnz, std::array<int32_t, 2> counts,
                                 std::array<int32_t*, 2> packed, int32_t chunk_length, int threads);

}  // namespace lfh
