#include "sampling/expansion.h"

#include <numeric>

namespace lfh::sampling {
namespace {

int64_t largest_listed_size(const Lists& groups, int32_t num_nodes, int64_t pair_budget) {
  std::vector<int64_t> counts(num_nodes + int64_t{1});
  for (int64_t group = 0; group < groups.count(); ++group) ++counts[groups[group].size];
  for (int64_t size = 2; size <= num_nodes; ++size) {
    pair_budget -= counts[size] * size * (size - 1);
    if (pair_budget < 0) return size - 1;
  }
  return num_nodes;
}

}  // namespace

Expansion::Expansion(const Lists& groups, int32_t num_nodes, int64_t pair_budget) {
  const int64_t largest = largest_listed_size(groups, num_nodes, pair_budget);
  for (int64_t group = 0; group < groups.count(); ++group) {
    if (groups[group].size > largest) large_.add_row(groups[group]);
  }
  large_of_node_ = large_.transposed(num_nodes);
  list_pairs(groups, num_nodes, largest);
  starts_.assign(num_nodes + int64_t{1}, 0);
  for (int32_t node = 0; node < num_nodes; ++node) {
    starts_[node + 1] = starts_[node] + listed_[node].size;
    for (const int32_t group : large_of_node_[node]) starts_[node + 1] += large_[group].size;
  }
  measure_components(num_nodes);
}

void Expansion::list_pairs(const Lists& groups, int32_t num_nodes, int64_t largest) {
  if (num_nodes <= kMostNodesAsBits) {
    row_words_ = num_nodes / 64 + 1;
    bits_.resize(num_nodes * row_words_);
    for (int64_t group = 0; group < groups.count(); ++group) {
      const Span members = groups[group];
      if (members.size > largest) continue;
      for (const int32_t a : members) {
        uint64_t* row = &bits_[a * row_words_];
        for (const int32_t b : members) row[b >> 6] |= uint64_t{a != b} << (b & 63);
      }
    }
    for (int32_t node = 0; node < num_nodes; ++node) {
      for (int64_t word = 0; word < row_words_; ++word) {
        for (uint64_t rest = bits_[node * row_words_ + word]; rest; rest &= rest - 1) {
          listed_.items.push_back(word * 64 + __builtin_ctzll(rest));
        }
      }
      listed_.end_row();
    }
    return;
  }
  const Lists of_node = groups.transposed(num_nodes);
  std::vector<int32_t> met_by(num_nodes, -1);
  for (int32_t node = 0; node < num_nodes; ++node) {
    met_by[node] = node;
    for (const int32_t group : of_node[node]) {
      if (groups[group].size > largest) continue;
      for (const int32_t other : groups[group]) {
        if (met_by[other] != node) listed_.items.push_back(other);
        met_by[other] = node;
      }
    }
    listed_.end_row();
  }
  listed_ = listed_.transposed(num_nodes);  // It is symmetric, so this only sorts each row.
}

void Expansion::measure_components(int32_t num_nodes) {
  component_sizes_.assign(num_nodes, 0);
  std::vector<bool> entered(large_.count());
  std::vector<int32_t> reached;
  const auto reach = [&](Span nodes) {
    for (const int32_t node : nodes) {
      if (!component_sizes_[node]) reached.push_back(node), component_sizes_[node] = 1;
    }
  };
  for (int32_t root = 0; root < num_nodes; ++root) {
    reached.clear();
    reach({&root, 1});
    for (size_t next = 0; next < reached.size(); ++next) {
      const int32_t node = reached[next];
      reach(listed_[node]);
      for (const int32_t group : large_of_node_[node]) {
        if (!entered[group]) reach(large_[group]);
        entered[group] = true;
      }
    }
    for (const int32_t node : reached) component_sizes_[node] = reached.size();
  }
}

int32_t Expansion::large_entry(int32_t node, int64_t place) const {
  for (const int32_t group : large_of_node_[node]) {
    if (place < large_[group].size) return large_[group][place];
    place -= large_[group].size;
  }
  return node;
}

int Expansion::shared_large(int32_t a, int32_t b) const {
  Span few = large_of_node_[a], many = large_of_node_[b];
  if (few.size > many.size) std::swap(few, many);
  return std::count_if(few.begin(), few.end(), [&](int32_t group) {
    return std::binary_search(many.begin(), many.end(), group);
  });
}

}  // namespace lfh::sampling
