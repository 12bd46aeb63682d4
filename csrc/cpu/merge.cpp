#include "cpu/blocks.h"

namespace lfh::LFH_ISA {
namespace {

template <class T>
void merge_head(const Merge<T>& merge, Segment first, int64_t head) {
  using A = Acc<T>;
  const int64_t heads = merge.heads, width = merge.width, count = merge.rows.siblings(first);
  const int64_t at = first.slot * heads + head, row = first.row * heads + head;
  A maximum = kLowest<A>, total = 0;
  if (merge.maxima) {
    for (int64_t i = 0; i < count; ++i) maximum = larger(maximum, merge.maxima[at + i * heads]);
  }
  A* sum = merge.values + at * width;
  for (int64_t i = 0; i < count; ++i) {
    const A factor =
        merge.maxima ? exp_of(merge.maxima[at + i * heads] - softmax_shift(maximum)) : 1;
    if (merge.totals) total += factor * merge.totals[at + i * heads];
    const A* part = sum + i * heads * width;
    for (int64_t d = 0; d < width; ++d) sum[d] = factor * part[d] + (i ? sum[d] : 0);
  }
  const A scale = merge.totals ? reciprocal_or_zero(total) : 1;
  if (merge.totals) merge.totals[at] = total;
  if (merge.maxima) merge.maxima[at] = maximum;
  if (merge.row_scale) merge.row_scale[row] = scale;
  if (merge.row_max) merge.row_max[row] = maximum;
  if (!merge.out) return;
  for (int64_t d = 0; d < width; ++d) merge.out[row * width + d] = narrow<T>(scale * sum[d]);
}

}  // namespace

template <class T>
void merge_hubs(const Merge<T>& merge, const Launch& launch) {
  for_each_hub(merge.rows, launch, merge.heads * merge.width, [&](Segment first) {
    for (int64_t head = 0; head < merge.heads; ++head) merge_head(merge, first, head);
  });
}

template void merge_hubs(const Merge<float>&, const Launch&);
template void merge_hubs(const Merge<double>&, const Launch&);
template void merge_hubs(const Merge<BFloat16>&, const Launch&);
template void merge_hubs(const Merge<Float16>&, const Launch&);

}  // namespace lfh::LFH_ISA
