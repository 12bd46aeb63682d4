#include "cuda/layouts.cuh"

namespace lfh::cuda {
namespace {

// Sliced: a head is wider than the warp's registers. Its slices are added here rather than in the
// output, which may have only 16 bits.
template <class L, bool Sliced>
LFH_KERNEL void scores_kernel(Scores args, Geometry geometry, int slices) {
  using T = typename L::T;
  using A = typename L::A;
  constexpr int U = L::kInFlight;
  const Worker worker = locate(args.rows, geometry);
  const int heads = args.heads;
  const Strided<T> out(args.out, worker.head, heads);
  Fragment<L> own;
  for (int32_t j = worker.segment.begin; worker.warp_has_more(j); j += U) {
    const Batch<L> batch(args.rows, worker, j, true);
    A dots[U] = {};
    for (int slice = 0; slice < (Sliced ? slices : 1); ++slice) {
      const Columns<L> columns(worker, heads, args.width, slice);
      if (Sliced || j == worker.segment.begin) {
        own.load({args.own, columns}, worker.segment.row, batch.live(0));
      }
      Fragment<L> gathered[U];
      batch.gather(gathered, {args.source, columns});
#pragma unroll
      for (int u = 0; u < U; ++u) dots[u] += own.dot(gathered[u]);
    }
    sum_lanes(dots, worker.lanes);
#pragma unroll
    for (int u = 0; u < U; ++u) {
      if (batch.live(u) && worker.lane == 0) out[batch.position[u]] = narrow<T>(dots[u]);
    }
  }
}

template <class T>
void compute(const Scores& args, const Launch& launch) {
  const bool is_aligned = aligned<T>(args.width, {args.own, args.source});
  with_layout<T, kScores>(is_aligned, args.width, [&](auto layout) {
    using L = decltype(layout);
    const Geometry all = arrange_features<L>(args.rows, args.heads, args.width, false);
    const Geometry geometry = one_slice(all);
    const int slices = all.slices.value;
    launch_blocks(launch, geometry.blocks(),
                  slices > 1 ? scores_kernel<L, true> : scores_kernel<L, false>, args, geometry,
                  slices);
  });
}

}  // namespace

LFH_DEFINE_RUN(Scores)

}  // namespace lfh::cuda
