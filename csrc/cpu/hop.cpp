#include "common/hop.h"

#include "cpu/tiles.h"

namespace lfh::LFH_ISA {
namespace {

// Rows are often two or three entries long, so the common cases have no flags to test in each.
enum Kind { kPlain, kAverage, kRowScaled, kScaled, kAny, kAnyScaled };
// Nor do they test how rows are fetched. A branch that never changes still fills the history from
// which the processor predicts the rows' ends.
enum Access { kCached, kPrefetched, kScheduled, kStreamed, kAnyAccess };

struct Job {
  const Hop& args;
  const Block& block;
  const int32_t* scale_ids;  // for each entry, its place in `source_scale`
  int64_t ahead;
};

// Sums columns [first, first + last + N) of a block's rows in Vectors registers of N lanes.
template <class T, int N, int Vectors, Kind K, Access Way>
void sum_rows(const Job& job, const Target<T>& into, int64_t first, int64_t last) {
  using A = Acc<T>;
  constexpr int kBytes = Vectors * N * sizeof(T);
  constexpr int kRowsAhead = smaller(larger(6144 / kBytes, 4), kSpareIds);
  const auto each = [&](auto visit) LFH_LAMBDA {
    LFH_UNROLL
    for (int v = 0; v < Vectors; ++v) visit(v, v + 1 < Vectors ? v * N : Vectors == 1 ? 0 : last);
  };
  // Copies, which the stores below cannot be taken to change.
  const Hop args = job.args;
  const Block block = job.block;
  const int32_t* scale_ids = job.scale_ids;
  const int64_t ahead = job.ahead;
  if (Way != kAnyAccess && (Way == kScheduled) != (block.ids != nullptr)) __builtin_unreachable();
  const bool prefetches = Way == kAnyAccess ? ahead : Way != kCached;
  const bool streams = Way == kAnyAccess ? N == kLanes<A> && into.streams : Way == kStreamed;
  const Target<T> target = into;
  const int64_t width = args.width, shift = Vectors == 1 ? first + last : first;
  const int32_t *offsets = block.offsets, *columns = args.rows.columns;
  const T* source = static_cast<const T*>(args.source) + shift;
  const A* scales = static_cast<const A*>(args.source_scale);
  const bool leads =
      K >= kAny && (!block.is_chunk() || block.begin() == args.rows.offsets[block.first_row]);
  const T* add =
      leads && args.add ? static_cast<const T*>(args.add) + block.first_row * width : nullptr;
  const T* bias = leads && args.bias ? static_cast<const T*>(args.bias) + shift : nullptr;
  const A add_scale = args.add_scale;

  int64_t j = offsets[0];
  for (int64_t r = 0; r < block.rows; ++r) {
    const int64_t at = shift + block.place(r) * width;
    // A schedule scatters the results, which the processor's prefetcher cannot foresee.
    if (block.ids && !streams) {
      prefetch<kBytes, true>(target.out + shift, block.ids[r + kRowsAhead] * width * sizeof(T));
    }
    Vec<A, N> sums[Vectors];
    each([&](int v, int64_t) LFH_LAMBDA { sums[v] = Vec<A, N>{}; });
    const int64_t end = offsets[r + 1], length = end - j;
    for (; j < end; ++j) {
      if (prefetches) prefetch<kBytes>(source, columns[j + ahead] * width * sizeof(T));
      const T* row = source + columns[j] * width;
      const A scale = K == kScaled || K == kAnyScaled ? scales[scale_ids[j]] : 1;
      each([&](int v, int64_t offset) LFH_LAMBDA { sums[v] += scale * load<N>(row + offset); });
    }
    if constexpr (K == kRowScaled) {
      const A factor = static_cast<const A*>(args.row_scale)[block.first_row + block.place(r)];
      each([&](int v, int64_t) LFH_LAMBDA { sums[v] *= factor; });
    } else if constexpr (K == kAverage || K >= kAny) {
      const bool average = K == kAverage || (args.mean && !block.is_chunk());
      const A factor = average ? 1 / static_cast<A>(larger<int64_t>(length, 1))
                               : args.factor<A>(block.first_row + block.place(r));
      each([&](int v, int64_t) LFH_LAMBDA { sums[v] *= factor; });
    }
    if (add)
      each([&](int v, int64_t offset)
               LFH_LAMBDA { sums[v] += add_scale * load<N>(add + at + offset); });
    if (bias) each([&](int v, int64_t offset) LFH_LAMBDA { sums[v] += load<N>(bias + offset); });
    if (K >= kAny && target.partial) {
      each([&](int v, int64_t offset) LFH_LAMBDA { store(target.partial + at + offset, sums[v]); });
    } else if (streams) {
      each([&](int v, int64_t offset) LFH_LAMBDA { stream(target.out + at + offset, sums[v]); });
    } else {
      each([&](int v, int64_t offset) LFH_LAMBDA { store(target.out + at + offset, sums[v]); });
    }
  }
}

template <class T, int N, int Vectors, Kind K>
auto loop_of(Access way) {
  if constexpr (N == kLanes<T> && (Vectors <= 4 || Vectors == 8)) {
    if (way == kCached) return sum_rows<T, N, Vectors, K, kCached>;
    if (way == kPrefetched) return sum_rows<T, N, Vectors, K, kPrefetched>;
    if (way == kStreamed) return sum_rows<T, N, Vectors, K, kStreamed>;
    if (way == kScheduled) return sum_rows<T, N, Vectors, K, kScheduled>;
  }
  return sum_rows<T, N, Vectors, K, kAnyAccess>;
}

template <class T, int N, int Vectors>
auto loop_for(int64_t vectors, Kind kind, Access way) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors)
      return loop_for<T, N, smaller(kMostVectors<T>, Vectors - 1)>(vectors, kind, way);
  }
  if constexpr (kIsTuned<T>) {
    if (kind == kPlain) return loop_of<T, N, Vectors, kPlain>(way);
    if (kind == kAverage) return loop_of<T, N, Vectors, kAverage>(way);
    if constexpr (Vectors <= 4) {
      if (kind == kRowScaled) return loop_of<T, N, Vectors, kRowScaled>(way);
    }
    if (kind == kScaled) return loop_of<T, N, Vectors, kScaled>(way);
  }
  return kind == kScaled || kind == kAnyScaled ? sum_rows<T, N, Vectors, kAnyScaled, kAnyAccess>
                                               : sum_rows<T, N, Vectors, kAny, kAnyAccess>;
}

