#include "sampling/neighbours.h"

#include <algorithm>

#include "host/parallel.h"

namespace lfh::sampling {
namespace {

constexpr int64_t kRowsInTask = 512;
constexpr int64_t kLongestSearchedSample = 64;

// `wanted` of the numbers below `length`, in order.
void draw(int64_t length, int64_t wanted, Random random, int64_t* picks) {
  if (wanted <= kLongestSearchedSample && 2 * wanted < length) {
    // Floyd's method, whose time does not grow with a hub's length.
    for (int64_t made = 0, bound = length - wanted; made < wanted; ++made, ++bound) {
      const int64_t pick = random.below(bound + 1);
      picks[made] = std::find(picks, picks + made, pick) == picks + made ? pick : bound;
    }
    std::sort(picks, picks + wanted);
    return;
  }
  for (int64_t place = 0, made = 0; made < wanted; ++place) {
    const int64_t left = length - place, missing = wanted - made;
    if (left == missing || random.below(left) < missing) picks[made++] = place;
  }
}

}  // namespace

void sample_members(ListsView rows, const int32_t* positions, const int64_t* chosen,
                    const int64_t* ends, int64_t count, uint64_t seed, int64_t* out, int threads) {
  if (count == 0) return;
  const int64_t total = ends[count - 1];
  int64_t *members = out, *owners = out + total, *places = out + 2 * total;
  parallel_for((count + kRowsInTask - 1) / kRowsInTask, threads, 0, [&](int64_t task, void*) {
    for (int64_t i = task * kRowsInTask; i < std::min(count, (task + 1) * kRowsInTask); ++i) {
      const int64_t row = chosen[i], begin = i ? ends[i - 1] : 0;
      draw(rows[row].size, ends[i] - begin, Random(seed, row), places + begin);
      for (int64_t j = begin; j < ends[i]; ++j) {
        const int64_t entry = rows.offsets[row] + places[j];
        members[j] = rows.items[entry];
        owners[j] = i;
        places[j] = positions[entry];
      }
    }
  });
}

}  // namespace lfh::sampling
