// Hubs' chunks are joined by a tree of fixed shape, 32 at a time and in place: one launch a level.
#pragma once

#include "cuda/warp.cuh"

namespace lfh::cuda {

// The warp's share of one level: slots `slot`, `slot + stride`, ... into the first of them.
struct Join {
  int32_t row, slot, head;
  int parts;  // 0 for a warp with nothing to do
  bool last;
};

LFH_DEVICE Join locate_join(const Rows& rows, int64_t heads, int64_t stride) {
  const int64_t warp = (int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) / kWarp;
  if (warp >= rows.num_chunks * heads) return {};
  const Segment chunk = rows.chunk(warp / heads);
  const int64_t rank = rows.rank(chunk), count = rows.siblings(chunk);
  if ((rank & (stride * kWarp - 1)) || count <= stride) return {};
  return {chunk.row, chunk.slot, static_cast<int32_t>(warp % heads),
          static_cast<int>(smaller<int64_t>(kWarp, ceil_div(count - rank, stride))),
          count <= stride * kWarp};
}

template <class Args>
void launch_levels(const Launch& launch, void (*kernel)(Args, int64_t), const Args& args) {
  const Rows& rows = args.rows;
  const int64_t blocks = ceil_div<int64_t>(rows.num_chunks * args.heads, kBlockThreads / kWarp);
  for (int64_t stride = 1; stride * rows.chunk_length < rows.longest; stride *= kWarp) {
    launch_blocks(launch, blocks, kernel, args, stride);
  }
}

template <class T>
void merge_hubs(const Merge<T>& merge, const Launch& launch);

}  // namespace lfh::cuda
