// A hub takes two passes over its chunks, with the merge of their statistics between.
#include "cpu/columns.h"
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
    const Work work{merge.heads, merge.heads * 16, 3, true, second};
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
    const Entries entries(args.rows, block);
    if (merged < 0) row_maxima(entries, heads, values, maxima);
    exponentiate(entries, heads, values, maxima, values);
    A *totals = merged >= 0 ? merge.totals + merged
                : partial   ? target.totals
                            : scratch[2],
      *scales = scratch[2];
    if (merged < 0)
      entries.sum(heads, [=](auto n, int64_t at) { return load<n>(values + at); }, totals);
    if (partial) return;
    for_columns<A>(block.rows * heads, [=](auto columns) {
      columns.write(scales, reciprocal_or_zero(columns.read(totals)));
    });
    entries.each<A>(heads, [=](auto n, int64_t at, int64_t row_at) {
      store(values + at, load<n>(values + at) * load<n>(scales + row_at));
    });
    scatter(args.rows, block, heads, values, static_cast<T*>(args.out));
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
    const Entries entries(args.rows, block);
    A* totals = merged >= 0 ? merge.values + merged
                : partial   ? merge.values + block.slot * heads
                            : scratch[2];
    const auto term = [=](auto n, int64_t at) {
      return load<n>(weights + at) * load<n>(grads + at);
    };
    if (merged < 0) entries.sum(heads, term, totals);
    if (partial) return;
    const A* scales = row_scale ? row_scale + block.first_row * heads : nullptr;
    entries.each<A>(heads, [=](auto n, int64_t at, int64_t row_at) {
      const auto scale = scales ? load<n>(scales + row_at) : Vec<A, n>{} + 1;
      const auto centered = load<n>(grads + at) - scale * load<n>(totals + row_at);
      store(grads + at, centered * (scales ? scale : load<n>(weights + at)));
    });
    if (row_scale) return scatter(args.rows, block, heads, grads, static_cast<A*>(args.out));
    scatter(args.rows, block, heads, grads, static_cast<T*>(args.out));
  });
}

}  // namespace

LFH_DEFINE_RUN(Softmax)
LFH_DEFINE_RUN(Center)

}  // namespace lfh::LFH_ISA
