#include "host/cliques.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "host/parallel.h"

namespace lfh {
namespace {

// One node's neighbours at a time.
class Neighbours {
 public:
  explicit Neighbours(int32_t nodes)
      : found_(nodes + 1), latest_(nodes, -1), bits_(nodes / 64 + 1) {}

  // Calls visit(neighbour, hyperedge) for each path, and returns how many neighbours there are.
  template <class Visit>
  int32_t find(const Cliques& graph, int32_t node, Visit visit) {
    const Rows &by_node = graph.by_node, &by_edge = graph.by_edge;
    int32_t *found = found_.data(), *latest = latest_.data(), count = 0;
    if (!graph.self_loops) latest[node] = node;
    for (int32_t i = by_node.offsets[node]; i < by_node.offsets[node + 1]; ++i) {
      const int32_t edge = by_node.columns[i];
      for (int32_t j = by_edge.offsets[edge], end = by_edge.offsets[edge + 1]; j < end; ++j) {
        const int32_t other = found[count] = by_edge.columns[j];
        count += latest[other] != node;
        latest[other] = node;
        visit(other, edge);
      }
    }
    return count;
  }

  // Through a set of bits, unless they are too few for that to pay.
  void write_sorted(int32_t count, int64_t* out) {
    if (bits_.size() > size_t{16} * count) {
      std::sort(found_.begin(), found_.begin() + count);
      return void(std::copy_n(found_.begin(), count, out));
    }
    for (int32_t i = 0; i < count; ++i) bits_[found_[i] / 64] |= uint64_t{1} << found_[i] % 64;
    for (int64_t word = 0, *end = out + count; out < end; ++word) {
      for (uint64_t& bits = bits_[word]; bits; bits &= bits - 1) {
        *out++ = word * 64 + __builtin_ctzll(bits);
      }
    }
  }

 private:
  std::vector<int32_t> found_, latest_;
  std::vector<uint64_t> bits_;
};

// Calls visit(neighbours, worker, node). Nodes are dealt out in small runs, which evens out hubs.
template <class Visit>
void for_each_node(const Cliques& graph, Visit visit) {
  constexpr int64_t kRun = 64;
  const int64_t nodes = graph.by_node.count;
  std::vector<Neighbours> workers(graph.threads, Neighbours(nodes));
  parallel_for(graph.threads, graph.threads, 0, [&](int64_t worker, void*) {
    for (int64_t first = worker * kRun; first < nodes; first += graph.threads * kRun) {
      for (int64_t node = first; node < smaller(nodes, first + kRun); ++node) {
        visit(workers[worker], worker, node);
      }
    }
  });
}

}  // namespace

void Cliques::count(int64_t* offsets) const {
  offsets[0] = 0;
  for_each_node(*this, [&](Neighbours& neighbours, int64_t, int32_t node) {
    offsets[node + 1] = neighbours.find(*this, node, [](int32_t, int32_t) {});
  });
  std::partial_sum(offsets, offsets + by_node.count + 1, offsets);
}

void Cliques::fill(const int64_t* offsets, const float* weights, int64_t* index,
                   float* values) const {
  const int64_t nodes = by_node.count;
  int64_t* others = index + offsets[nodes];
  std::vector<float> all_sums(threads * nodes);
  for_each_node(*this, [&](Neighbours& neighbours, int64_t worker, int32_t node) {
    float* sums = all_sums.data() + worker * nodes;
    const auto add = [=](int32_t other, int32_t edge) { sums[other] += weights[edge]; };
    neighbours.write_sorted(neighbours.find(*this, node, add), others + offsets[node]);
    for (int64_t link = offsets[node]; link < offsets[node + 1]; ++link) {
      index[link] = node;
      values[link] = sums[others[link]];
      sums[others[link]] = 0;
    }
    sums[node] = 0;
  });
}

}  // namespace lfh
