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

  // wyrand.
  uint64_t bits() {
    state_ += 0xa0761d6478bd642f;
    const __uint128_t product = static_cast<__uint128_t>(state_) * (state_ ^ 0xe7037ed1a0b428db);
    return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
  }

  int64_t below(uint64_t bound) { return (static_cast<__uint128_t>(bits()) * bound) >> 64; }
  double unit() { return (bits() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

}  // namespace lfh::sampling
