#include <algorithm>

#include "features/features.h"
#include "host/parallel.h"

namespace lfh::features {

void shared_neighbours(ListsView graph, const float* values, Span first, Span second, float* out,
                       int threads) {
  // Each pair walks its shorter row, and looks into a table of its longer one.
  sampling::Lists longer_of_pair;
  for (int64_t pair = 0; pair < first.size; ++pair) {
    const bool is_first = graph[first[pair]].size >= graph[second[pair]].size;
    longer_of_pair.items.push_back(is_first ? first[pair] : second[pair]);
    longer_of_pair.end_row();
  }
  const sampling::Lists pairs_of_node = longer_of_pair.transposed(graph.count);
  const int64_t tasks = std::min<int64_t>(4 * threads, first.size / 1024 + 1);
  parallel_for(tasks, threads, 4 * graph.count, [&](int64_t task, void* scratch) {
    int32_t* entry_of = static_cast<int32_t*>(scratch);
    std::fill_n(entry_of, graph.count, -1);
    for (int64_t node = task; node < graph.count; node += tasks) {
      if (!pairs_of_node[node].size) continue;
      // Entries grow with the node, so those of earlier nodes need no clearing.
      const int32_t begin = graph.offsets[node], end = graph.offsets[node + 1];
      for (int32_t entry = begin; entry < end; ++entry) entry_of[graph.items[entry]] = entry;
      for (const int32_t pair : pairs_of_node[node]) {
        const int32_t other = first[pair] == node ? second[pair] : first[pair];
        float sums[kChannels] = {};
        for (int64_t entry = graph.offsets[other]; entry < graph.offsets[other + 1]; ++entry) {
          const int64_t match = entry_of[graph.items[entry]];
          if (match < begin) continue;
          for (int channel = 0; channel < kChannels; ++channel) {
            sums[channel] +=
                values[entry * kChannels + channel] * values[match * kChannels + channel];
          }
        }
        std::copy_n(sums, kChannels, out + int64_t{pair} * kChannels);
      }
    }
  });
}

}  // namespace lfh::features
