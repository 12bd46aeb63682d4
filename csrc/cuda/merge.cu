#include "cuda/merge.cuh"

namespace lfh::cuda {
namespace {

template <class T>
LFH_KERNEL void merge_kernel(Merge<T> merge, int64_t stride) {
  using A = Acc<T>;
  constexpr int kColumns = 4, kInFlight = 8;
  const Join join = locate_join(merge.rows, merge.heads, stride);
  if (join.parts == 0) return;
  const int lane = threadIdx.x % kWarp;
  const int64_t at = join.slot * merge.heads + join.head, step = stride * merge.heads;
  const int64_t row = join.row * merge.heads + join.head;

  // Lane i holds the statistics of part i.
  const bool holds = lane < join.parts;
  A factor = holds, scale = 1;
  if (merge.maxima) {
    const A mine = holds ? merge.maxima[at + lane * step] : kLowest<A>;
    const A maximum = lane_max(mine, kWarp);
    factor = exp_of(mine - softmax_shift(maximum));
    if (lane == 0) merge.maxima[at] = maximum;
    if (lane == 0 && join.last && merge.row_max) merge.row_max[row] = maximum;
  }
  if (merge.totals) {
    const A total = lane_sum(holds ? factor * merge.totals[at + lane * step] : 0, kWarp);
    scale = reciprocal_or_zero(total);
    if (lane == 0) merge.totals[at] = total;
    if (lane == 0 && join.last && merge.row_scale) merge.row_scale[row] = scale;
  }

  A* values = merge.values + at * merge.width;
  for (int64_t first = 0; first < merge.width; first += kColumns * kWarp) {
    A sums[kColumns] = {};
    for (int done = 0; done < join.parts; done += kInFlight) {
      A parts[kInFlight][kColumns];
#pragma unroll
      for (int u = 0; u < kInFlight; ++u) {
#pragma unroll
        for (int c = 0; c < kColumns; ++c) {
          const int64_t d = first + c * kWarp + lane;
          const bool live = done + u < join.parts && d < merge.width;
          parts[u][c] = live ? values[(done + u) * step * merge.width + d] : 0;
        }
      }
#pragma unroll
      for (int u = 0; u < kInFlight; ++u) {
        const A weight = __shfl_sync(kWholeWarp, factor, done + u);
#pragma unroll
        for (int c = 0; c < kColumns; ++c) sums[c] += weight * parts[u][c];
      }
    }
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
      const int64_t d = first + c * kWarp + lane;
      if (d >= merge.width) continue;
      if (join.last && merge.out) {
        merge.out[row * merge.width + d] = narrow<T>(scale * sums[c]);
      } else {
        values[d] = sums[c];
      }
    }
  }
}

}  // namespace

template <class T>
void merge_hubs(const Merge<T>& merge, const Launch& launch) {
  launch_levels(launch, merge_kernel<T>, merge);
}

template void merge_hubs(const Merge<float>&, const Launch&);
template void merge_hubs(const Merge<double>&, const Launch&);
template void merge_hubs(const Merge<BFloat16>&, const Launch&);
template void merge_hubs(const Merge<Float16>&, const Launch&);

}  // namespace lfh::cuda
