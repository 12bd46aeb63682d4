// The loops that touch features: a weighted sum of gathered rows, their dot products with the
// row's own features, or both at once. Each keeps a tile of heads x vectors in registers.
#pragma once

#include "cpu/blocks.h"

namespace lfh::LFH_ISA {

// The other dtypes get fewer special loops, which keeps the build short.
template <class T>
constexpr bool kIsTuned = std::is_same_v<T, float>;
// A tile has up to this many vectors, or else as many as the registers hold.
template <class T>
constexpr int kMostVectors = kIsTuned<T> ? kAccumulators : 8;

template <class T>
struct Gathered {
  const T* source;
  const int32_t* columns;
  int32_t ahead;  // prefetch this many entries ahead; 0 where the rows are in cache already
};

// Prefetching pays only once the gathered features fill much of the L2 cache. From the L3 cache
// it is best a short way ahead, and from memory a long way.
template <class T>
LFH_INLINE Gathered<T> gather_from(const void* source, const Rows& rows, int64_t row_width) {
  constexpr int64_t kL2Bytes = 512 << 10, kL3Bytes = 12 << 20;
  const int64_t row_bytes = larger<int64_t>(row_width * sizeof(T), 1);
  const int64_t bytes = rows.num_columns * row_bytes, in_flight = (bytes > kL3Bytes ? 16 : 6) << 10;
  const int32_t ahead = larger<int64_t>(4, smaller<int64_t>(48, in_flight / row_bytes));
  // Looking past the last column reads positions, which are as many and lie right behind them.
  const bool pays = bytes > kL2Bytes && rows.nnz >= ahead;
  return {static_cast<const T*>(source), rows.columns, pays ? ahead : 0};
}

// An integer, since the address may lie outside the features; a prefetch never faults.
template <int Bytes, bool Writes = false>
LFH_INLINE void prefetch(const void* data, int64_t offset) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(data) + offset;
  LFH_UNROLL
  for (int byte = 0; byte < Bytes; byte += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + byte), Writes);
  }
}

template <class T>
LFH_INLINE Gathered<T> cached(Gathered<T> gathered) {
  return {gathered.source, gathered.columns, 0};
}

template <class T>
struct Weights {
  const Acc<T>* values = nullptr;    // the block's [entries, heads]
  const Acc<T>* divisors = nullptr;  // likewise, optional: a row is divided by their sum
  const Acc<T>* initial = nullptr;   // the block's [rows, heads, width], optional
};

template <class T>
struct Dots {
  const T* own = nullptr;  // the block's [rows, heads, width]
  Acc<T>* out = nullptr;   // the block's [entries, heads]
};

template <class T>
struct TileJob {
  const Block& block;
  Gathered<T> from;
  Weights<T> weights;
  Target<T> target;
  Dots<T> dots;
};

// Where a tile lies in a row.
struct Place {
  int64_t heads, width;
  int64_t head, first;  // its first head, and its first column within a head
  int64_t last;         // where its last vector starts: that is moved back to end with the head
};

// The common kinds of work get loops of their own, with few enough variables to stay in registers.
enum Loop { kSum, kMean, kAnySum, kDot, kSumAndDot, kLoops };

template <class T>
class Tiles {
 public:
  using Function = void (*)(const TileJob<T>&, Place);

  Tiles(int64_t heads, int64_t width);

  void sum(const Block& block, Gathered<T> from, Weights<T> weights, Target<T> target) const {
    const bool plain = !weights.initial && !target.partial;
    run(!plain ? kAnySum : weights.divisors ? kMean : kSum, {block, from, weights, target, {}});
  }

  void dot(const Block& block, Gathered<T> from, Dots<T> dots) const {
    run(kDot, {block, from, {}, {}, dots});
  }

  void sum_and_dot(const Block& block, Gathered<T> from, const Acc<T>* weights, Target<T> target,
                   Dots<T> dots) const {
    if (!target.partial) return run(kSumAndDot, {block, from, {weights}, target, dots});
    sum(block, from, {weights}, target);
    dot(block, cached(from), dots);
  }

  // Whether one tile covers a row, so that a call reads each gathered row in one go.
  bool single() const {
    return count_ == 1 && spans_[0].tile_heads == heads_ && spans_[0].tile_width == width_;
  }

 private:
  void run(Loop loop, const TileJob<T>& job) const;

  // Equal tiles that cover columns [first, end) of every head.
  struct Span {
    int64_t first, end, tile_width, tile_heads, last;
    Function loops[kLoops];
  };
  int64_t heads_, width_;
  Span spans_[3];  // full tiles, then what is left of a wide head
  int count_ = 0;
};

}  // namespace lfh::LFH_ISA
