// Work on a block's per-incidence values, held as [entries, heads] in a thread's scratch.
#pragma once

#include "cpu/blocks.h"

namespace lfh::LFH_ISA {

// Calls visit(Int<N>, h) for each vector of N heads.
template <class A, int N = smaller(8, kLanes<A>), class Visit>
LFH_INLINE void for_head_vectors(int64_t heads, Visit visit) {
  if constexpr (N == 1) {
    for (int64_t h = 0; h < heads; ++h) visit(Int<1>{}, h);
  } else if (heads % N == 0) {
    for (int64_t h = 0; h < heads; h += N) visit(Int<N>{}, h);
  } else {
    for_head_vectors<A, N / 2>(heads, visit);
  }
}

// Calls visit(Int<N>, at, begin, end) for each row and vector of heads. `at` indexes
// [rows, heads]; the row's values lie from `begin` to `end` in steps of `heads`.
template <class A, class Visit>
LFH_INLINE void for_row_heads(const Block& block, int64_t heads, Visit visit) {
  for_head_vectors<A>(heads, [&](auto lanes, int64_t h) LFH_LAMBDA {
    const int64_t origin = h - block.begin() * heads;
    for (int32_t r = 0; r < block.rows; ++r) {
      visit(lanes, r * heads + h, origin + block.offsets[r] * heads,
            origin + block.offsets[r + 1] * heads);
    }
  });
}

// Calls visit(Int<N>, at, place) for each entry and vector of heads. `at` indexes the block's
// [entries, heads], and `place` an array [ids, heads] at the entry's id.
template <class A, class Visit>
LFH_INLINE void for_entry_heads(const Block& block, const int32_t* ids, int64_t heads,
                                Visit visit) {
  const int32_t entries = block.entries();
  ids += block.begin();
  for_head_vectors<A>(heads, [&](auto lanes, int64_t h) LFH_LAMBDA {
    for (int32_t j = 0; j < entries; ++j) visit(lanes, j * heads + h, ids[j] * heads + h);
  });
}

// Loops over a block's entries. A loop over each short row mispredicts its end, which costs more
// than the row. So where rows are short, this lists each entry's row first, and then loops over
// entries alone.
class Entries {
 public:
  LFH_INLINE Entries(const Rows& rows, const Block& block)
      : block_(block),
        flat_(rows.nnz < int64_t{8} * rows.count && !block.is_chunk() &&
              block.entries() <= kBlockSize) {
    if (!flat_) return;
    const int32_t count = block.entries();
    __builtin_memset(rows_, 0, sizeof rows_);
    for (int32_t r = 0; r < block.rows; ++r) rows_[block.offsets[r] - block.begin()] = r;
    for (int32_t j = 0, row = 0; j < count; ++j) rows_[j] = row = larger<int32_t>(row, rows_[j]);
  }

  // Calls visit(Int<N>, at, row_at) for each entry and vector of heads. `at` indexes the block's
  // [entries, heads], and `row_at` its [rows, heads].
  template <class A, class Visit>
  LFH_INLINE void each(int64_t heads, Visit visit) const {
    if (flat_) {
      return for_head_vectors<A>(heads, [&](auto n, int64_t h) LFH_LAMBDA {
        for (int64_t j = 0, count = block_.entries(); j < count; ++j)
          visit(n, j * heads + h, rows_[j] * heads + h);
      });
    }
    for_row_heads<A>(block_, heads,
                     [&](auto n, int64_t row_at, int64_t begin, int64_t end) LFH_LAMBDA {
                       for (int64_t at = begin; at < end; at += heads) visit(n, at, row_at);
                     });
  }

  // Joins `start` and value(Int<N>, at) of each of a row's entries, in order, into out[row].
  template <class A, class Value, class Join>
  LFH_INLINE void reduce(int64_t heads, A start, Value value, Join join, A* out) const {
    if (flat_) {
      for (int64_t i = 0; i < block_.rows * heads; ++i) out[i] = start;
      return for_head_vectors<A>(heads, [&](auto n, int64_t h) LFH_LAMBDA {
        // A lone value is held in a vector too, where choosing takes no branch.
        constexpr int N = larger<int>(n, 2);
        const Vec<A, N> fresh = start - Vec<A, N>{};
        Vec<A, N> joined = fresh;
        for (int64_t j = 0, count = block_.entries(), before = -1; j < count; ++j) {
          const int64_t row = rows_[j];
          const auto goes_on = load_bits<Integers<A, N>>(kMasks[row == before]);
          const auto so_far = (bit_cast<Integers<A, N>>(joined) & goes_on) |
                              (bit_cast<Integers<A, N>>(fresh) & ~goes_on);
          joined = join(bit_cast<Vec<A, N>>(so_far), value(n, j * heads + h) - Vec<A, N>{});
          __builtin_memcpy(out + row * heads + h, &joined, n * sizeof(A));
          before = row;
        }
      });
    }
    for_row_heads<A>(block_, heads,
                     [&](auto n, int64_t row_at, int64_t begin, int64_t end) LFH_LAMBDA {
                       auto joined = Vec<A, n>{} + start;
                       for (int64_t at = begin; at < end; at += heads)
                         joined = join(joined, value(n, at));
                       store(out + row_at, joined);
                     });
  }

