#include "common/reconstruct.h"

#include "cpu/columns.h"
#include "cpu/scalars.h"
#include "cpu/tiles.h"

namespace lfh::LFH_ISA {
namespace {

// to = from * factor, for one row. `from` must not be `to`.
template <int N, class From, class T>
LFH_INLINE void scale_row(const From* from, Acc<T> factor, int64_t width, bool streams, T* to) {
  for (int64_t d = 0; d < width; d += N) {
    const int64_t at = smaller(d, width - N);
    const auto value = load<N>(from + at) * factor;
    streams ? stream(to + at, value) : store(to + at, value);
  }
}

// Takes `count` rows of sums, from `first` on, to their lengths and directions. A good fit is a
// small difference of large sums, so nothing is rounded to T before the end.
template <class T>
void finish_rows(const Residuals& args, Acc<T>* sums, int64_t first, int64_t count) {
  using A = Acc<T>;
  const int64_t width = args.width;
  const T* target = static_cast<const T*>(args.target) + first * width;
  T* kept = static_cast<T*>(args.directions);
  const bool streams = kept && worth_streaming(kept, args.rows.count, 1, width);
  A lengths[kBlockSize];
  with_lanes<A>(width, [&](auto lanes) {
    constexpr int N = lanes;
    const int64_t last = width - N;
    const auto fresh = fresh_lanes<A, N>((N - width % N) % N);
    for (int64_t r = 0, at = 0; r < count; ++r, at += width) {
      const auto residual = [&](int64_t d) LFH_LAMBDA {
        // The processor's own prefetcher loses the target while rows are gathered.
        __builtin_prefetch(
            reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(target + at + d) +
                                          count * width * sizeof(T)),
            0, 2);
        return load<N>(target + at + d) - load<N>(sums + at + d);
      };
      // The last vector may overlap the one before it, so it is read first.
      const auto rest = residual(last);
      Vec<A, N> squares{};
      for (int64_t d = 0; d < last; d += N) {
        const auto value = residual(d);
        store(sums + at + d, value);
        squares += value * value;
      }
      store(sums + at + last, rest);
      squares += fresh ? rest * rest : Vec<A, N>{};
      A total;
      store_lane_sums<A, N, 1>(&total, &squares);
      lengths[r] = sizeof(A) == 4 ? __builtin_sqrtf(total) : __builtin_sqrt(total);
    }
    for (int64_t r = 0; kept && r < count; ++r) {
      scale_row<N>(sums + r * width, reciprocal_or_zero(lengths[r]), width, streams,
                   kept + (first + r) * width);
    }
  });
  copy_converting(lengths, count, static_cast<T*>(args.lengths) + first);
}

template <class T>
void compute(const Residuals& args, const Launch& launch) {
  using A = Acc<T>;
  const Rows& rows = args.rows;
  const int64_t width = args.width;
  const Tiles<T> tiles(1, width);
  const Gathered<T> source = gather_from<T>(args.source, rows, width);
  const Merge<T> merge = plan_merge<T>(rows, 1, width, Merging::kSum, args.workspace);
  Work work{1, width * int64_t{sizeof(A)}, 1};
  work.row_values = width;
  for_each_block<A>(rows, launch, work, [&](const Block& block, Scratch<A> scratch) {
    const A* weights = in_block_order<T>(rows, block, 1, args.weight, scratch[0]);
    if (block.is_chunk()) return tiles.sum(block, source, {weights}, target_of(block, merge));
    if constexpr (std::is_same_v<T, A>) {
      tiles.sum(block, source, {weights}, {scratch[1], nullptr, nullptr, nullptr});
    } else {
      tiles.sum(block, source, {weights}, {nullptr, scratch[1], nullptr, nullptr});
    }
    finish_rows<T>(args, scratch[1], block.first_row, block.rows);
  });
  merge_hubs(merge, launch);
  for_each_hub(rows, launch, width, [&](Segment first) {
    finish_rows<T>(args, merge.values + first.slot * width, first.row, 1);
    finish_streaming();
  });
}

constexpr int64_t kValuesPerTask = 1 << 15;

template <class T>
void compute(const NormGradient& args, const Launch& launch) {
  using A = Acc<T>;
  const int64_t width = args.width, step = ceil_div(kValuesPerTask, width);
  const T *directions = static_cast<const T*>(args.directions),
          *grad = static_cast<const T*>(args.grad), *lengths = static_cast<const T*>(args.lengths);
  T* out = static_cast<T*>(args.out);
  const bool streams = worth_streaming(out, args.count, 1, width);
  parallel_for(ceil_div(args.count, step), launch.queue, 0, [&](int64_t task, void*) {
    with_lanes<A>(width, [&](auto n) {
      for (int64_t r = task * step, end = smaller(args.count, r + step); r < end; ++r) {
        const A factor = widen(lengths[r]) == 0 ? 0 : widen(grad[r]);
        scale_row<n>(directions + r * width, factor, width, streams, out + r * width);
      }
    });
    finish_streaming();
  });
}

template <class T>
void compute(const Negate& args, const Launch& launch) {
  parallel_for(ceil_div(args.count, kValuesPerTask), launch.queue, 0, [&](int64_t task, void*) {
    const int64_t first = task * kValuesPerTask;
    for_columns<Acc<T>>(smaller(kValuesPerTask, args.count - first), [&](auto columns) {
      const auto values = columns.read(static_cast<const T*>(args.source) + first);
      columns.write(static_cast<T*>(args.out) + first, -values);
    });
  });
}

}  // namespace

LFH_DEFINE_RUN(Residuals)
LFH_DEFINE_RUN(NormGradient)
LFH_DEFINE_RUN(Negate)

}  // namespace lfh::LFH_ISA
