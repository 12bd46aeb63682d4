// A pass over nodes gives the gradient to the queries, and a pair for each incidence: the gradient
// to its logit, and its weight. A pass over hyperedges gathers with those.
#include "cuda/attention.cuh"
#include "cuda/merge.cuh"

namespace lfh::cuda {
namespace {

// Side by side, so that the scattered write and read each touch one sector.
template <class A>
struct alignas(2 * sizeof(A)) Pair {
  A slope, weight;
};

template <class L, bool Shared>
LFH_KERNEL void node_pass_kernel(AttentionBackward args, Merge<typename L::T> merge,
                                 Geometry geometry) {
  using A = typename L::A;
  constexpr int U = L::kInFlight;
  const AttentionInputs& in = args.in;
  const Worker worker = locate(args.by_node, geometry);
  const int heads = in.heads;
  const int32_t row = worker.segment.row;
  const Columns<L> key_columns(worker, heads, in.key_width);
  const Columns<L> value_columns(worker, heads, Shared ? in.key_width : in.value_width);
  Fragment<L> grad, out;
  grad.load(args.grad, row, value_columns, worker.length());
  out.load(args.out, row, value_columns, worker.length());
  A shift = 0, normalizer = 0;
  if (worker.length()) {
    shift = softmax_shift(static_cast<const A*>(args.state.row_max)[worker.place(row, heads)]);
    normalizer = static_cast<const A*>(args.state.row_scale)[worker.place(row, heads)];
  }
  const A center = lane_sum(grad.dot(out), worker.lanes);

  Sums<L> sums;
  for (int done = 0, length = worker.longest_in_warp(); done < length; done += U) {
    const Batch<L> batch(args.by_node, worker, done, true);
    Fragment<L> keys[U], values[U];
    batch.gather(keys, in.key, key_columns);
    if constexpr (!Shared) batch.gather(values, in.value, value_columns);
    A logits[U], slopes[U], kept[U];
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const int64_t place = worker.place(worker.segment.begin + done + u, heads);
      logits[u] = batch.live[u] ? __ldg(static_cast<const A*>(args.state.logits) + place) : 0;
      kept[u] = 1;
    }
#pragma unroll
    for (int u = 0; u < U; ++u) slopes[u] = grad.dot(Shared ? keys[u] : values[u]);
    sum_lanes(slopes, worker.lanes);
    if (in.seed) drop(kept, in, worker, batch);
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const A weight = exp_of(logits[u] - shift) * normalizer;
      const A slope = batch.live[u] ? weight * (slopes[u] * kept[u] - center) : 0;
      sums.add(slope, keys[u]);
      if (!batch.live[u] || worker.lane) continue;
      static_cast<Pair<A>*>(args.pairs)[worker.place(batch.position[u], heads)] = {
          slope, weight * kept[u]};
    }
  }
  sums.scale(in.scale);
  sums.finish(worker, key_columns, merge);
}

// Joined: the value is the key, so both sums go to one gradient.
template <class L, bool Joined>
LFH_KERNEL void edge_pass_kernel(AttentionBackward args, EdgeMerges<typename L::T> merges,
                                 Geometry geometry) {
  using A = typename L::A;
  constexpr int U = L::kInFlight;
  const AttentionInputs& in = args.in;
  const Worker worker = locate(args.by_edge, geometry);
  const int heads = in.heads;
  const Columns<L> key_columns(worker, heads, in.key_width);
  const Columns<L> value_columns(worker, heads, Joined ? in.key_width : in.value_width);
  const Pair<A>* all_pairs = static_cast<const Pair<A>*>(args.pairs);

  Sums<L> key_sums, value_sums;
  for (int done = 0; done < worker.length(); done += U) {
    const Batch<L> batch(args.by_edge, worker, done, true);
    Fragment<L> queries[U], grads[U];
    batch.gather(queries, in.query, key_columns);
    batch.gather(grads, args.grad, value_columns);
    Pair<A> pairs[U] = {};
#pragma unroll
    for (int u = 0; u < U; ++u) {
      if (batch.live[u]) pairs[u] = all_pairs[worker.place(batch.position[u], heads)];
    }
#pragma unroll
    for (int u = 0; u < U; ++u) {
      key_sums.add(pairs[u].slope * static_cast<A>(in.scale), queries[u]);
      (Joined ? key_sums : value_sums).add(pairs[u].weight, grads[u]);
    }
  }
  key_sums.finish(worker, key_columns, merges.key);
  if constexpr (!Joined) value_sums.finish(worker, value_columns, merges.value);
}

template <class T>
void compute(const AttentionBackward& args, const Launch& launch) {
  const AttentionInputs& in = args.in;
  const bool shared = value_is_key(in);
  const Merge<T> merge = plan_merge<T>(args.by_node, in.heads, in.key_width, Merging::kSum,
                                       args.workspace, args.grad_query);
  with_attention_layout<T, kNodePass>(
      in, {args.out, args.grad, args.grad_query}, [&](auto layout, int64_t width) {
        using L = decltype(layout);
        const Geometry geometry =
            arrange_features<L>(args.by_node, in.heads, width, false, 2 - shared);
        launch_blocks(launch, geometry.blocks(),
                      shared ? node_pass_kernel<L, true> : node_pass_kernel<L, false>, args, merge,
                      geometry);
      });
  merge_hubs(merge, launch);

  const EdgeMerges<T> merges = plan_edge_merges<T>(args);
  with_attention_layout<T, kEdgePass>(
      in, {args.grad, args.grad_key, args.grad_value}, [&](auto layout, int64_t width) {
        using L = decltype(layout);
        const Geometry geometry = arrange_features<L>(args.by_edge, in.heads, width, true, 2);
        launch_blocks(launch, geometry.blocks(),
                      args.grad_value ? edge_pass_kernel<L, false> : edge_pass_kernel<L, true>,
                      args, merges, geometry);
      });
  merge_hubs(merges.key, launch);
  if (args.grad_value) merge_hubs(merges.value, launch);
}

}  // namespace

LFH_DEFINE_RUN(AttentionBackward)

}  // namespace lfh::cuda
