// The parts of DLPack's ABI through which tensors are read from torch, and handed to it.
#pragma once

#include <cstdint>

namespace lfh::dlpack {

constexpr int32_t kCpu = 1, kCuda = 2;

struct Tensor {
  void* data;
  int32_t device_type, device, dimensions;
  uint8_t type_code, type_bits;
  uint16_t type_lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

// What `torch.Tensor.__dlpack_c_exchange_api__` holds.
struct ExchangeApi {
  uint32_t major_version, minor_version;
  void *older, *allocate, *take_from_python, *give_to_python;
  int (*view)(void* tensor, Tensor* out);  // not 0 once it has raised
};

}  // namespace lfh::dlpack
