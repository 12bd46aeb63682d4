#include "cuda/merge.cuh"

namespace lfh::cuda {
namespace {

constexpr int kMergedColumns = 4;

template <class T, Merging Kind>
LFH_KERNEL void merge_kernel(Merge<T> merge, Geometry geometry, int level) {
  using A = Acc<T>;
  const Worker worker = locate(merge.rows, geometry);
  const Join join(merge.rows, worker, level);
  const int64_t at = worker.place(worker.segment.slot, merge.heads);
  const int64_t row = worker.place(worker.segment.row, merge.heads);
  const int64_t step = Join::stride_of(level) * merge.heads;
  const int width = merge.width;

  A maximum = kLowest<A>, total = 0;
  if constexpr (Kind == Merging::kSoftmax) {
#pragma unroll 8
    for (int part = 0; part < join.parts; ++part) {
      maximum = larger(maximum, merge.maxima[at + part * step]);
    }
  }
  // The first round also serves a merge without columns, and lanes without any.
  for (int column = worker.lane; join.parts && (column == worker.lane || column < width);
       column += kMergedColumns * worker.lanes) {
    A sums[kMergedColumns] = {};
    total = 0;
    const A* values = merge.values + at * width + column;
#pragma unroll 4
    for (int part = 0; part < join.parts; ++part, values += step * width) {
      A factor = 1;
      if constexpr (Kind == Merging::kSoftmax) {
        factor = exp_of(merge.maxima[at + part * step] - softmax_shift(maximum));
      }
      if constexpr (Kind != Merging::kSum) total += factor * merge.totals[at + part * step];
#pragma unroll
      for (int c = 0; c < kMergedColumns; ++c) {
        sums[c] += factor * (column + c * worker.lanes < width ? values[c * worker.lanes] : 0);
      }
    }
    const A scale = merge.totals ? reciprocal_or_zero(total) : 1;
#pragma unroll
    for (int c = 0; c < kMergedColumns; ++c) {
      const int d = column + c * worker.lanes;
      if (d >= width) continue;
      if (join.last && merge.out) {
        merge.out[row * width + d] = narrow<T>(scale * sums[c]);
      } else {
        merge.values[at * width + d] = sums[c];
      }
    }
  }
  // Every lane has read the statistics that are now overwritten.
  __syncwarp();
  if (!join.parts || worker.lane) return;
  if (merge.maxima) merge.maxima[at] = maximum;
  if (merge.totals) merge.totals[at] = total;
  if (join.last && merge.row_max) merge.row_max[row] = maximum;
  if (join.last && merge.row_scale) merge.row_scale[row] = reciprocal_or_zero(total);
}

}  // namespace

template <class T>
void merge_hubs(const Merge<T>& merge, const Launch& launch) {
  const auto kernel = merge.maxima   ? merge_kernel<T, Merging::kSoftmax>
                      : merge.totals ? merge_kernel<T, Merging::kMean>
                                     : merge_kernel<T, Merging::kSum>;
  launch_levels(launch, kernel, merge, kMergedColumns);
}

template void merge_hubs(const Merge<float>&, const Launch&);
template void merge_hubs(const Merge<double>&, const Launch&);
template void merge_hubs(const Merge<BFloat16>&, const Launch&);
template void merge_hubs(const Merge<Float16>&, const Launch&);

}  // namespace lfh::cuda
