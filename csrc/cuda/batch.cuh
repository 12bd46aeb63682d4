// The entries that a lane has in flight: all their loads are issued before the first is used.
#pragma once

#include "cuda/fragment.cuh"

namespace lfh::cuda {

// One head of an optional per-incidence input.
template <class T>
struct HeadOfScalars {
  Scalars scalars;
  Strided<const Acc<T>> rows;

  LFH_DEVICE HeadOfScalars(Scalars given, int head, int heads)
      : scalars(given), rows(given.data, head, heads, is_narrow() ? sizeof(T) : sizeof(Acc<T>)) {}

  LFH_DEVICE bool is_narrow() const { return sizeof(T) == 2 && scalars.narrow; }

  template <int Count>
  LFH_DEVICE void load(Acc<T> (&values)[Count], const int32_t (&ids)[Count], Acc<T> absent) const {
#pragma unroll
    for (int u = 0; u < Count; ++u) {
      const char* address = rows.first + uint64_t{static_cast<uint32_t>(ids[u])} * rows.stride;
      if (!scalars.data) {
        values[u] = absent;
      } else if (is_narrow()) {
        values[u] = widen(*reinterpret_cast<const T*>(address));
      } else {
        values[u] = __ldg(reinterpret_cast<const Acc<T>*>(address));
      }
    }
  }
};

// Entries past the segment's end are not live. Their ids are 0, which is safe to look up.
template <class L>
struct Batch {
  int32_t left;
  int32_t column[L::kInFlight], position[L::kInFlight];

  LFH_DEVICE Batch(const Rows& rows, const Worker& worker, int32_t first, bool positions)
      : left(worker.segment.end - first) {
#pragma unroll
    for (int u = 0; u < L::kInFlight; ++u) {
      column[u] = live(u) ? __ldg(rows.columns + first + u) : 0;
      position[u] = live(u) && positions ? __ldg(rows.positions + first + u) : 0;
    }
  }

  LFH_DEVICE bool live(int u) const { return u < left; }

  LFH_DEVICE void gather(Fragment<L> (&into)[L::kInFlight], const View<L>& view) const {
#pragma unroll
    for (int u = 0; u < L::kInFlight; ++u) into[u].load(view, column[u], live(u));
  }

  // Adds a slice's share of each entry's dot product. Slices are separate launches, so in order.
  LFH_DEVICE void add_dots(const Strided<typename L::A>& out, const int32_t (&ids)[L::kInFlight],
                           typename L::A (&dots)[L::kInFlight], const Worker& worker) const {
    sum_lanes(dots, worker.lanes);
    if (worker.lane) return;
    if (worker.slice) {
#pragma unroll
      for (int u = 0; u < L::kInFlight; ++u) dots[u] += live(u) ? out[ids[u]] : 0;
    }
#pragma unroll
    for (int u = 0; u < L::kInFlight; ++u) {
      if (live(u)) out[ids[u]] = dots[u];
    }
  }
};

}  // namespace lfh::cuda
