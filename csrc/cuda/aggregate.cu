#include "cuda/layouts.cuh"
#include "cuda/merge.cuh"
#include "cuda/reorder.cuh"

namespace lfh::cuda {
namespace {

// Which per-incidence arrays the kernel finds in the rows' order rather than the caller's.
struct Staged {
  bool weights, dots;
};

template <class L, bool Dots>
LFH_KERNEL void aggregate_kernel(Aggregate args, Merge<typename L::T> merge, Geometry geometry,
                                 Staged staged) {
  using T = typename L::T;
  using A = typename L::A;
  constexpr int U = L::kInFlight;
  const Worker worker = locate(args.rows, geometry);
  const int heads = args.heads;
  const Columns<L> columns(worker, heads, args.width);
  const View<L> source(args.source, columns);
  const HeadOfScalars<T> weight(args.weight, worker.head, heads);
  const bool positions = (args.weight.data && !staged.weights) || (Dots && !staged.dots);
  const Strided<A> all_dots(args.dots, worker.head, heads);
  Fragment<L> own;
  if constexpr (Dots) own.load({args.own, columns}, worker.segment.row, worker.length());

  Sums<L> sums;
  A total = 0;
  for (int32_t j = worker.segment.begin; Dots ? worker.warp_has_more(j) : j < worker.segment.end;
       j += U) {
    const Batch<L> batch(args.rows, worker, j, positions);
    Fragment<L> gathered[U];
    A weights[U];
    int32_t weight_ids[U], dot_ids[U];
#pragma unroll
    for (int u = 0; u < U; ++u) {
      weight_ids[u] = staged.weights && batch.live(u) ? j + u : batch.position[u];
      dot_ids[u] = staged.dots ? j + u : batch.position[u];
    }
    batch.gather(gathered, source);
    weight.load(weights, weight_ids, 1);
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const A factor = batch.live(u) ? weights[u] : 0;
      total += factor;
      sums.add(factor, gathered[u]);
    }
    if constexpr (Dots) {
      A dots[U];
#pragma unroll
      for (int u = 0; u < U; ++u) dots[u] = own.dot(gathered[u]);
      batch.add_dots(all_dots, dot_ids, dots, worker);
    }
  }
  if (args.out) sums.finish(worker, columns, merge, !Dots && args.mean, total);
}

template <class T>
void gather(const Aggregate& args, Staged staged, const Launch& launch) {
  const Merge<T> merge =
      plan_merge<T>(args.rows, args.heads, args.width, args.mean ? Merging::kMean : Merging::kSum,
                    args.workspace, args.out, args.row_scale);
  const bool is_aligned = aligned<T>(args.width, {args.source, args.own, args.out});
  if (args.own) {
    with_layout<T, kAggregateBackward>(is_aligned, args.width, [&](auto layout) {
      using L = decltype(layout);
      for_each_slice(arrange_features<L>(args.rows, args.heads, args.width, true),
                     [&](Geometry slice) {
                       launch_blocks(launch, slice.blocks(), aggregate_kernel<L, true>, args, merge,
                                     slice, staged);
                     });
    });
  } else {
    with_layout<T, kAggregate>(is_aligned, args.width, [&](auto layout) {
      using L = decltype(layout);
      const Geometry geometry = arrange_features<L>(args.rows, args.heads, args.width, true);
      launch_blocks(launch, geometry.blocks(), aggregate_kernel<L, false>, args, merge, geometry,
                    staged);
    });
  }
  if (args.out) merge_hubs(merge, launch);
}

// Scattered scalars cost more than narrow rows do, above all scattered writes. So on a large
// hypergraph, separate passes take them to and from the rows' order, and only read at random.
template <class T>
void compute(const Aggregate& given, const Launch& launch) {
  using A = Acc<T>;
  const Rows& rows = given.rows;
  const int64_t count = rows.nnz * given.heads;
  const uint32_t heads = given.heads;
  const bool scattered = rows.shuffled && rows.nnz >= staging_threshold();
  const bool stages_weights = given.out && (given.source_scale || (scattered && given.weight.data));
  const bool stages_dots = given.own && scattered;
  A* staging = static_cast<A*>(given.staging);
  Aggregate args = given;
  if (stages_weights) {
    const A* scales = static_cast<const A*>(given.source_scale);
    reorder<T>({count, heads, given.weight, rows.positions, scales, rows.columns, staging}, launch);
    args.weight = {staging, false};
  }
  if (!given.out) args.weight = {};
  if (stages_dots) args.dots = staging + count;
  gather<T>(args, {stages_weights || !rows.shuffled, stages_dots || !rows.shuffled}, launch);
  if (stages_dots) {
    A* dots = static_cast<A*>(given.dots);
    reorder<A>({count, heads, {args.dots, false}, rows.entries, nullptr, nullptr, dots}, launch);
  }
}

}  // namespace

LFH_DEFINE_RUN(Aggregate)

}  // namespace lfh::cuda
