#include "common/aggregate_std.h"
#include "cuda/merge.cuh"

namespace lfh::cuda {
namespace {

LFH_DEVICE float root_of(float x) { return sqrtf(x); }
LFH_DEVICE double root_of(double x) { return sqrt(x); }

template <class L>
LFH_KERNEL void std_kernel(AggregateStd args, Geometry geometry) {
  using T = typename L::T;
  using A = typename L::A;
  const Worker worker = locate(args.rows, geometry);
  if (!worker.active) return;
  const Columns<L> columns(worker, args.heads, args.width);
  const View<L> source(args.source, columns);
  const HeadOfScalars<T> weight(args.weight, worker.head, args.heads);
  Fragment<L> centre;
  centre.load({args.centres, columns}, worker.segment.row, true);
  Sums<L> first, second;
  A total = 0;
  for (int32_t j = worker.segment.begin; j < worker.segment.end; j += L::kInFlight) {
    const Batch<L> batch(args.rows, worker, j, args.weight.data);
    Fragment<L> gathered[L::kInFlight];
    A weights[L::kInFlight];
    batch.gather(gathered, source);
    weight.load(weights, batch.position, 1);
#pragma unroll
    for (int u = 0; u < L::kInFlight; ++u) {
      if (!batch.live(u)) continue;
      total += weights[u];
#pragma unroll
      for (int i = 0; i < L::kSize; ++i) {
        const A difference = gathered[u][i] - centre[i], term = weights[u] * difference;
        first.values[i] += term, second.values[i] += term * difference;
      }
    }
  }
  if (worker.is_chunk()) {
    const MomentMerges<T> merges(args);
    first.finish(worker, columns, merges.first, true, total);
    return second.finish(worker, columns, merges.second);
  }
  const A scale = reciprocal_or_zero(total);
#pragma unroll
  for (int i = 0; i < L::kSize; ++i) {
    const A shift = scale * first.values[i];
    second.values[i] = root_of(variance_of(shift, scale * second.values[i]));
    first.values[i] = shift;
  }
  store(static_cast<T*>(args.out), worker.segment.row, columns, second.values);
  if (!args.shifts) return;
  store(static_cast<A*>(args.shifts), worker.segment.row, columns, first.values);
  if (worker.leads())
    static_cast<A*>(args.row_scale)[worker.place(worker.segment.row, args.heads)] = scale;
}

// A thread for each chunk and column.
template <class T>
LFH_KERNEL void finish_hubs_kernel(AggregateStd args) {
  const int64_t place = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x,
                row_width = args.heads * args.width;
  if (place >= args.rows.num_chunks * row_width) return;
  const Segment chunk = args.rows.chunk(place / row_width);
  if (args.rows.rank(chunk)) return;
  finish_hub<T>(args, chunk, place % row_width, [](Acc<T> x) { return root_of(x); });
}

template <class L>
LFH_KERNEL void spread_gradient_kernel(AggregateStdBackward args, Merge<typename L::T> merge,
                                       Geometry geometry) {
  using A = typename L::A;
  constexpr int U = L::kInFlight;
  const Worker worker = locate(args.rows, geometry);
  const Columns<L> columns(worker, args.heads, args.width);
  const View<L> grad(args.grad, columns), out(args.out, columns),
      all_centres(args.centres, columns);
  const View<L, const A> all_shifts(args.shifts, columns);
  const HeadOfScalars<typename L::T> weight(args.weight, worker.head, args.heads);
  const HeadOfScalars<A> row_scale({args.row_scale, false}, worker.head, args.heads);
  const Strided<A> grad_weight(args.grad_weight, worker.head, args.heads);
  Fragment<L> own;
  own.load({args.source, columns}, worker.segment.row, worker.length());
  Sums<L> sums;
  for (int32_t j = worker.segment.begin; worker.warp_has_more(j); j += U) {
    const Batch<L> batch(args.rows, worker, j, true);
    Fragment<L> grads[U], deviations[U], centres[U];
    A weights[U], scales[U], shifts[U][L::kSize], dots[U] = {};
    batch.gather(grads, grad), batch.gather(deviations, out), batch.gather(centres, all_centres);
    weight.load(weights, batch.position, 1), row_scale.load(scales, batch.column, 0);
#pragma unroll
    for (int u = 0; u < U; ++u)
      load_wide(shifts[u], all_shifts, batch.column[u], batch.live(u), A{0});
#pragma unroll
    for (int u = 0; u < U; ++u) {
      if (!batch.live(u)) continue;
#pragma unroll
      for (int i = 0; i < L::kSize; ++i) {
        const A deviation = deviations[u][i], difference = (own[i] - centres[u][i]) - shifts[u][i];
        const A slope = slope_of_deviation(scales[u] * grads[u][i], deviation);
        sums.values[i] += weights[u] * slope * difference;
        dots[u] += A(0.5) * slope * (difference * difference - deviation * deviation);
      }
    }
    if (args.grad_weight) batch.add_dots(grad_weight, batch.position, dots, worker);
  }
  sums.finish(worker, columns, merge);
}

template <class T>
void compute(const AggregateStd& args, const Launch& launch) {
  const bool is_aligned =
      aligned<T>(args.width, {args.source, args.centres, args.out, args.shifts});
  with_layout<T, kMax>(is_aligned, args.width, [&](auto layout) {
    using L = decltype(layout);
    const Geometry geometry = arrange_features<L>(args.rows, args.heads, args.width, true);
    launch_blocks(launch, geometry.blocks(), std_kernel<L>, args, geometry);
  });
  const MomentMerges<T> merges(args);
  merge_hubs(merges.first, launch), merge_hubs(merges.second, launch);
  const int64_t threads = args.rows.num_chunks * args.heads * args.width;
  launch_blocks(launch, ceil_div<int64_t>(threads, kBlockThreads), finish_hubs_kernel<T>, args);
}

template <class T>
void compute(const AggregateStdBackward& args, const Launch& launch) {
  gather_gradients<T>(args, launch,
                      aligned<T>(args.width, {args.grad, args.out, args.centres, args.shifts,
                                              args.source, args.grad_source}),
                      [](auto layout) { return spread_gradient_kernel<decltype(layout)>; });
}

}  // namespace

LFH_DEFINE_RUN(AggregateStd)
LFH_DEFINE_RUN(AggregateStdBackward)

}  // namespace lfh::cuda
