"""Argument checks. The native code trusts whatever passes them."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor, strided

from .._native import DTYPES
from .._rows import Rows
from ..incidence import Incidence

WIDEST_ROW = 2**27


def rows_of(inc: Incidence) -> tuple[Rows, Rows]:
    """The rows by node and by hyperedge."""
    if not isinstance(inc, Incidence):
        raise TypeError(
            f"inc is a {type(inc).__name__}; expected an Incidence, "
            "as from Incidence(hyperedge_index, num_nodes, num_edges)"
        )
    return inc._by_node, inc._by_edge


def check_floats(name: str, tensor: Tensor) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} is a {type(tensor).__name__}; expected a tensor")
    if tensor.dtype not in DTYPES:
        raise TypeError(
            f"{name} has dtype {tensor.dtype}; expected float32, float64, bfloat16 or float16"
        )
    if tensor.layout is not strided:
        raise TypeError(f"{name} has layout {tensor.layout}; expected a dense tensor")


def check_tensor(name: str, tensor: Tensor, rows: Rows) -> None:
    if type(tensor) is not Tensor or tensor.dtype not in DTYPES or tensor.layout is not strided:
        check_floats(name, tensor)
    if tensor.device != rows.packed.device:
        raise ValueError(
            f"{name} is on {tensor.device}; expected {rows.packed.device}, where inc is"
        )


def check_features(name: str, tensor: Tensor, rows: Rows, kind: str, dims: tuple[int, ...]) -> int:
    """Check for one row for each node or hyperedge (`kind`), and return the size of a row."""
    check_tensor(name, tensor, rows)
    shape, count = tensor.shape, rows.num_rows
    if len(shape) not in dims or shape[0] != count:
        expected = " or ".join(f"[{count}, {'H, ' * (dim - 2)}D]" for dim in dims)
        raise ValueError(
            f"{name} has shape {list(shape)}; expected {expected}, a row for each {kind} of inc"
        )
    size = shape[1] if len(shape) == 2 else shape[1] * shape[2]
    if size > WIDEST_ROW:
        raise ValueError(f"{name} has {size:,} values in a row; the limit is {WIDEST_ROW:,}")
    return size


def checked_scalars(name: str, tensor: Tensor, rows: Rows, features: Tensor) -> Tensor:
    """Weights or a bias: [nnz], or [nnz, H] beside features [N, H, D]."""
    check_tensor(name, tensor, rows)
    nnz, shape = rows.nnz, tensor.shape
    if shape != (nnz,) and (features.dim() != 3 or shape != (nnz, features.shape[1])):
        other = f" or [{nnz}, {features.shape[1]}]" if features.dim() == 3 else ""
        raise ValueError(
            f"{name} has shape {list(shape)}; expected [{nnz}]{other}, a row for each incidence"
        )
    dtype, given = features.dtype, tensor.dtype
    if given == dtype or (given == torch.float32 and dtype != torch.float64):
        return tensor
    if _autocasting(tensor):
        return tensor.to(torch.promote_types(dtype, torch.float32))
    other = " or torch.float32" if dtype.itemsize == 2 else ""
    raise TypeError(f"{name} has dtype {given}; expected {dtype}{other}, to go with the features")


def checked_members(
    x: Tensor, weight: Tensor | None, inc: Incidence, *settings: Any
) -> tuple[Any, ...]:
    """The arguments of a reduction over each hyperedge's nodes."""
    by_node = inc._by_node if type(inc) is Incidence else rows_of(inc)[0]
    check_features("x", x, by_node, "node", (2, 3))
    if weight is not None:
        weight = checked_scalars("weight", weight, by_node, x)
    return x, weight, inc, *settings


def heads_and_width(row: Sequence[int], weight: Tensor | None) -> tuple[int, int]:
    """A row's shape as a kernel sees it: heads that share their weights are one."""
    if len(row) == 1:
        return 1, row[0]
    if weight is None or weight.dim() == 1:
        return 1, row[0] * row[1]
    return row[0], row[1]


def in_one_dtype(**features: Tensor) -> list[Tensor]:
    """Mixed dtypes are an error, except under autocast, which produces them: there they widen."""
    (first_name, first), *others = features.items()
    dtype = first.dtype
    for name, tensor in others:
        if tensor.dtype != first.dtype and not _autocasting(tensor):
            raise TypeError(
                f"{name} has dtype {tensor.dtype}; expected {first.dtype}, as {first_name} has"
            )
        dtype = torch.promote_types(dtype, tensor.dtype)
    return [tensor.to(dtype) for tensor in features.values()]


def checked_nodes_and_targets(x: Tensor, target: Tensor, inc: Incidence) -> tuple[Tensor, Tensor]:
    """[N, D] and [M, D], in one dtype."""
    by_node, by_edge = rows_of(inc)
    width = check_features("x", x, by_node, "node", (2,))
    if check_features("target", target, by_edge, "hyperedge", (2,)) != width:
        raise ValueError(
            f"target has shape {list(target.shape)}; expected [{inc.num_edges}, {width}], "
            "with the width of x"
        )
    if x.dtype != target.dtype:
        x, target = in_one_dtype(x=x, target=target)
    return x, target


def checked_query_and_key(query: Tensor, key: Tensor, inc: Incidence) -> tuple[Any, ...]:
    by_node, by_edge = rows_of(inc)
    check_features("query", query, by_node, "node", (3,))
    check_features("key", key, by_edge, "hyperedge", (3,))
    _, heads, width = query.shape
    if key.shape != (inc.num_edges, heads, width):
        raise ValueError(
            f"key has shape {list(key.shape)}; expected [{inc.num_edges}, {heads}, {width}], "
            "with the heads and width of query"
        )
    if query.dtype != key.dtype:
        query, key = in_one_dtype(query=query, key=key)
    return query, key, inc


def checked_number(name: str, value: float) -> float:
    # While tracing, a number worked out from a shape is a tensor.
    if not isinstance(value, (float, int, torch.SymFloat, Real)) and not torch.jit.is_tracing():
        raise TypeError(f"{name} is a {type(value).__name__}; expected a number")
    if not -math.inf < value < math.inf:
        raise ValueError(f"{name} is {value}; expected a finite number")
    return float(value)


def checked_rate(name: str, value: float) -> float:
    """A probability, such as dropout's."""
    value = checked_number(name, value)
    if not 0 <= value <= 1:
        raise ValueError(f"{name} is {value}; expected 0 to 1")
    return value


def checked_seed(seed: Tensor | None, rate: float, like: Tensor) -> Tensor | None:
    """Dropout's seed, drawn here unless it is given; None at a rate of 0.

    It is a tensor, so that a CUDA graph or a compiled model draws a new one at each run.
    """
    if seed is None:
        return torch.randint(2**62, (1,), device=like.device) if rate else None
    if (seed.shape, seed.dtype, seed.device) != ((1,), torch.int64, like.device):
        raise ValueError(f"seed is {seed!r}; expected one int64 on {like.device}")
    return seed


def _autocasting(tensor: Tensor) -> bool:
    return torch.is_autocast_enabled(tensor.device.type)
