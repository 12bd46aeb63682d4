#include "common/aggregate_max.h"
#include "cuda/merge.cuh"

namespace lfh::cuda {
namespace {

template <class L>
LFH_KERNEL void max_kernel(AggregateMax args, Geometry geometry) {
  using T = typename L::T;
  using A = typename L::A;
  const Worker worker = locate(args.rows, geometry);
  if (!worker.active) return;
  const Columns<L> columns(worker, args.heads, args.width);
  const A sign = args.minimum ? -1 : 1;
  A best[L::kSize] = {};
  int32_t winners[L::kSize];
#pragma unroll
  for (int i = 0; i < L::kSize; ++i) winners[i] = -1;
  const View<L> source(args.source, columns);
  const HeadOfScalars<T> weight(args.weight, worker.head, args.heads);
  for (int32_t j = worker.segment.begin; j < worker.segment.end; j += L::kInFlight) {
    const Batch<L> batch(args.rows, worker, j, true);
    Fragment<L> gathered[L::kInFlight];
    A weights[L::kInFlight];
    batch.gather(gathered, source);
    weight.load(weights, batch.position, 1);
#pragma unroll
    for (int u = 0; u < L::kInFlight; ++u) {
#pragma unroll
      for (int i = 0; i < L::kSize; ++i) {
        const A value = sign * weights[u] * gathered[u][i];
        const bool wins = batch.live(u) & ((j + u == worker.segment.begin) | beats(value, best[i]));
        best[i] = wins ? value : best[i];
        winners[i] = wins ? batch.position[u] : winners[i];
      }
    }
  }
  if (worker.is_chunk()) {
    const MaxPartials<T> partials(args);
    store(partials.values, worker.segment.slot, columns, best);
    store(partials.winners, worker.segment.slot, columns, winners);
  } else {
#pragma unroll
    for (int i = 0; i < L::kSize; ++i) best[i] *= worker.length() ? sign : 1;
    store(static_cast<T*>(args.out), worker.segment.row, columns, best);
    if (args.winners)
      store(static_cast<int32_t*>(args.winners), worker.segment.row, columns, winners);
  }
}

template <class T>
LFH_KERNEL void merge_max_kernel(AggregateMax args, Geometry geometry, int level) {
  const Worker worker = locate(args.rows, geometry);
  const Join join(args.rows, worker, level);
  if (join.parts == 0) return;
  const MaxPartials<T> partials(args);
  const int64_t step = Join::stride_of(level) * args.heads * args.width;
  for (int64_t d = worker.lane; d < args.width; d += worker.lanes) {
    const int64_t first = worker.place(worker.segment.slot, args.heads) * args.width + d;
    Acc<T> best = partials.values[first];
    int64_t from = first;
#pragma unroll 8
    for (int part = 1; part < join.parts; ++part) {
      const Acc<T> value = partials.values[first + part * step];
      const bool wins = beats(value, best);
      best = wins ? value : best;
      from = wins ? first + part * step : from;
    }
    const int32_t winner = partials.winners[from];
    if (join.last) {
      const int64_t at = worker.place(worker.segment.row, args.heads) * args.width + d;
      static_cast<T*>(args.out)[at] = narrow<T>(args.minimum ? -best : best);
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
  const View<L> grad(args.grad, columns);
  const View<L, const int32_t> all_winners(args.winners, columns);
  const HeadOfScalars<typename L::T> weight(args.weight, worker.head, args.heads);
  const Strided<A> grad_weight(args.grad_weight, worker.head, args.heads);
  Fragment<L> own;
  own.load({args.source, columns}, worker.segment.row, args.grad_weight && worker.length());
  Sums<L> sums;
  for (int32_t j = worker.segment.begin; worker.warp_has_more(j); j += U) {
    const Batch<L> batch(args.rows, worker, j, true);
    Fragment<L> grads[U];
    A weights[U], dots[U] = {};
    int32_t winners[U][L::kSize];
    batch.gather(grads, grad);
    weight.load(weights, batch.position, 1);
#pragma unroll
    for (int u = 0; u < U; ++u)
      load_wide(winners[u], all_winners, batch.column[u], batch.live(u), -1);
#pragma unroll
    for (int u = 0; u < U; ++u) {
#pragma unroll
      for (int i = 0; i < L::kSize; ++i) {
        const bool won = winners[u][i] == batch.position[u];
        sums.values[i] += won ? weights[u] * grads[u][i] : 0;
        dots[u] += won ? own[i] * grads[u][i] : 0;
      }
    }
    if (args.grad_weight) batch.add_dots(grad_weight, batch.position, dots, worker);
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
  launch_levels(launch, merge_max_kernel<T>, args, 1);
}

template <class T>
void compute(const AggregateMaxBackward& args, const Launch& launch) {
  gather_gradients<T>(
      args, launch,
      aligned<T>(args.width, {args.grad, args.winners, args.source, args.grad_source}),
      [](auto layout) { return route_gradient_kernel<decltype(layout)>; });
}

}  // namespace

LFH_DEFINE_RUN(AggregateMax)
LFH_DEFINE_RUN(AggregateMaxBackward)

}  // namespace lfh::cuda
