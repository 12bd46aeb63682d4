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

// Two groups that collide count as one, which costs a negative and never admits a wrong one.
class FingerprintSet {
 public:
  void make_room(int64_t more);
  void prefetch(uint64_t key) const { __builtin_prefetch(&slots_[key >> shift_]); }

  // Whether the key is new. There must be room for it.
  bool insert(uint64_t key) {
    key |= 1;
    for (uint64_t slot = key >> shift_;; slot = (slot + 1) & (slots_.size() - 1)) {
      if (slots_[slot] == key) return false;
      if (slots_[slot] == 0) {
        slots_[slot] = key;
        ++count_;
        return true;
      }
    }
  }

 private:
  std::vector<uint64_t> slots_;
  int shift_ = 63;
  int64_t count_ = 0;
};

}  // namespace lfh::sampling
