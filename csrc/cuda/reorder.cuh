// Takes per-incidence values [nnz, heads] from one order to another, by a gather.
#pragma once

#include "cuda/launch.cuh"

namespace lfh::cuda {

// out[i] = values[ids[i]] * scales[scale_ids[i]]; either factor may be absent.
template <class T>
struct Reorder {
  int64_t count;
  uint32_t heads;
  Scalars values;
  const int32_t* ids;
  const Acc<T>* scales;
  const int32_t* scale_ids;
  Acc<T>* out;
};

constexpr int kReorderedPerThread = 4;

template <class T>
LFH_KERNEL void reorder_kernel(Reorder<T> args) {
  const int64_t first = int64_t{blockIdx.x} * kBlockThreads * kReorderedPerThread + threadIdx.x;
  Acc<T> values[kReorderedPerThread], scales[kReorderedPerThread];
#pragma unroll
  for (int u = 0; u < kReorderedPerThread; ++u) {
    const uint64_t at = smaller(first + u * kBlockThreads, args.count - 1);
    const int64_t i = args.heads == 1 ? at : at / args.heads, head = at - i * args.heads;
    const auto place = [&](const int32_t* ids) {
      return int64_t{__ldg(ids + i)} * args.heads + head;
    };
    values[u] = args.values.data ? args.values.template at<T>(place(args.ids)) : 1;
    scales[u] = args.scales ? __ldg(args.scales + place(args.scale_ids)) : 1;
  }
#pragma unroll
  for (int u = 0; u < kReorderedPerThread; ++u) {
    const int64_t at = first + u * kBlockThreads;
    if (at < args.count) args.out[at] = values[u] * scales[u];
  }
}

template <class T>
void reorder(const Reorder<T>& args, const Launch& launch) {
  const int64_t blocks = ceil_div<int64_t>(args.count, kBlockThreads * kReorderedPerThread);
  launch_blocks(launch, blocks, reorder_kernel<T>, args);
}

}  // namespace lfh::cuda
