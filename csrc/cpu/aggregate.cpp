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
  prefer_huge_pages(args.out, rows.count * row_width * sizeof(T));
  prefer_huge_pages(args.dots, rows.nnz * heads * sizeof(A));

  const auto apply_source_scale = [&](const Block& block, A* values) {
    const A* scales = static_cast<const A*>(args.source_scale);
    if (!scales) return;
    for_entry_heads<A>(block, rows.columns, heads, [=](auto n, int64_t at, int64_t place) {
      store(values + at, load<n>(values + at) * load<n>(scales + place));
    });
  };
  const Work work{heads, row_width * int64_t{sizeof(T)}, 1};
  for_each_block<A>(rows, launch, work, [&](const Block& block, Scratch<A> scratch) {
    A* values = scratch[0];
    if (args.out) {
      if (args.weight.data) {
        fetch<T>(rows, block, heads, args.weight, values);
      } else {
        for (int64_t i = 0, count = block.entries() * heads; i < count; ++i) values[i] = 1;
      }
      apply_source_scale(block, values);
      tiles.sum(block, source, {values, args.mean ? values : nullptr}, target_of(block, merge));
    }
    if (args.own) {
      const T* own = static_cast<const T*>(args.own) + block.first_row * row_width;
      tiles.dot(block, args.out ? cached(source) : source, own, values);
      scatter(rows, block, heads, values, static_cast<A*>(args.dots));
    }
  });
  if (args.out) merge_hubs(merge, launch);
}

}  // namespace

LFH_DEFINE_RUN(Aggregate)

}  // namespace lfh::LFH_ISA
