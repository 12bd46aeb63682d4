#include "cpu/blocks.h"

namespace lfh::LFH_ISA {
namespace {

// Calls visit(r, head, column, skipped) for each vector of each row; see fresh_lanes.
template <int N, class Visit>
LFH_INLINE void for_each_vector(const Block& block, int64_t heads, int64_t width, Visit visit) {
  for (int32_t r = 0; r < block.rows; ++r) {
    for (int64_t head = 0; head < heads; ++head) {
      for (int64_t d = 0; d < width; d += N) {
        const int64_t start = smaller(d, width - N);
        visit(r, head, head * width + start, d - start);
      }
    }
  }
}

template <class T>
LFH_INLINE Acc<T> weight_of(Scalars weight, int64_t place) {
  return weight.data ? weight.at<T>(place) : 1;
}

template <class T, int N>
void maximize(const AggregateMax& args, const Block& block) {
  using A = Acc<T>;
  const Rows rows = args.rows;
  const int64_t heads = args.heads, row_width = heads * args.width;
  const T* source = static_cast<const T*>(args.source);
  const MaxPartials<T> partials(args);
  for_each_vector<N>(
      block, heads, args.width, [&](int32_t r, int64_t head, int64_t column, int64_t) {
        const auto candidate = [&](int32_t j) LFH_LAMBDA {
          return weight_of<T>(args.weight, rows.positions[j] * heads + head) *
                 load<N>(source + rows.columns[j] * row_width + column);
        };
        const int32_t begin = block.offsets[r], end = block.offsets[r + 1];
        Vec<A, N> best = begin < end ? candidate(begin) : Vec<A, N>{};
        Integers<A, N> winner = Integers<A, N>{} + (begin < end ? rows.positions[begin] : -1);
        for (int32_t j = begin + 1; j < end; ++j) {
          const Vec<A, N> value = candidate(j);
          const auto wins = beats(value, best);
          best = wins ? value : best;
          winner = wins ? Integers<A, N>{} + rows.positions[j] : winner;
        }
        const int64_t at =
            (block.is_chunk() ? block.slot : block.first_row + r) * row_width + column;
        int32_t* winners =
            block.is_chunk() ? partials.winners : static_cast<int32_t*>(args.winners);
        if (winners) store(winners + at, convert<Vec<int32_t, N>>(winner));
        if (block.is_chunk()) return store(partials.values + at, best);
        store(static_cast<T*>(args.out) + at, best);
      });
}

template <class T>
void compute(const AggregateMax& args, const Launch& launch) {
  using A = Acc<T>;
  const Rows& rows = args.rows;
  const int64_t row_width = args.heads * args.width;
  const Work work{args.heads, row_width * int64_t{sizeof(T)}, 0};
  for_each_block<A>(rows, launch, work, [&](const Block& block, Scratch<A>) {
    with_lanes<A>(args.width, [&](auto n) { maximize<T, n>(args, block); });
  });
  const MaxPartials<T> partials(args);
  for_each_hub(rows, launch, row_width, [&](Segment first) {
    const int64_t begin = first.slot * row_width, end = begin + rows.siblings(first) * row_width;
    for (int64_t d = 0; d < row_width; ++d) {
      int64_t best = begin + d;
      for (int64_t i = best + row_width; i < end; i += row_width) {
        if (beats(partials.values[i], partials.values[best])) best = i;
      }
      const int64_t at = first.row * row_width + d;
      static_cast<T*>(args.out)[at] = narrow<T>(partials.values[best]);
      if (args.winners) static_cast<int32_t*>(args.winners)[at] = partials.winners[best];
    }
  });
}

template <class T, int N>
void route_gradient(const AggregateMaxBackward& args, const Block& block, Target<T> target) {
  using A = Acc<T>;
  using V = Vec<A, N>;
  const Rows rows = args.rows;
  const int64_t heads = args.heads, row_width = heads * args.width;
  const T* grad = static_cast<const T*>(args.grad);
  const T* own = static_cast<const T*>(args.source) + block.first_row * row_width;
  const int32_t* winners = static_cast<const int32_t*>(args.winners);
  A* grad_weight = static_cast<A*>(args.grad_weight);
  for_each_vector<N>(
      block, heads, args.width, [&](int32_t r, int64_t head, int64_t column, int64_t skipped) {
        const int64_t at = r * row_width + column;
        const V mine = load<N>(own + at);
        const auto fresh = fresh_lanes<A, N>(skipped);
        V sum{};
        for (int32_t j = block.offsets[r]; j < block.offsets[r + 1]; ++j) {
          const int64_t from = rows.columns[j] * row_width + column;
          const int64_t place = rows.positions[j] * heads + head;
          const auto won = convert<Integers<A, N>>(load<N>(winners + from)) == rows.positions[j];
          const V slope = load<N>(grad + from);
          sum += won ? weight_of<T>(args.weight, place) * slope : V{};
          if (!grad_weight) continue;
          const V products = won & fresh ? mine * slope : V{};
          A dot;
          store_lane_sums<A, N, 1>(&dot, &products);
          grad_weight[place] = column == head * args.width ? dot : grad_weight[place] + dot;
        }
        target.partial ? store(target.partial + at, sum) : store(target.out + at, sum);
      });
}

template <class T>
void compute(const AggregateMaxBackward& args, const Launch& launch) {
  using A = Acc<T>;
  const int64_t row_width = args.heads * args.width;
  const Merge<T> merge = plan_merge<T>(args.rows, args.heads, args.width, Merging::kSum,
                                       args.workspace, args.grad_source);
  const Work work{args.heads, row_width * int64_t{sizeof(T) + sizeof(int32_t)}, 0};
  for_each_block<A>(args.rows, launch, work, [&](const Block& block, Scratch<A>) {
    with_lanes<A>(args.width,
                  [&](auto n) { route_gradient<T, n>(args, block, target_of(block, merge)); });
  });
  merge_hubs(merge, launch);
}

}  // namespace

LFH_DEFINE_RUN(AggregateMax)
LFH_DEFINE_RUN(AggregateMaxBackward)

}  // namespace lfh::LFH_ISA
