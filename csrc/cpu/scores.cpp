#include "cpu/scalars.h"
#include "cpu/tiles.h"

namespace lfh::LFH_ISA {
namespace {

template <class T>
void compute(const Scores& args, const Launch& launch) {
  using A = Acc<T>;
  const int64_t heads = args.heads, row_width = heads * args.width;
  const Tiles<T> tiles(heads, args.width);
  const Gathered<T> source = gather_from<T>(args.source, args.rows, row_width);
  const Work work{heads, row_width * int64_t{sizeof(T)}, 1, tiles.single()};
  for_each_block<A>(args.rows, launch, work, [&](const Block& block, Scratch<A> scratch) {
    const T* own = static_cast<const T*>(args.own) + block.first_row * row_width;
    tiles.dot(block, source, {own, scratch[0]});
    scatter(args.rows, block, heads, scratch[0], static_cast<T*>(args.out));
  });
}

}  // namespace

LFH_DEFINE_RUN(Scores)

}  // namespace lfh::LFH_ISA
