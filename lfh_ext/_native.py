"""The only importer of the extension. Callers have checked shapes, dtypes and devices."""

import os
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

# Imported after torch, so that both use torch's OpenMP runtime.
try:
    extension: Any = import_module("_lfh_ext")
except ModuleNotFoundError as error:
    raise ImportError("lfh_ext's native kernels are not built: run `pip install .`") from error

if forced := os.environ.get("LFH_EXT_ISA"):
    extension.use_instruction_set(forced)

DTYPE_CODES = {torch.float32: 0, torch.float64: 1, torch.bfloat16: 2, torch.float16: 3}
_CUDA_IS_NVIDIA = torch.version.hip is None


def serves(tensor: Tensor) -> bool:
    """Whether native kernels are meant for this tensor's device."""
    return tensor.is_cpu or (tensor.is_cuda and _CUDA_IS_NVIDIA)


def accumulator(dtype: torch.dtype) -> torch.dtype:
    """The dtype that sums of `dtype` are kept in."""
    return dtype if dtype is torch.float64 else torch.float32


def run(kernel: str, like: Tensor, fields: tuple[Any, ...], workspace: int | None = None) -> None:
    """Run a kernel on the device, and in the dtype, of `like`.

    `fields` fill its struct in csrc/common/kernels.h. `workspace` is the number of accumulators
    that hubs need, for a kernel that takes one.
    """
    dtype = like.dtype
    if workspace is not None:
        fields += (like.new_empty(workspace, dtype=accumulator(dtype)) if workspace else None,)
    function = getattr(extension, kernel)
    if like.is_cpu:
        # Asked each time: a new Python thread does not inherit the setting.
        function(DTYPE_CODES[dtype], -1, torch.get_num_threads(), fields)
        return
    require_cuda_build()
    device = like.get_device()
    stream = torch._C._cuda_getCurrentRawStream(device)
    if device == torch._C._cuda_getDevice():
        function(DTYPE_CODES[dtype], device, stream, fields)
    else:
        with torch.cuda.device(device):
            function(DTYPE_CODES[dtype], device, stream, fields)


def require_cuda_build() -> None:
    if not extension.cuda_build:
        raise RuntimeError(
            "this lfh_ext was built without CUDA. Put nvcc on the PATH, then in the checkout run "
            "`LFH_EXT_CUDA=1 pip install --force-reinstall --no-deps .`"
        )


_WIDEST_CUDA_HEAD: int = extension.cuda_widest_fused_head


def fuses_attention(query: Tensor, width: int) -> bool:
    """Whether heads of this width fit the fused attention kernel of the query's device."""
    return query.is_cpu or width <= _WIDEST_CUDA_HEAD


def chunk_length(index: Tensor) -> int:
    """The row length above which the kernels of this index's device split a row."""
    return 256 if index.is_cpu else int(extension.cuda_chunk_length(index.shape[1]))


def describe() -> dict[str, str]:
    """What this build holds, for people to read."""
    available = ", ".join(extension.instruction_sets())
    threads = str(torch.get_num_threads()) if extension.has_threads else "1 (built without OpenMP)"
    return {
        "instruction set": f"{extension.instruction_set()} (of {available})",
        "kernel threads": threads,
        "CUDA build": extension.cuda_build or "none",
    }
