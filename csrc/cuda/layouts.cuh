// Chooses a launch's layout and geometry from the tuning table and the tensors.
#pragma once

#include <initializer_list>

#include "cuda/batch.cuh"

namespace lfh::cuda {

// Whether every row of these features starts on 16 bytes. A sliced tensor's may not.
template <class T>
bool aligned(int64_t width, std::initializer_list<const void*> features) {
  uintptr_t bits = width * sizeof(T);
  for (const void* data : features) bits |= reinterpret_cast<uintptr_t>(data);
  return bits % 16 == 0;
}

template <class T, Family F, int Vectors, class Visit>
void with_rows_in_flight(Visit visit) {
  constexpr int kPack = 16 / sizeof(T);
  constexpr Choice kChoice = kChoices[F][sizeof(T) == 2];
#ifdef LFH_SWEEP
  if constexpr (F != kMax && !std::is_same_v<T, Float16>) {
    if (overrides.in_flight == 1) return visit(Layout<T, kPack, Vectors, 1>{});
    if (overrides.in_flight == 2) return visit(Layout<T, kPack, Vectors, 2>{});
    if (overrides.in_flight == 4) return visit(Layout<T, kPack, Vectors, 4>{});
    if (overrides.in_flight == 8) return visit(Layout<T, kPack, Vectors, 8>{});
  }
#endif
  visit(Layout<T, kPack, Vectors, kChoice.in_flight>{});
}

// Calls visit with the layout for heads of this width.
template <class T, Family F, class Visit>
void with_layout(bool is_aligned, int64_t width, Visit visit) {
  if constexpr (sizeof(T) <= 4) {
    constexpr bool kTable = kChoices[F][sizeof(T) == 2].vectors == 2;
#ifdef LFH_SWEEP
    constexpr bool kHasTwo = F != kMax;
#else
    constexpr bool kHasTwo = kTable;
#endif
    constexpr bool kWholeHead = F == kAttention || F == kNodePass;
    static_assert(!kWholeHead || kTable || kWarp * 16 / sizeof(T) >= kWidestFusedHead);
    if (is_aligned) {
      if constexpr (kHasTwo) {
        // A group reads at least 64 bytes of a row at a time.
        const int64_t bytes = width * sizeof(T);
        const bool prefers = overrides.vectors ? overrides.vectors == 2 : kTable && bytes >= 128;
        if (prefers || (kWholeHead && bytes > kWarp * 16)) {
          return with_rows_in_flight<T, F, 2>(visit);
        }
      }
      return with_rows_in_flight<T, F, 1>(visit);
    }
  }
  visit(Layout < T, 1, kWidestFusedHead / kWarp, sizeof(T) <= 4 && F != kMax ? 2 : 1 > {});
}

// `gathers` is how many feature tensors are gathered at once. A head is sliced only if `may_slice`,
// or if it is wider than a warp's registers.
template <class L>
Geometry arrange_features(const Rows& rows, int64_t heads, int64_t width, bool may_slice,
                          int gathers = 1) {
  constexpr int64_t kBytes = sizeof(typename L::T);
  const int64_t row_width = heads * width;
  const int64_t slice =
      slice_bytes(int64_t{rows.num_columns} * gathers, row_width * kBytes) / kBytes;
  const int bits = bits_for(ceil_div<int64_t>(may_slice ? smaller(width, slice) : width, L::kSize));
  const int64_t tile = L::kSize << bits, slices = ceil_div(width, tile);
  return arrange(int64_t{rows.num_chunks} + rows.count, bits, heads, slices,
                 slice >= row_width ? heads * slices : slice / smaller(tile, width));
}

inline Geometry one_slice(const Geometry& all) {
  return arrange(all.segments, all.lane_bits, all.tiles / all.slices.value, 1, all.together.value);
}

// Calls visit with a geometry for each slice of the heads, for kernels that add up over slices.
template <class Visit>
void for_each_slice(const Geometry& all, Visit visit) {
  Geometry one = one_slice(all);
  for (; one.first_slice < all.slices.value; ++one.first_slice) visit(one);
}

}  // namespace lfh::cuda
