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
  const View<L> key(in.key, key_columns), value(in.value, value_columns);
  const HeadOfScalars<T> bias(args.bias, args.bias_heads == 1 ? 0 : worker.head, args.bias_heads);
  const Strided<A> saved(args.state.logits, worker.head, heads);
  const bool saves = args.state.logits && worker.lane == 0;
  const A scale = in.scale;
  Fragment<L> query;
  query.load({in.query, key_columns}, worker.segment.row, worker.length());

  Sums<L> sums;
  A maximum = kLowest<A>, total = 0;
  for (int32_t j = worker.segment.begin; worker.warp_has_more(j); j += U) {
    const Batch<L> batch(args.by_node, worker, j, args.bias.data || in.seed);
    Fragment<L> keys[U], values[U];
    A logits[U], biases[U];
    batch.gather(keys, key);
    if constexpr (!Shared) batch.gather(values, value);
    bias.load(biases, batch.position, 0);
#pragma unroll
    for (int u = 0; u < U; ++u) logits[u] = query.dot(keys[u]);
    sum_lanes(logits, worker.lanes);

    const A before = maximum;
#pragma unroll
    for (int u = 0; u < U; ++u) {
      logits[u] = batch.live(u) ? logits[u] * scale + biases[u] : kLowest<A>;
      maximum = larger(maximum, logits[u]);
      if (saves && batch.live(u)) saved[j + u] = logits[u];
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
