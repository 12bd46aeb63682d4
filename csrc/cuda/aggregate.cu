#include "cuda/layouts.cuh"
#include "cuda/merge.cuh"

namespace lfh::cuda {
namespace {

template <class L, bool Dots>
LFH_KERNEL void aggregate_kernel(Aggregate args, Merge<typename L::T> merge, Geometry geometry) {
  using T = typename L::T;
  using A = typename L::A;
  constexpr int U = L::kInFlight;
  const Worker worker = locate(args.rows, geometry);
  const int heads = args.heads;
  const Columns<L> columns(worker, heads, args.width);
  const View<L> source(args.source, columns);
  const HeadOfScalars<T> weight(args.weight, worker.head, heads);
  const HeadOfScalars<A> source_scale({args.source_scale, false}, worker.head, heads);
  const Strided<A> all_dots(args.dots, worker.head, heads);
  Fragment<L> own;
  if constexpr (Dots) own.load({args.own, columns}, worker.segment.row, worker.length());

  Sums<L> sums;
  A total = 0;
  for (int32_t j = worker.segment.begin; Dots ? worker.warp_has_more(j) : j < worker.segment.end; j += U) {
    const Batch<L> batch(args.rows, worker, j, Dots || args.weight.data);
    Fragment<L> gathered[U];
    A weights[U], scales[U];
    batch.gather(gathered, source);
    weight.load(weights, batch.position, 1);
    source_scale.load(scales, batch.column, 1);
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const A factor = batch.live(u) ? weights[u] * scales[u] : 0;
      total += factor;
      sums.add(factor, gathered[u]);
    }
    if constexpr (Dots) {
      A dots[U];
#pragma unroll
      for (int u = 0; u < U; ++u) dots[u] = scales[u] * own.dot(gathered[u]);
      batch.add_dots(all_dots, dots, worker);
    }
  }
  if (args.out) sums.finish(worker, columns, merge, !Dots && args.mean, total);
}

template <class T>
void compute(const Aggregate& args, const Launch& launch) {
  const Merge<T> merge =
      plan_merge<T>(args.rows, args.heads, args.width, args.mean ? Merging::kMean : Merging::kSum,
                    args.workspace, args.out, args.row_scale);
  const bool is_aligned = aligned<T>(args.width, {args.source, args.own, args.out});
  if (args.own) {
    with_layout<T, kAggregateBackward>(is_aligned, args.width, [&](auto layout) {
      using L = decltype(layout);
      for_each_slice(
          arrange_features<L>(args.rows, args.heads, args.width, true), [&](Geometry slice) {
            launch_blocks(launch, slice.blocks(), aggregate_kernel<L, true>, args, merge, slice);
          });
    });
  } else {
    with_layout<T, kAggregate>(is_aligned, args.width, [&](auto layout) {
      using L = decltype(layout);
      const Geometry geometry = arrange_features<L>(args.rows, args.heads, args.width, true);
      launch_blocks(launch, geometry.blocks(), aggregate_kernel<L, false>, args, merge, geometry);
    });
  }
  if (args.out) merge_hubs(merge, launch);
}

}  // namespace

LFH_DEFINE_RUN(Aggregate)

}  // namespace lfh::cuda
