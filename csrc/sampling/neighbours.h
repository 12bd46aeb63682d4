// The members of chosen hyperedges, or a uniform sample of each one's, for mini-batches.
#pragma once

#include "sampling/groups.h"

namespace lfh::sampling {

// Row `chosen[i]` fills places [ends[i - 1], ends[i]) of each of the three rows of `out`, with a
// member, with i, and with the member's position. Where that is fewer than it has, they are drawn
// without replacement from `seed` and the row alone, so threads change nothing.
void sample_members(ListsView rows, const int32_t* positions, const int64_t* chosen,
                    const int64_t* ends, int64_t count, uint64_t seed, int64_t* out, int threads);

}  // namespace lfh::sampling
