#include "cuda/layouts.cuh"

namespace lfh::cuda {
namespace {

template <class L>
LFH_KERNEL void scores_kernel(Scores args, Geometry geometry, int slices) {
  using T = typename L::T;
  using A = typename L::A;
  constexpr int U = L::kInFlight;
  const Worker worker = locate(args.rows, geometry);
  const int heads = args.heads;
  Fragment<L> own;
  for (int done = 0, length = worker.longest_in_warp(); done < length; done += U) {
    const Batch<L> batch(args.rows, worker, done, true);
    A dots[U] = {};
    // Slices are added here rather than in the output, which may have only 16 bits.
    for (int slice = 0; slice < slices; ++slice) {
      const Columns<L> columns(worker, heads, args.width, slice);
      if (done == 0 || slices > 1) own.load(args.own, worker.segment.row, columns, batch.live[0]);
      Fragment<L> gathered[U];
      batch.gather(gathered, args.source, columns);
#pragma unroll
      for (int u = 0; u < U; ++u) dots[u] += own.dot(gathered[u]);
    }
    sum_lanes(dots, worker.lanes);
#pragma unroll
    for (int u = 0; u < U; ++u) {
      if (!batch.live[u] || worker.lane) continue;
      static_cast<T*>(args.out)[worker.place(batch.position[u], heads)] = narrow<T>(dots[u]);
    }
  }
}

template <class T>
void compute(const Scores& args, const Launch& launch) {
  const bool is_aligned = aligned<T>(args.width, {args.own, args.source});
  with_layout<T, kScores>(is_aligned, args.width, [&](auto layout) {
    using L = decltype(layout);
    const Geometry all = arrange_features<L>(args.rows, args.heads, args.width, false);
    const Geometry geometry = arrange(all.segments, all.lane_bits, args.heads, 1, all.together);
    launch_blocks(launch, geometry.blocks(), scores_kernel<L>, args, geometry, int(all.slices));
  });
}

}  // namespace

LFH_DEFINE_RUN(Scores)

}  // namespace lfh::cuda