  template <class A, class Value>
  LFH_INLINE void sum(int64_t heads, Value value, A* out) const {
    reduce<A>(heads, 0, value, [](auto a, auto b) LFH_LAMBDA { return a + b; }, out);
  }

  LFH_INLINE int32_t count() const { return block_.entries(); }

 private:
  static constexpr int64_t kMasks[2][8] = {{}, {-1, -1, -1, -1, -1, -1, -1, -1}};

  Block block_;
  bool flat_;
  uint8_t rows_[kBlockSize + 1];
};

template <class From, class To>
void copy_converting(const From* from, int64_t count, To* to) {
  constexpr int N = kLanes<Acc<From>>;
  int64_t i = 0;
  for (; i + N <= count; i += N) store(to + i, load<N>(from + i));
  for (; i < count; ++i) store(to + i, load<1>(from + i));
}

// Scattered values then arrive while this block's features are being gathered.
template <int Writes, class T>
LFH_INLINE void prefetch_next_block(const Rows& rows, const Block& block, int64_t heads,
                                    const T* values) {
  if (rows.nnz * heads * sizeof(T) <= 1 << 20) return;
  const int32_t end = block.offsets[block.rows];
  for (int32_t j = end, last = smaller(rows.nnz, end + block.entries()); j < last; ++j) {
    __builtin_prefetch(values + rows.positions[j] * heads, Writes, 2);
  }
}

// From the caller's order into the block's.
template <class T>
void fetch(const Rows& rows, const Block& block, int64_t heads, const T* from, Acc<T>* to) {
  if (!rows.shuffled)
    return copy_converting(from + block.begin() * heads, block.entries() * heads, to);
  prefetch_next_block<0>(rows, block, heads, from);
  for_entry_heads<Acc<T>>(block, rows.positions, heads, [=](auto n, int64_t at, int64_t place) {
    store(to + at, load<n>(from + place));
  });
}

template <class T>
void fetch(const Rows& rows, const Block& block, int64_t heads, Scalars from, Acc<T>* to) {
  if (from.narrow) return fetch(rows, block, heads, static_cast<const T*>(from.data), to);
  fetch(rows, block, heads, static_cast<const Acc<T>*>(from.data), to);
}

// Optional weights in the block's order: where they lie if they can be, and otherwise in `spare`.
template <class T>
const Acc<T>* in_block_order(const Rows& rows, const Block& block, int64_t heads, Scalars from,
                             Acc<T>* spare) {
  if (!from.data) {
    for (int64_t i = 0, count = block.entries() * heads; i < count; ++i) spare[i] = 1;
  } else if (rows.shuffled || from.narrow) {
    fetch<T>(rows, block, heads, from, spare);
  } else {
    return static_cast<const Acc<T>*>(from.data) + block.begin() * heads;
  }
  return spare;
}

template <class T>
void scatter(const Rows& rows, const Block& block, int64_t heads, const Acc<T>* from, T* to) {
  if (!rows.shuffled)
    return copy_converting(from, block.entries() * heads, to + block.begin() * heads);
  prefetch_next_block<1>(rows, block, heads, to);
  for_entry_heads<Acc<T>>(block, rows.positions, heads, [=](auto n, int64_t at, int64_t place) {
    store(to + place, load<n>(from + at));
  });
}

// out = e^(logit - its row's maximum), for given maxima [rows, heads].
template <class A>
void exponentiate(const Entries& entries, int64_t heads, const A* logits, const A* maxima, A* out) {
  entries.each<A>(heads, [=](auto n, int64_t at, int64_t row_at) {
    store(out + at, load<n>(logits + at) - softmax_shift(load<n>(maxima + row_at)));
  });
  exp_in_place(out, entries.count() * heads);
}

template <class A>
void row_maxima(const Entries& entries, int64_t heads, const A* values, A* maxima) {
  entries.reduce<A>(
      heads, kLowest<A>, [=](auto n, int64_t at) { return load<n>(values + at); },
      [](auto a, auto b) { return larger(a, b); }, maxima);
}

}  // namespace lfh::LFH_ISA
