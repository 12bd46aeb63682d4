// The four element types, and their conversion to and from the type that sums are kept in.
#pragma once

#include <cstdint>
#include <type_traits>

// Always inlined: an out-of-line copy built for AVX could be linked into the baseline kernels.
#ifdef __CUDACC__
#define LFH_INLINE __host__ __device__ __forceinline__
#else
#define LFH_INLINE inline __attribute__((always_inline))
#endif

namespace lfh {

enum class Dtype { kFloat32, kFloat64, kBFloat16, kFloat16 };

struct BFloat16 {
  uint16_t bits;
};
struct Float16 {
  uint16_t bits;
};

template <class T>
using Acc = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class To, class From>
LFH_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

LFH_INLINE float widen(float value) { return value; }
LFH_INLINE double widen(double value) { return value; }
LFH_INLINE float widen(BFloat16 value) { return bit_cast<float>(uint32_t{value.bits} << 16); }

LFH_INLINE float widen(Float16 value) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
#else
  const uint32_t sign = uint32_t{value.bits & 0x8000u} << 16, rest = value.bits & 0x7fffu;
  if (rest >= 0x7c00u) return bit_cast<float>(sign | 0x7f800000u | rest << 13);
  const float size = rest < 0x400u ? rest * 0x1p-24f : bit_cast<float>((rest << 13) + (112u << 23));
  return bit_cast<float>(sign | bit_cast<uint32_t>(size));
#endif
}

// Rounds float bits, one or a vector of them, to the nearest even bfloat16 in the low half.
template <class Bits>
LFH_INLINE Bits round_to_bfloat16(Bits bits) {
  const Bits rounded = (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
  return (bits & 0x7fffffffu) > 0x7f800000u ? Bits{} + 0x7fc0u : rounded;
}

LFH_INLINE uint16_t round_to_float16(float value) {
#ifdef __CUDA_ARCH__
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const uint32_t bits = bit_cast<uint32_t>(value);
  const uint32_t sign = bits >> 16 & 0x8000u, rest = bits & 0x7fffffffu;
  if (rest >= 143u << 23) return sign | (rest > 0x7f800000u ? 0x7e00u : 0x7c00u);
  // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
  if (rest < 113u << 23) return sign | (bit_cast<uint32_t>(bit_cast<float>(rest) + 0.5f) & 0x7ffu);
  return sign | (rest - (112u << 23) + 0xfffu + (rest >> 13 & 1u)) >> 13;
#endif
}

template <class T>
LFH_INLINE T narrow(Acc<T> value) {
  if constexpr (std::is_same_v<T, BFloat16>) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return {bits};
#else
    return {static_cast<uint16_t>(round_to_bfloat16(bit_cast<uint32_t>(value)))};
#endif
  } else if constexpr (std::is_same_v<T, Float16>) {
    return {round_to_float16(value)};
  } else {
    return value;
  }
}

// Calls visit with a value of the element type.
template <class Visit>
inline void with_dtype(Dtype dtype, Visit visit) {
  switch (dtype) {
    case Dtype::kFloat32:
      return visit(float{});
    case Dtype::kFloat64:
      return visit(double{});
    case Dtype::kBFloat16:
      return visit(BFloat16{});
    case Dtype::kFloat16:
      return visit(Float16{});
  }
}

}  // namespace lfh
