// Lanes share a row's entries. A hub takes two passes over its chunks, with the merge of their
// statistics between.
#include "cuda/merge.cuh"

namespace lfh::cuda {
namespace {

// A lane keeps its first entries in registers, so a short row is read from memory once.
constexpr int kKept = 4;

// Calls visit(kept, place) for each of the lane's entries; `kept` is -1 past the first kKept.
template <class Visit>
LFH_DEVICE void for_each_entry(const Rows& rows, const Worker& worker, int heads, Visit visit) {
  int32_t j = worker.segment.begin + worker.lane;
#pragma unroll
  for (int kept = 0; kept < kKept; ++kept, j += worker.lanes) {
    if (j < worker.segment.end) visit(kept, worker.place(__ldg(rows.positions + j), heads));
  }
#pragma unroll 4
  for (; j < worker.segment.end; j += worker.lanes) {
    visit(-1, worker.place(__ldg(rows.positions + j), heads));
  }
}

LFH_DEVICE int64_t merged_place(const Rows& rows, const Worker& worker, int heads) {
  return worker.place(worker.segment.slot - rows.rank(worker.segment), heads);
}

template <class T>
LFH_KERNEL void softmax_kernel(Softmax args, Merge<T> merge, Geometry geometry, bool second) {
  using A = Acc<T>;
  const Worker worker = locate(args.rows, geometry);
  const int heads = args.heads;
  const auto logit = [&](int64_t place) {
    return widen(static_cast<const T*>(args.logits)[place]);
  };
  A logits[kKept] = {}, maximum = kLowest<A>, total = 0;
  for_each_entry(args.rows, worker, heads, [&](int kept, int64_t place) {
    if (kept >= 0) logits[kept] = logit(place);
    if (!second) maximum = larger(maximum, kept >= 0 ? logits[kept] : logit(place));
  });
  const auto weight = [&](int kept, int64_t place) {
    return exp_of((kept >= 0 ? logits[kept] : logit(place)) - softmax_shift(maximum));
  };
  if (!second) {
    maximum = lane_max(maximum, worker.lanes);
    for_each_entry(args.rows, worker, heads,
                   [&](int kept, int64_t place) { total += weight(kept, place); });
    total = lane_sum(total, worker.lanes);
    if (worker.is_chunk()) {
      if (!worker.leads()) return;
      merge.maxima[worker.place(worker.segment.slot, heads)] = maximum;
      merge.totals[worker.place(worker.segment.slot, heads)] = total;
      return;
    }
  } else if (worker.active) {
    maximum = merge.maxima[merged_place(args.rows, worker, heads)];
    total = merge.totals[merged_place(args.rows, worker, heads)];
  }
  const A scale = reciprocal_or_zero(total);
  for_each_entry(args.rows, worker, heads, [&](int kept, int64_t place) {
    static_cast<T*>(args.out)[place] = narrow<T>(weight(kept, place) * scale);
  });
}

template <class T>
LFH_KERNEL void center_kernel(Center args, Merge<T> merge, Geometry geometry, bool second) {
  using A = Acc<T>;
  const Worker worker = locate(args.rows, geometry);
  const int heads = args.heads;
  const A* row_scale = static_cast<const A*>(args.row_scale);
  const Scalars grad{args.grad, !row_scale};
  A weights[kKept] = {}, grads[kKept] = {}, total = 0;
  for_each_entry(args.rows, worker, heads, [&](int kept, int64_t place) {
    if (kept < 0 && second) return;
    const A weight = args.weight.at<T>(place), slope = grad.at<T>(place);
    if (kept >= 0) weights[kept] = weight, grads[kept] = slope;
    total += weight * slope;
  });
  total = lane_sum(total, worker.lanes);
  if (!worker.active) return;
  if (second) {
    total = merge.values[merged_place(args.rows, worker, heads)];
  } else if (worker.is_chunk()) {
    if (worker.leads()) merge.values[worker.place(worker.segment.slot, heads)] = total;
    return;
  }
  const A scale = row_scale ? row_scale[worker.place(worker.segment.row, heads)] : 1;
  for_each_entry(args.rows, worker, heads, [&](int kept, int64_t place) {
    const A centered = (kept >= 0 ? grads[kept] : grad.at<T>(place)) - scale * total;
    if (row_scale) {
      static_cast<A*>(args.out)[place] = scale * centered;
    } else {
      const A weight = kept >= 0 ? weights[kept] : args.weight.at<T>(place);
      static_cast<T*>(args.out)[place] = narrow<T>(weight * centered);
    }
  });
}

template <class Args, class T>
void in_two_passes(void (*kernel)(Args, Merge<T>, Geometry, bool), const Args& args,
                   const Merge<T>& merge, const Launch& launch) {
  const Rows& rows = args.rows;
  const int64_t segments = int64_t{rows.num_chunks} + rows.count;
  if (segments == 0) return;
  // Enough lanes for a typical row, and for the longest segment not to hold the launch up.
  const int64_t longest = smaller(rows.longest, rows.chunk_length);
  const int bits =
      bits_for(larger(ceil_div(rows.nnz / segments + 2, int64_t{kKept}), longest / 64 + 1));
  const Geometry all = arrange(segments, bits, args.heads, 1, args.heads);
  launch_blocks(launch, all.blocks(), kernel, args, merge, all, false);
  merge_hubs(merge, launch);
  const Geometry chunks =
      arrange(rows.num_chunks, bits_for(rows.chunk_length / kKept), args.heads, 1, args.heads);
  launch_blocks(launch, chunks.blocks(), kernel, args, merge, chunks, true);
}

template <class T>
void compute(const Softmax& args, const Launch& launch) {
  in_two_passes(softmax_kernel<T>, args,
                plan_merge<T>(args.rows, args.heads, 0, Merging::kSoftmax, args.workspace), launch);
}

template <class T>
void compute(const Center& args, const Launch& launch) {
  in_two_passes(center_kernel<T>, args,
                plan_merge<T>(args.rows, args.heads, 1, Merging::kSum, args.workspace), launch);
}

}  // namespace

LFH_DEFINE_RUN(Softmax)
LFH_DEFINE_RUN(Center)

}  // namespace lfh::cuda
