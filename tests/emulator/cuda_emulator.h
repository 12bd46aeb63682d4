// Runs CUDA source on a CPU: one fiber for each lane of a warp, switching at every shuffle.
// The kernels share nothing between warps, so warps run one after another. With
// LFH_EMULATOR_ORDER=reverse, blocks, warps and lanes all run last to first.
#pragma once

#include <ucontext.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(threads, ...)

struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};
struct Index {
  uint32_t x;
};
inline Index threadIdx, blockIdx;

namespace emulator {

constexpr int kLanes = 32, kStackBytes = 256 << 10;

struct Lane {
  void* resume[5];
  bool finished;
  int shuffles;
  const void* waiting_at;
  uint64_t offered[2];  // by parity: a lane may offer its next value before all have read the last
};

inline Lane lanes[kLanes];
inline void* scheduler[5];
inline const std::function<void()>* kernel;

[[noreturn]] inline void fail(const char* message) {
  std::fprintf(stderr, "CUDA emulator: %s (block %u)\n", message, blockIdx.x);
  std::abort();
}

// swapcontext makes a system call at each switch, so it only starts the fibers.
__attribute__((noinline, no_sanitize("address"))) inline void jump(void** to) {
  __builtin_longjmp(to, 1);
}
__attribute__((noinline, no_sanitize("address"))) inline void switch_to(void** to, void** from) {
  if (!__builtin_setjmp(from)) jump(to);
}

inline void lane_main(int index) {
  for (;;) {
    lanes[index].finished = true;
    switch_to(scheduler, lanes[index].resume);
    (*kernel)();
  }
}

__attribute__((noinline, no_sanitize("address"))) inline void start_lane(int index) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {std::malloc(kStackBytes), 0, kStackBytes};
  makecontext(&context, reinterpret_cast<void (*)()>(lane_main), 1, index);
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

inline int64_t ordered(int64_t index, int64_t count) {
  static const char* order = std::getenv("LFH_EMULATOR_ORDER");
  static const bool reverse = order && std::strcmp(order, "reverse") == 0;
  return reverse ? count - 1 - index : index;
}

inline void run_warp(int warp) {
  for (Lane& lane : lanes) lane.shuffles = lane.finished = false;
  while (!lanes[0].finished) {
    for (int i = 0; i < kLanes; ++i) {
      threadIdx.x = warp * kLanes + ordered(i, kLanes);
      switch_to(lanes[threadIdx.x % kLanes].resume, scheduler);
    }
    for (const Lane& lane : lanes) {
      if (lane.finished != lanes[0].finished) fail("a lane left before a shuffle that names it");
      if (!lane.finished && lane.waiting_at != lanes[0].waiting_at) fail("divergent shuffles");
    }
  }
}

inline void run(int64_t blocks, int threads, const std::function<void()>& body) {
  if (blocks <= 0 || threads % kLanes || threads > 1024) fail("invalid launch configuration");
  for (int i = 0; !kernel && i < kLanes; ++i) start_lane(i);
  kernel = &body;
  for (int64_t block = 0; block < blocks; ++block) {
    blockIdx.x = ordered(block, blocks);
    for (int warp = 0; warp < threads / kLanes; ++warp) run_warp(ordered(warp, threads / kLanes));
  }
}

// `site` tells the shuffles of the source apart.
template <class T>
T shuffle(unsigned mask, T value, int from, const void* site) {
  if (mask != 0xffffffffu) fail("only shuffles of the whole warp are emulated");
  Lane& lane = lanes[threadIdx.x % kLanes];
  const int parity = lane.shuffles++ % 2;
  std::memcpy(&lane.offered[parity], &value, sizeof value);
  lane.waiting_at = site;
  switch_to(scheduler, lane.resume);
  std::memcpy(&value, &lanes[from % kLanes].offered[parity], sizeof value);
  return value;
}

}  // namespace emulator

#define __shfl_sync(mask, value, from) emulator::shuffle(mask, value, from, __PRETTY_FUNCTION__)
#define __shfl_xor_sync(mask, value, distance) __shfl_sync(mask, value, threadIdx.x ^ (distance))
#define __expf std::exp

inline bool __any_sync(unsigned mask, bool vote) {
  const int parity = emulator::lanes[threadIdx.x % emulator::kLanes].shuffles % 2;
  __shfl_sync(mask, uint64_t{vote}, 0);
  for (const emulator::Lane& lane : emulator::lanes) vote |= lane.offered[parity] != 0;
  return vote;
}

inline void __syncwarp() { __shfl_sync(0xffffffffu, 0, 0); }
inline int atomicAdd(int* address, int value) { return std::exchange(*address, *address + value); }
inline void atomicMax(int* address, int value) { *address = std::max(*address, value); }
inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t{a} * b >> 32; }

template <class T>
T __ldg(const T* address) {
  return *address;
}

template <class T>
void __stcs(T* address, T value) {
  *address = value;
}
