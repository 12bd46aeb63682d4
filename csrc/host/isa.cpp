#include "host/isa.h"

#include <algorithm>
#include <stdexcept>

namespace lfh {
namespace {

constexpr const char* kNames[] = {"baseline", "avx2", "avx512"};

Isa widest_isa() {
#ifdef __x86_64__
  __builtin_cpu_init();
  // Every processor with AVX2 and FMA also converts halves.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::kBaseline;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return avx512 ? Isa::kAvx512 : Isa::kAvx2;
#else
  return Isa::kBaseline;
#endif
}

Isa chosen = widest_isa();

}  // namespace

Isa current_isa() { return chosen; }

std::string current_isa_name() { return kNames[static_cast<int>(chosen)]; }

std::vector<std::string> supported_isas() {
  return {kNames, kNames + static_cast<int>(widest_isa()) + 1};
}

void use_isa(const std::string& name) {
  const std::vector<std::string> names = supported_isas();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) {
    std::string message = "LFH_EXT_ISA is '" + name + "'; this processor runs";
    for (const std::string& known : names) message += " " + known;
    throw std::invalid_argument(message);
  }
  chosen = static_cast<Isa>(found - names.begin());
}

}  // namespace lfh
