#include "cuda/layouts.cuh"
#include "cuda/merge.cuh"

namespace lfh::cuda {
namespace {

template <class L>
LFH_DEVICE typename L::A weight_of(Scalars weight, const Worker& worker, const Batch<L>& batch,
                                   int u, int heads) {
  if (!batch.live[u] || !weight.data) return 1;
  return weight.at<typename L::T>(worker.place(batch.position[u], heads));
}

template <class L>
LFH_KERNEL void max_kernel(AggregateMax args, Geometry geometry) {
  using T = typename L::T;
  using A = typename L::A;
  const Worker worker = locate(args.rows, geometry);
  if (!worker.active) return;
  const Columns<L> columns(worker, args.heads, args.width);
  A best[L::kSize] = {};
  int32_t winners[L::kSize];
#pragma unroll
  for (int i = 0; i < L::kSize; ++i) winners[i] = -1;
  for (int done = 0; done < worker.length(); done += L::kInFlight) {
    const Batch<L> batch(args.rows, worker, done, true);
    Fragment<L> gathered[L::kInFlight];
    batch.gather(gathered, args.source, columns);
#pragma unroll
    for (int u = 0; u < L::kInFlight; ++u) {
      const A weight = weight_of(args.weight, worker, batch, u, args.heads);
#pragma unroll
      for (int i = 0; i < L::kSize; ++i) {
        const A value = weight * gathered[u][i];
        if (batch.live[u] && (done + u == 0 || beats(value, best[i]))) {
          best[i] = value;
          winners[i] = batch.position[u];
        }
      }
    }
  }
  if (worker.is_chunk()) {
    const MaxPartials<T> partials(args);
    store(partials.values, worker.segment.slot, columns, best);
    store(partials.winners, worker.segment.slot, columns, winners);
  } else {
    store(static_cast<T*>(args.out), worker.segment.row, columns, best);
    if (args.winners)
      store(static_cast<int32_t*>(args.winners), worker.segment.row, columns, winners);
  }
}

template <class T>
LFH_KERNEL void merge_max_kernel(AggregateMax args, int64_t stride) {
  const Join join = locate_join(args.rows, args.heads, stride);
  if (join.parts == 0) return;
  const MaxPartials<T> partials(args);
  const int64_t step = stride * args.heads * args.width;
  for (int64_t d = threadIdx.x % kWarp; d < args.width; d += kWarp) {
    const int64_t first = (join.slot * args.heads + join.head) * args.width + d;
    Acc<T> best = partials.values[first];
    int64_t from = first;
#pragma unroll 8
    for (int part = 1; part < join.parts; ++part) {
      const Acc<T> value = partials.values[first + part * step];
      if (beats(value, best)) best = value, from = first + part * step;
    }
    const int32_t winner = partials.winners[from];
    if (join.last) {
      const int64_t at = (join.row * args.heads + join.head) * args.width + d;
      static_cast<T*>(args.out)[at] = narrow<T>(best);
      if (args.winners) static_cast<int32_t*>(args.winners)[at] = winner;
    } else {
      partials.values[first] = best;
      partials.winners[first] = winner;
    }
  }
}

template <class L>
LFH_KERNEL void route_gradient_kernel(AggregateMaxBackward args, Merge<typename L::T> merge,
                                      Geometry geometry) {
  using A = typename L::A;
  constexpr int U = L::kInFlight;
  const Worker worker = locate(args.rows, geometry);
  const Columns<L> columns(worker, args.heads, args.width);
  const int32_t* winners = static_cast<const int32_t*>(args.winners);
  Fragment<L> own;
  own.load(args.source, worker.segment.row, columns, args.grad_weight && worker.length());
  Sums<L> sums;
  for (int done = 0, length = worker.longest_in_warp(); done < length; done += U) {
    const Batch<L> batch(args.rows, worker, done, true);
    Fragment<L> grads[U];
    batch.gather(grads, args.grad, columns);
    A dots[U] = {};
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const A weight = weight_of(args.weight, worker, batch, u, args.heads);
#pragma unroll
      for (int i = 0; i < L::kSize; ++i) {
        const bool live = batch.live[u] && columns.has(i / L::kPack);
        const int64_t at = columns.at(batch.column[u], i / L::kPack) + i % L::kPack;
        const bool won = (live ? __ldg(winners + at) : -1) == batch.position[u];
        sums.values[i] += won ? weight * grads[u][i] : 0;
        dots[u] += won ? own[i] * grads[u][i] : 0;
      }
    }
    if (!args.grad_weight) continue;
    sum_lanes(dots, worker.lanes);
    add_over_slices(static_cast<A*>(args.grad_weight), dots, worker, batch, args.heads);
  }
  sums.finish(worker, columns, merge);
}

template <class T>
void compute(const AggregateMax& args, const Launch& launch) {
  const bool is_aligned = aligned<T>(args.width, {args.source, args.out, args.winners});
  with_layout<T, kMax>(is_aligned, args.width, [&](auto layout) {
    using L = decltype(layout);
    const Geometry geometry = arrange_features<L>(args.rows, args.heads, args.width, true);
    launch_blocks(launch, geometry.blocks(), max_kernel<L>, args, geometry);
  });
  launch_levels(launch, merge_max_kernel<T>, args);
}

template <class T>
void compute(const AggregateMaxBackward& args, const Launch& launch) {
  const Merge<T> merge = plan_merge<T>(args.rows, args.heads, args.width, Merging::kSum,
                                       args.workspace, args.grad_source);
  const bool is_aligned = aligned<T>(args.width, {args.grad, args.source, args.grad_source});
  with_layout<T, kMax>(is_aligned, args.width, [&](auto layout) {
    using L = decltype(layout);
    for_each_slice(
        arrange_features<L>(args.rows, args.heads, args.width, false), [&](Geometry slice) {
          launch_blocks(launch, slice.blocks(), route_gradient_kernel<L>, args, merge, slice);
        });
  });
  merge_hubs(merge, launch);
}

}  // namespace

LFH_DEFINE_RUN(AggregateMax)
LFH_DEFINE_RUN(AggregateMaxBackward)

}  // namespace lfh::cuda
