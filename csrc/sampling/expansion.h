// The clique expansion, in memory that does not grow with the square of a large group.
//
// The pairs of small groups are listed. Large groups stay whole, so a neighbour may fill several
// of a node's entries; `multiplicity` says how many, and drawing corrects for it.
#pragma once

#include <algorithm>

#include "sampling/groups.h"

namespace lfh::sampling {

class Expansion {
 public:
  static constexpr int32_t kMostNodesAsBits = 8192, kMostWords = kMostNodesAsBits / 64 + 1;

  // The smallest groups are listed, up to `pair_budget` ordered pairs.
  Expansion(const Lists& groups, int32_t num_nodes, int64_t pair_budget);

  int64_t total_entries() const { return starts_.back(); }
  int64_t entries(int32_t node) const { return starts_[node + 1] - starts_[node]; }
  int32_t component_size(int32_t node) const { return component_sizes_[node]; }

  // A node in proportion to its entries.
  int32_t weighted_node(Random& random) const {
    const int64_t place = random.below(total_entries());
    if (!large_.count()) return listed_.items[place];
    return std::upper_bound(starts_.begin(), starts_.end(), place) - starts_.begin() - 1;
  }

  // A neighbour, or the node itself as a member of one of its large groups.
  int32_t entry(int32_t node, int64_t place) const {
    const Span listed = listed_[node];
    return place < listed.size ? listed[place] : large_entry(node, place - listed.size);
  }

  int multiplicity(int32_t a, int32_t b) const {
    return large_.count() ? is_listed(a, b) + shared_large(a, b) : 1;
  }

  // Whether to keep an entry, so that every neighbour is as likely as any other.
  bool keeps(int32_t a, int32_t b, Random& random) const {
    return !large_.count() || random.below(multiplicity(a, b)) == 0;
  }

  bool adjacent(int32_t a, int32_t b) const {
    return is_listed(a, b) || (large_.count() && shared_large(a, b));
  }

  // Writes those adjacent to all `nodes`, but for `barred`, as bits, and returns how many words.
  // That is 0 where it would cost more than a look at `entries` neighbours.
  int64_t common_neighbours(Span nodes, int32_t barred, int64_t entries, uint64_t* out) const {
    if (!row_words_ || large_.count() || nodes.size < 2 || row_words_ > 2 * entries) return 0;
    const uint64_t *first = &bits_[nodes[0] * row_words_], *second = &bits_[nodes[1] * row_words_];
    const int64_t words = row_words_;
    for (int64_t word = 0; word < words; ++word) out[word] = first[word] & second[word];
    for (const int32_t node : Span{nodes.first + 2, nodes.size - 2}) {
      for (int64_t word = 0; word < words; ++word) out[word] &= bits_[node * words + word];
    }
    out[barred >> 6] &= ~(uint64_t{1} << (barred & 63));
    return words;
  }

 private:
  bool is_listed(int32_t a, int32_t b) const {
    if (row_words_) return bits_[a * row_words_ + (b >> 6)] >> (b & 63) & 1;
    const Span row = listed_[a];
    return std::binary_search(row.begin(), row.end(), b);
  }
  int32_t large_entry(int32_t node, int64_t place) const;
  int shared_large(int32_t a, int32_t b) const;
  void list_pairs(const Lists& groups, int32_t num_nodes, int64_t largest);
  void measure_components(int32_t num_nodes);

  Lists listed_, large_, large_of_node_;
  std::vector<int64_t> starts_;
  std::vector<int32_t> component_sizes_;
  // The listed pairs again, as a bit matrix, where that fits a cache.
  std::vector<uint64_t> bits_;
  int64_t row_words_ = 0;
};

}  // namespace lfh::sampling
