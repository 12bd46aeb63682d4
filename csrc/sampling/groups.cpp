#include "sampling/groups.h"

#include <numeric>

namespace lfh::sampling {

Lists Lists::transposed(int64_t columns) const {
  Lists result{std::vector<int64_t>(columns + 2), std::vector<int32_t>(items.size())};
  // Counted two places on, so that filling leaves each offset where it belongs.
  for (const int32_t item : items) ++result.offsets[item + int64_t{2}];
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  for (int64_t row = 0; row < count(); ++row) {
    for (const int32_t item : (*this)[row]) result.items[result.offsets[item + 1]++] = row;
  }
  result.offsets.pop_back();
  return result;
}

}  // namespace lfh::sampling
