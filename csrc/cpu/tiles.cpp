#include "cpu/tiles.h"

namespace lfh::LFH_ISA {
namespace {

// Heads x Vectors registers of N lanes.
template <class T, int N, int Heads, int Vectors>
struct Tile {
  using A = Acc<T>;
  using V = Vec<A, N>;

  // Calls visit(h, v, offset) for each register.
  template <class Visit>
  static LFH_INLINE void each(const Span& span, Visit visit) {
    LFH_UNROLL
    for (int h = 0; h < Heads; ++h) {
      LFH_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        visit(h, v, h * span.width + (v + 1 < Vectors ? v * N : span.last));
      }
    }
  }

  // Calls visit(r, head, tile, column) for each tile of each row.
  template <class Visit>
  static LFH_INLINE void sweep(const Span& span, const Block& block, Visit visit) {
    for (int32_t r = 0; r < block.rows; ++r) {
      for (int64_t head = 0; head < span.heads; head += Heads) {
        for (int64_t tile = 0; tile < (Vectors == kAccumulators ? span.tiles : 1); ++tile) {
          visit(r, head, tile, head * span.width + span.first + tile * Vectors * N);
        }
      }
    }
  }

  static LFH_INLINE const T* row_of(const Span& span, Gathered<T> from, int64_t j, int64_t column) {
    const int64_t stride = span.heads * span.width;
    if (from.ahead) {
      // An integer, since the address may lie outside the features; a prefetch never faults.
      const uintptr_t soon = reinterpret_cast<uintptr_t>(from.source + column) +
                             from.columns[j + from.ahead] * stride * sizeof(T);
      const uintptr_t end = soon + ((Heads - 1) * span.width + span.last + N) * sizeof(T) - 1;
      LFH_UNROLL
      for (uintptr_t byte = 0; byte < Heads * Vectors * N * sizeof(T); byte += 64) {
        __builtin_prefetch(reinterpret_cast<const void*>(smaller(soon + byte, end)));
      }
      __builtin_prefetch(reinterpret_cast<const void*>(end));
    }
    return from.source + column + from.columns[j] * stride;
  }

  static void sum(Span span, const Block& block, Gathered<T> from, Weights<T> weights,
                  Target<T> target) {
    const int64_t heads = span.heads, origin = block.begin();
    const A* divisors = weights.divisors ? weights.divisors : weights.values;
    sweep(span, block, [&](int32_t r, int64_t head, int64_t, int64_t column) LFH_LAMBDA {
      const int64_t at = r * heads * span.width + column;
      V sums[Heads][Vectors];
      Vec<A, Heads> total{};
      each(span, [&](int h, int v, int64_t) LFH_LAMBDA { sums[h][v] = V{}; });
      if (weights.initial) {
        each(span, [&](int h, int v, int64_t offset)
                       LFH_LAMBDA { sums[h][v] = load<N>(weights.initial + at + offset); });
      }
      for (int64_t j = block.offsets[r], end = block.offsets[r + 1]; j < end; ++j) {
        const T* row = row_of(span, from, j, column);
        const int64_t entry = (j - origin) * heads + head;
        total += load<Heads>(divisors + entry);
        each(span, [&](int h, int v, int64_t offset) LFH_LAMBDA {
          sums[h][v] += weights.values[entry + h] * load<N>(row + offset);
        });
      }
      if (weights.divisors) {
        if (!target.partial) {
          total = reciprocal_or_zero(total);
          A scales[Heads];
          store(scales, total);
          each(span, [&](int h, int v, int64_t) LFH_LAMBDA { sums[h][v] *= scales[h]; });
        }
        if (target.totals) store(target.totals + r * heads + head, total);
      }
      const auto put = [&](auto* out) LFH_LAMBDA {
        each(span, [&](int h, int v, int64_t offset)
                       LFH_LAMBDA { store(out + at + offset, sums[h][v]); });
      };
      target.partial ? put(target.partial) : put(target.out);
    });
  }

  static void dot(Span span, const Block& block, Gathered<T> from, const T* own, A* dots) {
    const int64_t heads = span.heads, origin = block.begin();
    const auto fresh = fresh_lanes<A, N>((Vectors - 1) * N - span.last);
    const auto load_once = [&](const T* data, int v) LFH_LAMBDA {
      return v + 1 < Vectors ? load<N>(data) : fresh ? load<N>(data) : V{};
    };
    sweep(span, block, [&](int32_t r, int64_t head, int64_t tile, int64_t column) LFH_LAMBDA {
      V mine[Heads][Vectors];
      each(span, [&](int h, int v, int64_t offset) LFH_LAMBDA {
        mine[h][v] = load_once(own + r * heads * span.width + column + offset, v);
      });
      for (int64_t j = block.offsets[r], end = block.offsets[r + 1]; j < end; ++j) {
        const T* row = row_of(span, from, j, column);
        // Two chains for each head, so that a long tile does not wait on one accumulator.
        V chains[2][Heads];
        each(span, [&](int h, int v, int64_t offset) LFH_LAMBDA {
          const V product = mine[h][v] * load_once(row + offset, v);
          chains[v % 2][h] = v < 2 ? product : chains[v % 2][h] + product;
        });
        if constexpr (Vectors > 1) {
          LFH_UNROLL
          for (int h = 0; h < Heads; ++h) chains[0][h] += chains[1][h];
        }
        A* out = dots + (j - origin) * heads + head;
        const bool adds = Heads == 1 && (tile || span.first);
        const A before = adds ? *out : 0;
        store_lane_sums<A, N, Heads>(out, chains[0]);
        if (adds) *out += before;
      }
    });
  }
};

// Calls visit(Tile) for the tile of `vectors` that spans the most heads.
template <class T, int N, int Vectors, class Visit>
void with_tile(int64_t heads, int64_t vectors, Visit visit) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return with_tile<T, N, Vectors - 1>(heads, vectors, visit);
  }
  if constexpr (4 * Vectors <= kAccumulators && kLanes<Acc<T>> >= 4) {
    if (heads % 4 == 0) return visit(Tile<T, N, 4, Vectors>{});
  }
  if constexpr (2 * Vectors <= kAccumulators && Vectors <= 4) {
    if (heads % 2 == 0) return visit(Tile<T, N, 2, Vectors>{});
  }
  visit(Tile<T, N, 1, Vectors>{});
}

}  // namespace

template <class T>
Tiles<T>::Tiles(int64_t heads, int64_t width) {
  with_lanes<A>(width, [&](auto lanes) {
    // Narrower vectors serve only heads too short for the next size up.
    constexpr int N = lanes, kMost = N == kLanes<A> ? kAccumulators : N == 1 ? 3 : 2;
    const auto add = [&](int64_t first, int64_t tiles, int64_t tile_width) {
      with_tile<T, N, kMost>(first ? 1 : heads, ceil_div<int64_t>(tile_width, N), [&](auto tile) {
        parts_[count_++] = {{heads, width, first, tiles, tile_width - N}, tile.sum, tile.dot};
      });
    };
    const int64_t full = width / (kMost * N), rest = width % (kMost * N);
    if (full) add(0, full, kMost * N);
    if (rest) add(width - rest, 1, rest);
  });
}

template class Tiles<float>;
template class Tiles<double>;
template class Tiles<BFloat16>;
template class Tiles<Float16>;

}  // namespace lfh::LFH_ISA
