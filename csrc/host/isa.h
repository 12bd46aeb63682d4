// Which build of the CPU kernels runs: the widest that the processor has, unless one is forced.
#pragma once

#include <string>
#include <vector>

namespace lfh {

enum class Isa { kBaseline, kAvx2, kAvx512 };

Isa current_isa();
std::string current_isa_name();
std::vector<std::string> supported_isas();
void use_isa(const std::string& name);

}  // namespace lfh
