// One pass with an online softmax. Shared: the value is the key, which is then loaded once.
#include "cuda/attention.cuh"
#include "cuda/merge.cuh"

namespace lfh::cuda {
namespace {

template <class L, bool Shared>
LFH_KERNEL void attention_kernel(Attention args, Merge<typename L::T> merge, Geometry geometry) {
  using T = typename L::T;
  using A = typename L::A;
  constexpr int U = L::kInFlight;
  const AttentionInputs& in = args.in;
  const Worker worker = locate(args.by_node, geometry);
  const int heads = in.heads;
  const Columns<L> key_columns(worker, heads, in.key_width);
  const Columns<L> value_columns(worker, heads, Shared ? in.key_width : in.value_width);
  A* saved = static_cast<A*>(args.state.logits);
  Fragment<L> query;
  query.load(in.query, worker.segment.row, key_columns, worker.length());

  Sums<L> sums;
  A maximum = kLowest<A>, total = 0;
  for (int done = 0, length = worker.longest_in_warp(); done < length; done += U) {
    const Batch<L> batch(args.by_node, worker, done, args.bias.data || in.seed);
    Fragment<L> keys[U], values[U];
    batch.gather(keys, in.key, key_columns);
    if constexpr (!Shared) batch.gather(values, in.value, value_columns);
    A logits[U], biases[U] = {};
    if (args.bias.data) {
#pragma unroll
      for (int u = 0; u < U; ++u) {
        const int32_t position = batch.position[u];
        if (!batch.live[u]) continue;
        biases[u] =
            args.bias.at<T>(args.bias_heads == 1 ? position : worker.place(position, heads));
      }
    }
#pragma unroll
    for (int u = 0; u < U; ++u) logits[u] = query.dot(keys[u]);
    sum_lanes(logits, worker.lanes);

    const A before = maximum;
#pragma unroll
    for (int u = 0; u < U; ++u) {
      logits[u] = batch.live[u] ? logits[u] * static_cast<A>(in.scale) + biases[u] : kLowest<A>;
      maximum = larger(maximum, logits[u]);
      if (saved && batch.live[u] && worker.lane == 0) {
        saved[worker.place(worker.segment.begin + done + u, heads)] = logits[u];
      }
    }
    const A shift = softmax_shift(maximum), decay = exp_of(before - shift);
    total *= decay;
    sums.scale(decay);
    A weights[U];
#pragma unroll
    for (int u = 0; u < U; ++u) total += weights[u] = exp_of(logits[u] - shift);
    if (in.seed) drop(weights, in, worker, batch);
#pragma unroll
    for (int u = 0; u < U; ++u) sums.add(weights[u], Shared ? keys[u] : values[u]);
  }
  sums.finish(worker, value_columns, merge, true, total, maximum);
}

template <class T>
void compute(const Attention& args, const Launch& launch) {
  const AttentionInputs& in = args.in;
  const Merge<T> merge =
      plan_merge<T>(args.by_node, in.heads, in.value_width, Merging::kSoftmax, args.workspace,
                    args.out, args.state.row_scale, args.state.row_max);
  const bool shared = value_is_key(in);
  with_attention_layout<T, kAttention>(in, {args.out}, [&](auto layout, int64_t width) {
    using L = decltype(layout);
    const Geometry geometry = arrange_features<L>(args.by_node, in.heads, width, false, 2 - shared);
    launch_blocks(launch, geometry.blocks(),
                  shared ? attention_kernel<L, true> : attention_kernel<L, false>, args, merge,
                  geometry);
  });
  merge_hubs(merge, launch);
}

}  // namespace

LFH_DEFINE_RUN(Attention)

}  // namespace lfh::cuda
