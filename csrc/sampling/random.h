// Counter-based random numbers: a draw depends on its seed and number, never on its thread.
#pragma once

#include <cstdint>

namespace lfh::sampling {

constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;

// SplitMix64's finaliser.
constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

class Random {
 public:
  Random(uint64_t seed, uint64_t number) : state_(mix(seed + number * kGolden)) {}

  uint64_t bits() { return mix(state_ += kGolden); }
  int64_t below(int64_t bound) { return (static_cast<__uint128_t>(bits()) * bound) >> 64; }
  double unit() { return (bits() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

}  // namespace lfh::sampling
