// What the forward and backward passes of attention share.
#pragma once

#include "cuda/layouts.cuh"

namespace lfh::cuda {

inline bool value_is_key(const AttentionInputs& in) {
  return in.value == in.key && in.value_width == in.key_width;
}

// Calls visit(layout, width): one layout serves keys and values, sized for the wider.
template <class T, Family F, class Visit>
void with_attention_layout(const AttentionInputs& in, std::initializer_list<const void*> others,
                           Visit visit) {
  const int64_t width = larger(in.key_width, in.value_width);
  if (width > kWidestFusedHead) throw std::length_error("head too wide for fused attention");
  const bool is_aligned =
      aligned<T>(in.key_width, {in.query, in.key, in.value}) && aligned<T>(in.value_width, others);
  with_layout<T, F>(is_aligned, width, [&](auto layout) { visit(layout, width); });
}

template <class L>
LFH_DEVICE void drop(typename L::A (&weights)[L::kInFlight], const AttentionInputs& in,
                     const Worker& worker, const Batch<L>& batch) {
  const int64_t seed = *static_cast<const int64_t*>(in.seed);
#pragma unroll
  for (int u = 0; u < L::kInFlight; ++u) {
    const int64_t place = worker.place(batch.position[u], in.heads);
    weights[u] *= dropout_factor<typename L::A>(seed, place, in.dropout);
  }
}

}  // namespace lfh::cuda
