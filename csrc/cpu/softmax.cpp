// A hub takes two passes over its chunks, with the merge of their statistics between.
#include "cpu/scalars.h"

namespace lfh::LFH_ISA {
namespace {

// Calls visit(block, scratch, merged): `merged` is -1, or in the second pass the place of the
// hub's joined statistics.
template <class T, class Visit>
void in_two_passes(const Merge<T>& merge, const Launch& launch, Visit visit) {
  using A = Acc<T>;
  const Rows& rows = merge.rows;
  for (const bool second : {false, true}) {
    const Work work{merge.heads, merge.heads * 16, 2, true, second};
    for_each_block<A>(rows, launch, work, [&](const Block& block, Scratch<A> scratch) {
      visit(block, scratch,
            second ? (block.slot - rows.rank(rows.chunk(block.slot))) * merge.heads : -1);
    });
    if (second || rows.num_chunks == 0) return;
    merge_hubs(merge, launch);
  }
}

template <class T>
void compute(const Softmax& args, const Launch& launch) {
  using A = Acc<T>;
  const int64_t heads = args.heads;
  const Merge<T> merge = plan_merge<T>(args.rows, heads, 0, Merging::kSoftmax, args.workspace);
  in_two_passes(merge, launch, [&](const Block& block, Scratch<A> scratch, int64_t merged) {
    const bool partial = block.is_chunk() && merged < 0;
    const Target<T> target = target_of(block, merge);
    A* values = scratch[0];
    A* maxima = merged >= 0 ? merge.maxima + merged : partial ? target.maxima : scratch[1];
    fetch(args.rows, block, heads, static_cast<const T*>(args.logits), values);
    if (merged < 0) row_maxima(block, heads, values, maxima);
    exponentiate(block, heads, values, maxima, values);
    for_row_heads<A>(block, heads, [&](auto n, int64_t at, int64_t begin, int64_t end) {
      Vec<A, n> total{};
      for (int64_t i = begin; i < end; i += heads) total += load<n>(values + i);
      if (partial) return store(target.totals + at, total);
      const auto scale =
          reciprocal_or_zero(merged < 0 ? total : load<n>(merge.totals + merged + at));
      for (int64_t i = begin; i < end; i += heads) store(values + i, load<n>(values + i) * scale);
    });
    if (!partial) scatter(args.rows, block, heads, values, static_cast<T*>(args.out));
  });
}

template <class T>
void compute(const Center& args, const Launch& launch) {
  using A = Acc<T>;
  const int64_t heads = args.heads;
  const A* row_scale = static_cast<const A*>(args.row_scale);
  const Merge<T> merge = plan_merge<T>(args.rows, heads, 1, Merging::kSum, args.workspace);
  in_two_passes(merge, launch, [&](const Block& block, Scratch<A> scratch, int64_t merged) {
    const bool partial = block.is_chunk() && merged < 0;
    A *weights = scratch[0], *grads = scratch[1];
    fetch<T>(args.rows, block, heads, args.weight, weights);
    fetch<T>(args.rows, block, heads, {args.grad, !row_scale}, grads);
    for_row_heads<A>(block, heads, [&](auto n, int64_t at, int64_t begin, int64_t end) {
      Vec<A, n> total{};
      for (int64_t i = begin; i < end; i += heads) {
        total += load<n>(weights + i) * load<n>(grads + i);
      }
      if (partial) return store(merge.values + block.slot * heads + at, total);
      if (merged >= 0) total = load<n>(merge.values + merged + at);
      const auto scale =
          row_scale ? load<n>(row_scale + block.first_row * heads + at) : Vec<A, n>{} + 1;
      for (int64_t i = begin; i < end; i += heads) {
        const auto centered = load<n>(grads + i) - scale * total;
        store(grads + i, centered * (row_scale ? scale : load<n>(weights + i)));
      }
    });
    if (partial) return;
    if (row_scale) return scatter(args.rows, block, heads, grads, static_cast<A*>(args.out));
    scatter(args.rows, block, heads, grads, static_cast<T*>(args.out));
  });
}

}  // namespace

LFH_DEFINE_RUN(Softmax)
LFH_DEFINE_RUN(Center)

}  // namespace lfh::LFH_ISA
