#include "cpu/scalars.h"
#include "cpu/tiles.h"

namespace lfh::LFH_ISA {
namespace {

template <class T>
void compute(const Aggregate& args, const Launch& launch) {
  using A = Acc<T>;
  const Rows& rows = args.rows;
  const int64_t heads = args.heads, row_width = heads * args.width;
  const Tiles<T> tiles(heads, args.width);
  const Gathered<T> source = gather_from<T>(args.source, rows, row_width);
  const Merge<T> merge =
      plan_merge<T>(rows, heads, args.width, args.mean ? Merging::kMean : Merging::kSum,
                    args.workspace, args.out, args.row_scale);

  const A* scales = static_cast<const A*>(args.source_scale);
  const Work work{heads, row_width * int64_t{sizeof(T)}, 2, tiles.single()};
  for_each_block<A>(rows, launch, work, [&](const Block& block, Scratch<A> scratch) {
    const Target<T> target = target_of(block, merge);
    const A* weights =
        args.out ? in_block_order<T>(rows, block, heads, args.weight, scratch[0]) : nullptr;
    if (weights && scales) {
      A* scaled = scratch[0];
      for_entry_heads<A>(block, rows.columns, heads, [=](auto n, int64_t at, int64_t place) {
        store(scaled + at, load<n>(weights + at) * load<n>(scales + place));
      });
      weights = scaled;
    }
    if (!args.own)
      return tiles.sum(block, source, {weights, args.mean ? weights : nullptr}, target);
    A* all_dots = static_cast<A*>(args.dots);
    const Dots<T> dots{static_cast<const T*>(args.own) + block.first_row * row_width,
                       rows.shuffled ? scratch[1] : all_dots + block.begin() * heads};
    args.out ? tiles.sum_and_dot(block, source, weights, target, dots)
             : tiles.dot(block, source, dots);
    if (rows.shuffled) scatter(rows, block, heads, dots.out, all_dots);
  });
  if (args.out) merge_hubs(merge, launch);
}

}  // namespace

LFH_DEFINE_RUN(Aggregate)

}  // namespace lfh::LFH_ISA
