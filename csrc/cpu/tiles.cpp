#include "cpu/tiles.h"

namespace lfh::LFH_ISA {
namespace {

// Heads x Vectors registers of N lanes.
template <class T, int N, int Heads, int Vectors>
struct Tile {
  using A = Acc<T>;
  using V = Vec<A, N>;

  static constexpr int kBytes = Heads * Vectors * N * sizeof(T);

  // Calls visit(h, v, offset) for each register.
  template <class Visit>
  static LFH_INLINE void each(const Place& place, Visit visit) {
    LFH_UNROLL
    for (int h = 0; h < Heads; ++h) {
      LFH_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        visit(h, v, h * place.width + (v + 1 < Vectors ? v * N : place.last));
      }
    }
  }

  template <Loop Kind>
  static void loop(const TileJob<T>& job, Place place) {
    constexpr bool kSums = Kind != kDot, kDots = Kind == kDot || Kind == kSumAndDot;
    const int64_t heads = place.heads, stride = heads * place.width;
    const int64_t column = place.head * place.width + place.first, ahead = job.from.ahead;
    const int32_t *offsets = job.block.offsets, *columns = job.from.columns;
    const T* source = job.from.source + column;
    const Weights<T> weights = job.weights;
    const Target<T> target = job.target;
    const Dots<T> dots = job.dots;
    const bool divides = Kind == kMean || (Kind == kAnySum && weights.divisors);
    const bool partial = Kind == kAnySum && target.partial, adds = Heads == 1 && place.first;
    const auto fresh = fresh_lanes<A, N>((Vectors - 1) * N - place.last);
    const auto counted_once = [&](V vector, int v) LFH_LAMBDA {
      return v + 1 < Vectors ? vector : fresh ? vector : V{};
    };

    int64_t j = offsets[0], entry = place.head;
    for (int64_t r = 0, rows = job.block.rows, at = column; r < rows; ++r, at += stride) {
      V sums[Heads][Vectors], mine[Heads][Vectors];
      Vec<A, Heads> total{};
      each(place, [&](int h, int v, int64_t offset) LFH_LAMBDA {
        sums[h][v] =
            Kind == kAnySum && weights.initial ? load<N>(weights.initial + at + offset) : V{};
        if constexpr (kDots) mine[h][v] = load<N>(dots.own + at + offset);
      });
      for (const int64_t end = offsets[r + 1]; j < end; ++j, entry += heads) {
        if (ahead) prefetch<kBytes>(source, columns[j + ahead] * stride * sizeof(T));
        const T* row = source + columns[j] * stride;
        if (divides) total += load<Heads>(weights.divisors + entry);
        // Two chains for each head, so that a long tile does not wait on one accumulator.
        V chains[2][Heads];
        each(place, [&](int h, int v, int64_t offset) LFH_LAMBDA {
          const V gathered = load<N>(row + offset);
          if constexpr (kSums) sums[h][v] += weights.values[entry + h] * gathered;
          if constexpr (kDots) {
            const V product = counted_once(mine[h][v] * gathered, v);
            chains[v % 2][h] = v < 2 ? product : chains[v % 2][h] + product;
          }
        });
        if constexpr (kDots) {
          LFH_UNROLL
          for (int h = 0; Vectors > 1 && h < Heads; ++h) chains[0][h] += chains[1][h];
          const A before = adds ? dots.out[entry] : 0;
          store_lane_sums<A, N, Heads>(dots.out + entry, chains[0]);
          if (adds) dots.out[entry] += before;
        }
      }
      if (divides) {
        if (!partial) {
          total = reciprocal_or_zero(total);
          A scales[Heads];
          store(scales, total);
          each(place, [&](int h, int v, int64_t) LFH_LAMBDA { sums[h][v] *= scales[h]; });
        }
        if (target.totals) store(target.totals + r * heads + place.head, total);
      }
      const auto put = [&](auto* out) LFH_LAMBDA {
        each(place, [&](int h, int v, int64_t offset)
                        LFH_LAMBDA { store(out + at + offset, sums[h][v]); });
      };
      if constexpr (kSums) {
        if (N == kLanes<A> && target.streams) {
          each(place, [&](int h, int v, int64_t offset)
                          LFH_LAMBDA { stream(target.out + at + offset, sums[h][v]); });
        } else {
          partial ? put(target.partial) : put(target.out);
        }
      }
    }
  }

  template <Loop Kind>
  static constexpr auto kLoop = loop < (kIsTuned<T> || Kind > kAnySum) ? Kind : kAnySum > ;
  static constexpr int kHeads = Heads;
};

// Calls visit(Tile) for the tile of `vectors` that spans the most heads.
template <class T, int N, int Vectors, class Visit>
void with_tile(int64_t heads, int64_t vectors, Visit visit) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors)
      return with_tile<T, N, smaller(kMostVectors<T>, Vectors - 1)>(heads, vectors, visit);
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
Tiles<T>::Tiles(int64_t heads, int64_t width) : heads_(heads), width_(width) {
  with_lanes<Acc<T>>(width, [&](auto lanes) {
    // Narrower vectors serve only heads too short for the next size up.
    constexpr int N = lanes, kMost = N == kLanes<Acc<T>> ? kAccumulators : N == 1 ? 3 : 2;
    const auto add = [&](int64_t first, int64_t end, int64_t tile_width) {
      with_tile<T, N, kMost>(first ? 1 : heads, ceil_div<int64_t>(tile_width, N), [&](auto tile) {
        using Chosen = decltype(tile);
        spans_[count_++] = {first,
                            end,
                            tile_width,
                            Chosen::kHeads,
                            tile_width - N,
                            {Chosen::template kLoop<kSum>, Chosen::template kLoop<kMean>,
                             Chosen::template kLoop<kAnySum>, Chosen::template kLoop<kDot>,
                             Chosen::template kLoop<kSumAndDot>}};
      });
    };
    const int64_t rest = width % (kMost * N);
    if (rest < width) add(0, width - rest, kMost * N);
    const int64_t most = kMostVectors<T> * N, part = rest > most ? most : 0;
    if (part) add(width - rest, width - rest + part, part);
    if (rest) add(width - rest + part, width, rest - part);
  });
}

template <class T>
void Tiles<T>::run(Loop loop, const TileJob<T>& job) const {
  for (const Span* span = spans_; span < spans_ + count_; ++span) {
    for (int64_t head = 0; head < heads_; head += span->tile_heads) {
      for (int64_t first = span->first; first < span->end; first += span->tile_width) {
        span->loops[loop](job, {heads_, width_, head, first, span->last});
      }
    }
  }
}

template class Tiles<float>;
template class Tiles<double>;
template class Tiles<BFloat16>;
template class Tiles<Float16>;

}  // namespace lfh::LFH_ISA
