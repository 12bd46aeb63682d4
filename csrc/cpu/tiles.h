// The two loops that touch features: a weighted sum of gathered rows, and their dot products with
// the row's own features. Each keeps a tile of heads x vectors in registers.
#pragma once

#include "cpu/blocks.h"

namespace lfh::LFH_ISA {

template <class T>
struct Gathered {
  const T* source;
  const int32_t* columns;
  int32_t ahead;  // prefetch this many entries ahead; 0 where the rows are in cache already
};

// Prefetching pays only once the gathered features outgrow the L2 cache.
template <class T>
LFH_INLINE Gathered<T> gather_from(const void* source, const Rows& rows, int64_t row_width) {
  constexpr int64_t kCacheBytes = 1 << 20, kBytesInFlight = 4096;
  const int64_t row_bytes = larger<int64_t>(row_width * sizeof(T), 1);
  const int32_t ahead = larger<int64_t>(4, smaller<int64_t>(24, kBytesInFlight / row_bytes));
  // Looking past the last column reads positions, which are as many and lie right behind them.
  const bool pays = rows.num_columns * row_bytes > kCacheBytes && rows.nnz >= ahead;
  return {static_cast<const T*>(source), rows.columns, pays ? ahead : 0};
}

template <class T>
LFH_INLINE Gathered<T> cached(Gathered<T> gathered) {
  return {gathered.source, gathered.columns, 0};
}

template <class T>
struct Weights {
  const Acc<T>* values;              // the block's [entries, heads]
  const Acc<T>* divisors = nullptr;  // likewise, optional: a row is divided by their sum
  const Acc<T>* initial = nullptr;   // the block's [rows, heads, width], optional
};

// A run of equal tiles along each head.
struct Span {
  int64_t heads, width;
  int64_t first, tiles;
  int64_t last;  // where a tile's last vector starts: it is moved back to end with the head
};

template <class T>
class Tiles {
 public:
  using A = Acc<T>;
  using Sum = void (*)(Span, const Block&, Gathered<T>, Weights<T>, Target<T>);
  using Dot = void (*)(Span, const Block&, Gathered<T>, const T* own, A* dots);

  Tiles(int64_t heads, int64_t width);

  void sum(const Block& block, Gathered<T> from, Weights<T> weights, Target<T> target) const {
    for (int i = 0; i < count_; ++i) parts_[i].sum(parts_[i].span, block, from, weights, target);
  }

  // `own` is the block's [rows, heads, width]; `dots` receives [entries, heads].
  void dot(const Block& block, Gathered<T> from, const T* own, A* dots) const {
    for (int i = 0; i < count_; ++i) parts_[i].dot(parts_[i].span, block, from, own, dots);
  }

 private:
  struct Part {
    Span span;
    Sum sum;
    Dot dot;
  };
  Part parts_[2];  // full tiles, then what is left of a wide head
  int count_ = 0;
};

}  // namespace lfh::LFH_ISA
