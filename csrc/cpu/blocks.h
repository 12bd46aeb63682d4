// Cuts the rows into blocks and shares them among threads. A row's result never depends on the
// block that it falls in, which is why the bits are the same at any thread count.
#pragma once

#include "common/kernels.h"
#include "cpu/simd.h"
#include "host/parallel.h"

namespace lfh::LFH_ISA {

// The most rows, and entries, of a block of several rows.
constexpr int32_t kBlockSize = 256;

// Consecutive whole rows, or one chunk of a hub.
struct Block {
  const int32_t* offsets;  // [rows + 1]
  int32_t first_row, rows;
  int32_t slot;  // as in Segment
  // In a schedule: the rows' ids, which take the place of `first_row` and those that follow it.
  const int32_t* ids = nullptr;

  // Where row `r` of the block lies, counted from `first_row`.
  LFH_INLINE int64_t place(int64_t r) const { return ids ? ids[r] : r; }
  LFH_INLINE int32_t begin() const { return offsets[0]; }
  LFH_INLINE int32_t entries() const { return offsets[rows] - offsets[0]; }
  LFH_INLINE bool is_chunk() const { return slot >= 0; }
};

// A thread's buffers, each with room for one value for each head and entry (or row) of a block.
template <class A>
struct Scratch {
  A* memory;
  int64_t stride;