Access access_of(const Block& block, bool streams, bool prefetches) {
  if (streams) return block.ids || !prefetches ? kAnyAccess : kStreamed;
  return block.ids ? kScheduled : prefetches ? kPrefetched : kCached;
}

Kind kind_of(const Hop& args, const Block& block) {
  if (args.add || args.bias || block.is_chunk()) return args.source_scale ? kAnyScaled : kAny;
  if (args.source_scale) return args.mean || args.row_scale ? kAnyScaled : kScaled;
  return args.mean ? kAverage : args.row_scale ? kRowScaled : kPlain;
}

template <class T>
void hop(const Hop& args, const int32_t* scale_ids, const Launch& launch) {
  using A = Acc<T>;
  const int64_t width = args.width;
  // Narrow rows wait on the L2 cache after each mispredicted end, of which long lists have many.
  const bool stalls = width * sizeof(T) <= 128 && args.rows.nnz > 1 << 17;
  const int64_t ahead = stalls ? 48 : gather_from<T>(args.source, args.rows, width).ahead;
  const Merge<T> merge =
      plan_merge<T>(args.rows, 1, width, Merging::kSum, args.workspace, args.out);
  with_lanes<A>(width, [&](auto lanes) {
    constexpr int N = lanes, kMost = N == kLanes<A> ? kAccumulators : N == 1 ? 3 : 2;
    const auto span_at = [&](int64_t first) {
      const int64_t rest = width - first;
      return smaller<int64_t>(rest, (rest > (kMost - 1) * N ? kMost : kMostVectors<T>)*N);
    };
    const Work work{1, width * int64_t{sizeof(T)}, 0, span_at(0) == width};
    for_each_block<A>(args.rows, launch, work, [&](const Block& block, Scratch<A>) {
      const Target<T> target = target_of(block, merge);
      const Access way = access_of(block, target.streams, ahead);
      for (int64_t first = 0, span; first < width; first += span) {
        span = span_at(first);
        const auto loop =
            loop_for<T, N, kMost>(ceil_div<int64_t>(span, N), kind_of(args, block), way);
        loop({args, block, scale_ids, ahead}, target, first, span - N);
      }
    });
  });
  merge_hubs(merge, launch);
}

template <class T>
void compute(const Hop& args, const Launch& launch) {
  hop<T>(args, args.rows.columns, launch);
}

template <class T>
void compute(const WeightedHop& args, const Launch& launch) {
  hop<T>(args, args.rows.positions, launch);
}

}  // namespace

LFH_DEFINE_RUN(Hop)
LFH_DEFINE_RUN(WeightedHop)

}  // namespace lfh::LFH_ISA
