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
  const A* source_scale = static_cast<const A*>(args.source_scale);
  Fragment<L> own;
  if constexpr (Dots) own.load(args.own, worker.segment.row, columns, worker.length());

  Sums<L> sums;
  A total = 0;
  const int length = Dots ? worker.longest_in_warp() : worker.length();
  for (int done = 0; done < length; done += U) {
    const Batch<L> batch(args.rows, worker, done, Dots || args.weight.data);
    Fragment<L> gathered[U];
    batch.gather(gathered, args.source, columns);
    A weights[U], scales[U];
#pragma unroll
    for (int u = 0; u < U; ++u) {
      weights[u] = scales[u] = batch.live[u];
      if (batch.live[u] && args.weight.data) {
        weights[u] = args.weight.at<T>(worker.place(batch.position[u], heads));
      }
      if (batch.live[u] && source_scale) {
        scales[u] = __ldg(source_scale + worker.place(batch.column[u], heads));
      }
    }
#pragma unroll
    for (int u = 0; u < U; ++u) {
      total += weights[u];
      sums.add(weights[u] * scales[u], gathered[u]);
    }
    if constexpr (Dots) {
      A dots[U];
#pragma unroll
      for (int u = 0; u < U; ++u) dots[u] = scales[u] * own.dot(gathered[u]);
      sum_lanes(dots, worker.lanes);
      add_over_slices(static_cast<A*>(args.dots), dots, worker, batch, heads);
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
