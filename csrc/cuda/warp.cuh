// A group of 1 to 32 lanes works on one tile (a head, or a slice of one) of one segment.
// Shuffles always name the whole warp: a lane without work stays, with an empty segment.
#pragma once

#include "cuda/launch.cuh"

namespace lfh::cuda {

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xffffffffu;

LFH_DEVICE float exp_of(float x) { return __expf(x); }
LFH_DEVICE double exp_of(double x) { return exp(x); }

// Every lane of a group gets the group's result, with the same bits.
template <class A, int Count, class Join>
LFH_DEVICE void across_lanes(A (&values)[Count], int lanes, Join join) {
#pragma unroll
  for (int distance = kWarp / 2; distance; distance /= 2) {
    if (distance < lanes) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        values[i] = join(values[i], __shfl_xor_sync(kWholeWarp, values[i], distance));
      }
    }
  }
}

template <class A, int Count>
LFH_DEVICE void sum_lanes(A (&values)[Count], int lanes) {
  across_lanes(values, lanes, [](A a, A b) { return a + b; });
}

template <class A>
LFH_DEVICE A lane_sum(A value, int lanes) {
  A values[] = {value};
  sum_lanes(values, lanes);
  return values[0];
}

template <class A>
LFH_DEVICE A lane_max(A value, int lanes) {
  A values[] = {value};
  across_lanes(values, lanes, [](A a, A b) { return larger(a, b); });
  return values[0];
}

// Tiles are taken `together` at a time: one pass over all segments, then the next.
struct Geometry {
  int lane_bits;
  uint32_t tiles, together;
  uint32_t slices, first_slice;  // of each head, in this launch
  uint32_t segments, blocks_per_pass;

  int64_t blocks() const { return int64_t{blocks_per_pass} * ceil_div(tiles, together); }
};

inline int bits_for(int64_t lanes) {
  int bits = 0;
  while (bits < 5 && (1 << bits) < lanes) ++bits;
  return bits;
}

inline Geometry arrange(int64_t segments, int lane_bits, int64_t heads, int64_t slices,
                        int64_t together) {
  together = larger<int64_t>(1, smaller(together, heads * slices));
  // Kernels count groups in 32 bits.
  together = smaller<int64_t>(together, larger<int64_t>(1, INT32_MAX / (segments + 1)));
  Geometry geometry{lane_bits};
  geometry.tiles = heads * slices;
  geometry.together = together;
  geometry.slices = slices;
  geometry.segments = segments;
  geometry.blocks_per_pass = ceil_div<int64_t>(segments * together, kBlockThreads >> lane_bits);
  return geometry;
}

struct Worker {
  Segment segment;
  bool active;
  int head, slice;
  int lane, lanes;

  LFH_DEVICE int length() const { return segment.end - segment.begin; }
  LFH_DEVICE bool is_chunk() const { return segment.slot >= 0; }
  // This head's element of an array [ids, heads].
  LFH_DEVICE int64_t place(uint32_t id, uint32_t heads) const {
    return uint64_t{id} * heads + head;
  }
  // The group's lane that writes what all of them know.
  LFH_DEVICE bool leads() const { return active && lane == 0 && slice == 0; }
  // A loop that shuffles runs this long in every lane.
  LFH_DEVICE int longest_in_warp() const { return lane_max(length(), kWarp); }
};

// The segments are the hubs' chunks, first so that they do not finish last, then the rows.
LFH_DEVICE Worker locate(const Rows& rows, const Geometry& geometry) {
  uint32_t block = blockIdx.x, tile = 0;
  if (geometry.together < geometry.tiles) {
    tile = block / geometry.blocks_per_pass * geometry.together;
    block %= geometry.blocks_per_pass;
  }
  uint32_t item =
      block * (kBlockThreads >> geometry.lane_bits) + (threadIdx.x >> geometry.lane_bits);
  if (geometry.together > 1) {
    tile += item % geometry.together;
    item /= geometry.together;
  }
  Worker worker{{0, 0, 0, -1}};
  worker.lanes = 1 << geometry.lane_bits;
  worker.lane = threadIdx.x & (worker.lanes - 1);
  if (item >= geometry.segments || tile >= geometry.tiles) return worker;
  worker.head = tile;
  worker.slice = geometry.first_slice;
  if (geometry.slices > 1) {
    worker.head = tile / geometry.slices;
    worker.slice = tile % geometry.slices;
  }
  if (item < static_cast<uint32_t>(rows.num_chunks)) {
    worker.segment = rows.chunk(item);
    worker.active = true;
  } else {
    const int32_t row = item - rows.num_chunks;
    const int32_t begin = __ldg(rows.offsets + row), end = __ldg(rows.offsets + row + 1);
    worker.active = end - begin <= rows.chunk_length;
    if (worker.active) worker.segment = {row, begin, end, -1};
  }
  return worker;
}

}  // namespace lfh::cuda
