"""Allocates the kernels' results.

The C allocator hands large blocks straight back to the system, and faulting one in again costs
more than the kernel that fills it. So large CPU results come in huge pages, and a bounded amount
of freed ones is kept for reuse, as torch does on a GPU.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import torch
from torch import Tensor

from ._native import PLAIN_TENSORS, extension
from ._torch_private import dispatch_modes, from_dlpack

_SMALLEST, _MOST_AXES = 1 << 20, 8
_DLPACK_CODES = {torch.int32: 0, torch.int64: 0, torch.uint8: 1, torch.bfloat16: 4}
_DLPACK_CODES |= dict.fromkeys((torch.float16, torch.float32, torch.float64), 2)

idle_limit = int(os.environ.get("LFH_EXT_POOL_MB", "512")) << 20
"""Bytes of freed results to keep. With 0, torch allocates everything."""
_growth = 1 if "LFH_EXT_POOL_MB" in os.environ else 4
"""How many times as much may be kept for a step that repeats."""


def empty(like: Tensor, shape: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """As `like.new_empty`."""
    if type(like) in PLAIN_TENSORS and (count := prod(shape)) >= _SMALLEST // 8 and like.is_cpu:
        dtype = dtype or like.dtype
        size, code = count * dtype.itemsize, _DLPACK_CODES.get(dtype)
        poolable = code is not None and len(shape) <= _MOST_AXES and not dispatch_modes()
        if size >= _SMALLEST and poolable:
            return _pooled(tuple(shape), dtype, code, size)
    # Without a keyword or a tuple to parse, this takes a third less time.
    if shape and (dtype is None or dtype is like.dtype):
        return like.new_empty(*shape)
    return like.new_empty(shape, dtype=dtype)


def allocator(
    shape: Sequence[int], dtype: torch.dtype, device: torch.device
) -> Callable[[], Tensor]:
    """The quickest way to allocate such a tensor again and again."""
    with torch.inference_mode(False):
        like = torch.empty(0, dtype=dtype, device=device)
    size, code = prod(shape) * dtype.itemsize, _DLPACK_CODES.get(dtype)
    if like.is_cpu and size >= _SMALLEST and code is not None and len(shape) <= _MOST_AXES:
        return partial(_pooled, tuple(shape), dtype, code, size)
    return partial(like.new_empty, *shape) if shape else partial(like.new_empty, ())


def _pooled(shape: tuple[int, ...], dtype: torch.dtype, code: Any, size: int) -> Tensor:
    if not idle_limit:
        return torch.empty(shape, dtype=dtype, device="cpu")
    lease = size < 2**62 and extension.lease(shape, code, dtype.itemsize, size, idle_limit, _growth)
    if not lease:
        raise MemoryError(f"cannot allocate {size:,} bytes for a kernel's result")
    return from_dlpack(lease)
