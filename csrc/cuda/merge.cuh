// Hubs' chunks are joined by a tree of fixed shape, kFanIn at a time and in place: one launch for
// each level, with a group of lanes for each chunk and head.
#pragma once

#include "cuda/layouts.cuh"

namespace lfh::cuda {

constexpr int kFanIn = 32;

// A group's share of one level: its own slot and those `stride` apart, into its own.
struct Join {
  int parts = 0;  // 0 where another group takes this slot
  bool last = false;

  LFH_DEVICE Join(const Rows& rows, const Worker& worker, int level) {
    if (!worker.active) return;
    const int32_t rank = rows.rank(worker.segment), count = rows.siblings(worker.segment);
    const int64_t stride = stride_of(level);
    if ((rank & (stride * kFanIn - 1)) || count <= stride) return;
    parts = smaller(kFanIn, ((count - rank - 1) >> (5 * level)) + 1);
    last = count <= stride * kFanIn;
  }

  static_assert(kFanIn == 1 << 5);
  static LFH_INLINE int64_t stride_of(int level) { return int64_t{1} << (5 * level); }
};

template <class Args>
void launch_levels(const Launch& launch, void (*kernel)(Args, Geometry, int), const Args& args,
                   int columns_per_lane) {
  const Rows& rows = args.rows;
  const int bits = bits_for(ceil_div<int64_t>(args.width, columns_per_lane));
  const Geometry geometry = arrange(rows.num_chunks, bits, args.heads, 1, args.heads);
  for (int level = 0; Join::stride_of(level) * rows.chunk_length < rows.longest; ++level) {
    launch_blocks(launch, geometry.blocks(), kernel, args, geometry, level);
  }
}

template <class T>
void merge_hubs(const Merge<T>& merge, const Launch& launch);

// The backward pass of a maximum or a deviation: kernel_for(layout) on each slice, then the merge.
template <class T, class Args, class KernelFor>
void gather_gradients(const Args& args, const Launch& launch, bool is_aligned,
                      KernelFor kernel_for) {
  const Merge<T> merge = plan_merge<T>(args.rows, args.heads, args.width, Merging::kSum,
                                       args.workspace, args.grad_source);
  with_layout<T, kMax>(is_aligned, args.width, [&](auto layout) {
    const Geometry whole =
        arrange_features<decltype(layout)>(args.rows, args.heads, args.width, false);
    for_each_slice(whole, [&](Geometry slice) {
      launch_blocks(launch, slice.blocks(), kernel_for(layout), args, merge, slice);
    });
  });
  merge_hubs(merge, launch);
}

}  // namespace lfh::cuda
