#include <algorithm>

#include "features/features.h"
#include "host/parallel.h"

namespace lfh::features {
namespace {

// Walks go on from this many of the strongest neighbours, and not from hubs, which say little.
constexpr int kFollowed = 32, kHubDegree = 2048;

struct Reach {
  float direct, walked;
  bool is_met;
};

}  // namespace

void shortlist(ListsView graph, const float* weights, ListsView partial, Span popular, int near,
               int width, int32_t* nodes, float* strengths, int threads) {
  const int64_t tasks = std::min<int64_t>(4 * threads, partial.count / 16 + 1);
  const int64_t bytes = graph.count * (sizeof(Reach) + sizeof(int32_t));
  parallel_for(tasks, threads, bytes, [&](int64_t task, void* scratch) {
    Reach* reach = static_cast<Reach*>(scratch);
    int32_t* met = reinterpret_cast<int32_t*>(reach + graph.count);
    std::fill_n(reach, graph.count, Reach{});
    for (int64_t query = task; query < partial.count; query += tasks) {
      int64_t count = 0;
      const auto spread = [&](int32_t from, float Reach::* field, float scale) {
        for (int64_t entry = graph.offsets[from]; entry < graph.offsets[from + 1]; ++entry) {
          Reach& target = reach[graph.items[entry]];
          if (!target.is_met) target.is_met = true, met[count++] = graph.items[entry];
          target.*field += scale * weights[entry];
        }
      };
      const auto bring_forward = [&](int64_t begin, int64_t wanted, float Reach::* field) {
        const int64_t end = std::min(count, begin + wanted);
        const auto stronger = [&](int32_t a, int32_t b) {
          return reach[a].*field != reach[b].*field ? reach[a].*field > reach[b].*field : a < b;
        };
        std::nth_element(met + begin, met + end, met + count, stronger);
        std::sort(met + begin, met + end, stronger);
        return end;
      };
      for (const int32_t node : partial[query]) reach[node].is_met = true;
      for (const int32_t node : partial[query]) spread(node, &Reach::direct, 1);
      const int64_t kept = bring_forward(0, near, &Reach::direct);
      const int64_t followed = std::min<int64_t>(kept, kFollowed);
      float total = 0;
      for (int64_t place = 0; place < followed; ++place) total += reach[met[place]].direct;
      for (int64_t place = 0; place < followed; ++place) {
        const int32_t from = met[place];
        if (graph[from].size > kHubDegree) continue;
        float sum = 0;
        for (int64_t entry = graph.offsets[from]; entry < graph.offsets[from + 1]; ++entry) {
          sum += weights[entry];
        }
        spread(from, &Reach::walked, reach[from].direct / total / sum);
      }
      int64_t listed = bring_forward(kept, width - kept, &Reach::walked);
      for (int64_t next = 0; listed < width && next < popular.size; ++next) {
        if (!reach[popular[next]].is_met) met[count++] = popular[next], ++listed;
      }
      for (int64_t place = 0; place < width; ++place) {
        const Reach found = place < listed ? reach[met[place]] : Reach{};
        const int64_t at = query * width + place;
        nodes[at] = place < listed ? met[place] : -1;
        strengths[2 * at] = found.direct, strengths[2 * at + 1] = found.walked;
      }
      for (int64_t place = 0; place < count; ++place) reach[met[place]] = {};
      for (const int32_t node : partial[query]) reach[node] = {};
    }
  });
}

}  // namespace lfh::features