  LFH_INLINE A* operator[](int buffer) const { return memory + buffer * stride; }
};

struct Work {
  int64_t heads;
  int64_t entry_bytes;  // gathered for each entry
  int buffers;
  bool one_pass = false;  // nothing gathered is read twice, so a block need not fit the cache
  bool chunks_only = false;
  int64_t row_values = 0;  // one more buffer, with this many values for each row
};

// The first of [0, count) that is not `before`.
template <class Before>
LFH_INLINE int32_t partition_point(int32_t count, Before before) {
  int32_t low = 0, high = count;
  while (low < high) {
    const int32_t middle = low + (high - low) / 2;
    before(middle) ? low = middle + 1 : high = middle;
  }
  return low;
}

// The first row at which entries + rows, the measure of work, reaches `goal`.
LFH_INLINE int32_t row_at_work(const Rows& rows, int64_t goal) {
  return partition_point(rows.count, [&](int64_t row) { return rows.offsets[row] + row < goal; });
}

// The first hub from `row` on, or the number of rows.
LFH_INLINE int32_t next_hub(const Rows& rows, int32_t row) {
  const int64_t slot =
      partition_point(rows.num_chunks, [&](int64_t at) { return rows.chunks[2 * at] < row; });
  return slot < rows.num_chunks ? rows.chunks[2 * slot] : rows.count;
}

// Calls visit(block, scratch) on every row and chunk.
template <class A, class Visit>
void for_each_block(const Rows& rows, const Launch& launch, Work work, Visit visit) {
  // A block's gathered rows should still be in the L2 cache for a second pass over them.
  constexpr int64_t kCachedBytes = 128 << 10, kEntryOverhead = 64;
  // Waking a thread pays from this much; several tasks a thread even out skewed rows.
  constexpr int64_t kBytesPerThread = 192 << 10, kTasksPerThread = 8;
  const int64_t cost = work.entry_bytes + kEntryOverhead, total = int64_t{rows.nnz} + rows.count;
  const int32_t budget =
      work.one_pass ? kBlockSize : smaller<int64_t>(kBlockSize, ceil_div(kCachedBytes, cost));
  const int64_t worthwhile = larger<int64_t>(1, total * cost / kBytesPerThread);
  const int threads = worthwhile == 1 ? 1 : launch.queue;
  const int64_t tasks =
      threads == 1 || worthwhile < threads
          ? smaller<int64_t>(worthwhile, threads)
          : smaller(ceil_div<int64_t>(worthwhile, 4 * threads), kTasksPerThread) * threads;
  const int64_t room = larger(kBlockSize, rows.chunk_length);
  const int64_t stride = room * work.heads + kLanes<A>;
  const int64_t scratch_values = work.buffers * stride + budget * work.row_values;

  parallel_for(tasks, threads, scratch_values * sizeof(A), [&](int64_t task, void* memory) {
    const Scratch<A> scratch{static_cast<A*>(memory), stride};
    const int32_t last_slot = rows.num_chunks * (task + 1) / tasks;
    for (int32_t slot = rows.num_chunks * task / tasks; slot < last_slot; ++slot) {
      const Segment chunk = rows.chunk(slot);
      const int32_t offsets[] = {chunk.begin, chunk.end};
      visit(Block{offsets, chunk.row, 1, slot}, scratch);
    }
    if (work.chunks_only) return;
    const auto visit_rows = [&](int32_t row, int32_t end) LFH_LAMBDA {
      const int32_t* ids = rows.shuffled == kSchedule ? rows.entries + row : nullptr;
      visit(Block{rows.offsets + row, ids ? 0 : row, end - row, -1, ids}, scratch);
    };
    const int32_t last_row = row_at_work(rows, total * (task + 1) / tasks);
    if (work.one_pass && !scratch_values) {  // Then all the rows between two hubs are one block.
      for (int32_t row = row_at_work(rows, total * task / tasks), end; row < last_row;
           row = end + 1) {
        end = smaller(last_row, next_hub(rows, row));
        if (row < end) visit_rows(row, end);
      }
      return finish_streaming();
    }
    const int32_t most = smaller(budget, rows.chunk_length);
    for (int32_t row = row_at_work(rows, total * task / tasks), end; row < last_row; row = end) {
      end = row + 1;
      if (rows.length(row) > rows.chunk_length) continue;
      const int32_t limit = smaller(last_row, row + budget), full = rows.offsets[row] + most;
      // A search without branches: a mispredicted one costs as much as several short rows.
      for (int32_t step = kBlockSize / 2; step; step /= 2) {
        const int32_t further = smaller(end + step, limit);
        end = rows.offsets[further] <= full ? further : end;
      }
      visit_rows(row, end);
    }
    finish_streaming();
  });
}

// Calls visit with the first chunk of every hub.
template <class Visit>
void for_each_hub(const Rows& rows, const Launch& launch, int64_t row_width, Visit visit) {
  constexpr int64_t kValuesPerTask = 1 << 16;
  const int64_t slots = ceil_div(kValuesPerTask, row_width + 16), count = rows.num_chunks;
  parallel_for(ceil_div(count, slots), launch.queue, 0, [&](int64_t task, void*) {
    for (int64_t slot = task * slots; slot < smaller(count, (task + 1) * slots); ++slot) {
      const Segment chunk = rows.chunk(slot);
      if (chunk.begin == rows.offsets[chunk.row]) visit(chunk);
    }
  });
}

// Where a block's results go: its rows of the output, or its slot among a hub's partial results.
template <class T>
struct Target {
  T* out;
  Acc<T>* partial;       // takes the place of `out`, and is left undivided
  Acc<T>* totals;        // optional: a chunk's total, or the reciprocal of a whole row's
  Acc<T>* maxima;        // optional
  bool streams = false;  // `out` may be written past the cache
};

template <class T>
LFH_INLINE Target<T> target_of(const Block& block, const Merge<T>& merge) {
  const auto at = [&](auto* data, int64_t row, int64_t width)
                      LFH_LAMBDA { return data ? data + row * merge.heads * width : nullptr; };
  if (block.is_chunk()) {
    return {nullptr, at(merge.values, block.slot, merge.width), at(merge.totals, block.slot, 1),
            at(merge.maxima, block.slot, 1)};
  }
  return {at(merge.out, block.first_row, merge.width), nullptr,
          at(merge.row_scale, block.first_row, 1), at(merge.row_max, block.first_row, 1),
          worth_streaming(merge.out, merge.rows.count, merge.heads, merge.width)};
}

template <class T>
void merge_hubs(const Merge<T>& merge, const Launch& launch);

}  // namespace lfh::LFH_ISA
