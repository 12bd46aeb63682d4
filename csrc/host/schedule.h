// Orders rows so that those which gather the same columns are near each other in time.
#pragma once

#include "common/rows.h"

namespace lfh {

// Lays `rows` out again in `buffer`, as a schedule (see Rows). `transposed` is the other order.
// Rows stay within the share of one of `threads`, so that no two write to neighbouring memory.
// False if too few gathers would turn into cache hits to pay for the scattered results.
bool schedule(const Rows& rows, const Rows& transposed, int threads, int32_t* buffer);

}  // namespace lfh
