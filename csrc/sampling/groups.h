// Lists of nodes in compressed rows, and sets of them by fingerprint.
#pragma once

#include <cstdint>
#include <vector>

#include "sampling/random.h"

namespace lfh::sampling {

struct Span {
  const int32_t* first;
  int64_t size;

  const int32_t* begin() const { return first; }
  const int32_t* end() const { return first + size; }
  int32_t operator[](int64_t place) const { return first[place]; }
};

// Rows that someone else owns.
struct ListsView {
  const int32_t* offsets;
  const int32_t* items;
  int64_t count;

  Span operator[](int64_t row) const {
    return {items + offsets[row], offsets[row + 1] - offsets[row]};
  }
};

struct Lists {
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> items;

  int64_t count() const { return offsets.size() - 1; }
  Span operator[](int64_t row) const {
    return {items.data() + offsets[row], offsets[row + 1] - offsets[row]};
  }
  void end_row() { offsets.push_back(items.size()); }
  void add_row(Span row) {
    items.insert(items.end(), row.begin(), row.end());
    end_row();
  }
  // For each item below `columns`, the rows that hold it, in order.
  Lists transposed(int64_t columns) const;
};

// A group's fingerprint is the sum of its members', so their order does not matter.
constexpr uint64_t fingerprint(int32_t node) { return mix((node + uint64_t{1}) * kGolden); }

// A key's high bits choose a slot, which holds its low 32. Two groups that collide count as one,
// which costs a negative and never admits a wrong one.
class FingerprintSet {
 public:
  // Mostly empty where that fits a cache, since a taken slot is a mispredicted branch.
  explicit FingerprintSet(int64_t most)
      : shift_(__builtin_clzll(most < (1 << 16) ? 3 * most + 2 : 3 * most / 2)),
        slots_(uint64_t{1} << (64 - shift_)) {}

  void prefetch(uint64_t key) const { __builtin_prefetch(&slots_[key >> shift_]); }

  // Whether the key is new.
  bool insert(uint64_t key) {
    const uint32_t tag = key | 1;
    uint64_t slot = key >> shift_;
    for (; slots_[slot]; slot = (slot + 1) & (slots_.size() - 1)) {
      if (slots_[slot] == tag) return false;
    }
    slots_[slot] = tag;
    return true;
  }

 private:
  const uint8_t shift_;
  std::vector<uint32_t> slots_;
};

}  // namespace lfh::sampling
