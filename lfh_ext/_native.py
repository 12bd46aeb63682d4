"""The only importer of the extension. Callers have checked shapes, dtypes and devices."""

import os
import warnings
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from ._torch_private import current_gpu, raw_stream

# Imported after torch, so that both use torch's OpenMP runtime.
try:
    extension: Any = import_module("_lfh_ext")
except ModuleNotFoundError as error:
    raise ImportError("lfh_ext's native kernels are not built: run `pip install .`") from error

if forced := os.environ.get("LFH_EXT_ISA"):
    extension.use_instruction_set(forced)

DTYPES = (torch.float32, torch.float64, torch.bfloat16, torch.float16)
"""In the order of `Dtype` in csrc/common/dtype.h."""
PLAIN_TENSORS = (Tensor, torch.nn.Parameter)
WIDEST_FUSED_CUDA_HEAD: int = extension.cuda_widest_fused_head
_CUDA_IS_NVIDIA = torch.version.hip is None
_HAS_CUDA_KERNELS = _CUDA_IS_NVIDIA and bool(extension.cuda_build)


def connect(module: Any) -> None:
    """Tell an extension module what it needs to know of torch, which it does not link."""
    module.connect(
        DTYPES, PLAIN_TENSORS, torch.get_num_threads, current_gpu, _device_and_stream,
        Tensor.__dlpack_c_exchange_api__,
    )  # fmt: skip


def _device_and_stream(tensor: Tensor) -> tuple[int, int]:
    if not on_gpu(tensor):
        raise RuntimeError(f"this build of lfh_ext has no kernels for {tensor.device}")
    device = tensor.get_device()
    return device, raw_stream(device)


connect(extension)


def on_gpu(tensor: Tensor) -> bool:
    """Whether the CUDA kernels serve this tensor's device."""
    return tensor.is_cuda and _HAS_CUDA_KERNELS


def serves(tensor: Tensor) -> bool:
    """Whether any native kernels serve this tensor's device."""
    return tensor.is_cpu or on_gpu(tensor)


def current_device(tensor: Tensor) -> AbstractContextManager[Any]:
    """Make the tensor's GPU the current one, as a launch needs."""
    return torch.cuda.device(tensor.get_device()) if tensor.is_cuda else nullcontext()


def accumulator(dtype: torch.dtype) -> torch.dtype:
    """The dtype that sums of `dtype` are kept in."""
    return dtype if dtype is torch.float64 else torch.float32


def warn_without_cuda_build(tensor: Tensor) -> None:
    """Say, once, that this tensor's GPU could have had kernels."""
    if tensor.is_cuda and _CUDA_IS_NVIDIA and not _HAS_CUDA_KERNELS:
        _warn_once()


@cache
def _warn_once() -> None:
    warnings.warn(
        "this lfh_ext was built without CUDA, so the GPU runs the slower kernels.reference. For "
        "the kernels, put nvcc on the PATH, then in the checkout run "
        "`LFH_EXT_CUDA=1 pip install --force-reinstall --no-deps .`",
        stacklevel=1,
    )


def check_driver(tensor: Tensor) -> None:
    """Refuse a GPU whose driver is older than the CUDA runtime that the kernels were built with."""
    if on_gpu(tensor) and (versions := extension.cuda_versions())[0] // 1000 < versions[1] // 1000:
        driver, runtime = (version // 1000 for version in versions)
        raise RuntimeError(
            f"the NVIDIA driver supports CUDA {driver}, but lfh_ext was built with nvcc {runtime}: "
            "update the driver, or reinstall with an older nvcc"
        )


def describe() -> dict[str, str]:
    """What this build holds, for people to read."""
    available = ", ".join(extension.instruction_sets())
    threads = str(torch.get_num_threads()) if extension.has_threads else "1 (built without OpenMP)"
    return {
        "instruction set": f"{extension.instruction_set()} (of {available})",
        "kernel threads": threads,
        "CUDA build": extension.cuda_build or "none",
    }
