// One attempt of each sampler. It fills a draft, or returns false to start again.
#pragma once

#include <algorithm>

#include "sampling/expansion.h"

namespace lfh::sampling {

// A group being built, in memory that the caller owns.
class Draft {
 public:
  static int64_t scratch_bytes(int64_t width) { return 8 * width + 4 * table_size(width); }

  Draft(int32_t* members, int64_t width, void* scratch)
      : members(members),
        totals(static_cast<int64_t*>(scratch)),
        table_(reinterpret_cast<int32_t*>(totals + width)),
        table_size_(table_size(width)) {
    std::fill_n(table_, table_size_, -1);
  }

  bool holds(int32_t node) const {
    if (table_size_) return table_[slot_of(node)] == node;
    bool found = false;
#pragma GCC unroll 6
    for (int32_t place = 0; place < size; ++place) found |= members[place] == node;
    return found;
  }

  void add(int32_t node) {
    if (table_size_) table_[slot_of(node)] = node;
    members[size++] = node;
  }

  int32_t* const members;
  int64_t* const totals;  // One for each member, for the sampler's own use.
  int32_t size = 0;
  int64_t steps = 0;  // Beyond one for each member. A clock that every machine reads alike.

 private:
  static int64_t table_size(int64_t width) {
    return width <= 32 ? 0 : int64_t{4} << (63 - __builtin_clzll(width));
  }

  int64_t slot_of(int32_t node) const {
    int64_t slot = mix(node) & (table_size_ - 1);
    while (table_[slot] >= 0 && table_[slot] != node) slot = (slot + 1) & (table_size_ - 1);
    return slot;
  }

  int32_t* const table_;
  const int64_t table_size_;
};

inline bool propose_uniform(Span nodes, Random& random, Draft& draft) {
  uint64_t coins = 0;
  for (int64_t place = 0; place < nodes.size; ++place, coins >>= 1) {
    if (place % 64 == 0) coins = random.bits();
    draft.members[draft.size] = nodes[place];
    draft.size += coins & 1;
  }
  return draft.size > 0;
}

// Floyd's algorithm: `size` draws, however few nodes are left over.
inline bool propose_sized(Span nodes, int32_t size, Random& random, Draft& draft) {
#pragma GCC unroll 6
  for (int32_t have = 0; have < size; ++have) {
    const int64_t last = nodes.size - size + have;
    const int32_t node = nodes[random.below(last + 1)];
    draft.add(draft.holds(node) ? nodes[last] : node);
  }
  return true;
}

// A uniform edge, then the far end of a uniform edge that leaves the set, until it is full.
inline bool propose_motif(const Expansion& graph, int32_t size, Random& random, Draft& draft) {
  constexpr int64_t kMostSteps = 1 << 24;
  const int32_t first = graph.weighted_node(random);
  // A set gets stuck exactly when its component is too small.
  if (graph.component_size(first) < size) return false;
  draft.add(first);
  draft.totals[0] = graph.entries(first);
  int64_t* totals = draft.totals;
#pragma GCC unroll 6
  for (int32_t have = 1; have < size; ++have) {
    for (;;) {
      const int64_t place = random.below(totals[have - 1]);
      int32_t from = 0;
      if (have > 32) {
        from = std::upper_bound(totals, totals + have, place) - totals;
      } else {
        for (int32_t member = 0; member < have - 1; ++member) from += totals[member] <= place;
      }
      const int32_t node = graph.entry(draft.members[from], totals[from] - 1 - place);
      if (!draft.holds(node) && graph.keeps(draft.members[from], node, random)) {
        totals[have] = totals[have - 1] + graph.entries(node);
        draft.add(node);
        break;
      }
      // The first edge is drawn afresh, or its first end would count for too much.
      if (have == 1 || ++draft.steps > kMostSteps) return false;
    }
  }
  return true;
}

// `group` with a uniform member replaced by a uniform other node adjacent to all that remain.
inline bool propose_clique(const Expansion& graph, Span group, Random& random, Draft& draft) {
  for (const int32_t node : group) draft.add(node);
  int32_t* members = draft.members;
  const int32_t last = draft.size - 1;
  std::swap(members[random.below(draft.size)], members[last]);
  // Only the neighbours of the remaining member that has fewest need a look.
  int32_t fewest = 0;
  for (int32_t place = 1; place < last; ++place) {
    fewest = graph.entries(members[place]) < graph.entries(members[fewest]) ? place : fewest;
  }
  std::swap(members[0], members[fewest]);
  const int32_t pivot = members[0];
  const int64_t entries = graph.entries(pivot);
  uint64_t bits[Expansion::kMostWords];
  const int64_t words = graph.common_neighbours({members, last}, members[last], entries, bits);
  if (words) {
    draft.steps += last * words / 4;
    if (std::all_of(bits, bits + words, [](uint64_t word) { return !word; })) return false;
  }
  const auto fits = [&](int32_t node) -> bool {
    ++draft.steps;
    if (words) return bits[node >> 6] >> (node & 63) & 1;
    if (draft.holds(node)) return false;
    for (int32_t place = 1; place < last; ++place, ++draft.steps) {
      if (!graph.adjacent(members[place], node)) return false;
    }
    return true;
  };
  // Guessing and then listing are each uniform over the nodes that fit.
  for (int64_t guess = 0; guess <= entries / 4; ++guess) {
    const int32_t node = graph.entry(pivot, random.below(entries));
    if (fits(node) && graph.keeps(pivot, node, random)) return members[last] = node, true;
  }
  double total = 0;
  int32_t chosen = -1;
  const auto consider = [&](int32_t node) {
    const double share = 1.0 / graph.multiplicity(pivot, node);
    total += share;
    if (random.unit() * total < share) chosen = node;
  };
  for (int64_t word = 0; word < words; ++word) {
    for (uint64_t rest = bits[word]; rest; rest &= rest - 1) {
      consider(word * 64 + __builtin_ctzll(rest));
    }
  }
  for (int64_t place = 0; !words && place < entries; ++place) {
    if (const int32_t node = graph.entry(pivot, place); fits(node)) consider(node);
  }
  members[last] = chosen;
  return chosen >= 0;
}

}  // namespace lfh::sampling
