"""Attention among the incidences of each hyperedge, in tiles."""

from typing import Any

from torch import Tensor

from .. import _native
from .._allocator import empty
from ..incidence import Incidence
from . import reference
from ._checks import WIDEST_ROW, check_tensor, checked_number, in_one_dtype, rows_of
from ._operation import Launcher, Needs, Operation, Tensors, accumulators


def self_attention(
    query: Tensor, key: Tensor, value: Tensor, inc: Incidence, *, scale: float | None = None
) -> Tensor:
    """Let each incidence attend to all the incidences of its hyperedge, itself included.

    No pairs are listed, so memory grows with nnz, however large the hyperedges are.

    Args:
        query: [nnz, H, D].
        key: [nnz, H, D].
        value: [nnz, H, E].
        inc: `inc.T` attends among the incidences of each node.
        scale: multiplies the logits; `D ** -0.5` by default.

    Returns:
        [nnz, H, E].

    Example:
        >>> import torch
        >>> inc = Incidence.from_groups([[0, 1], [1]], 2)
        >>> zeros, value = torch.zeros(3, 1, 4), torch.tensor([1.0, 3.0, 7.0]).view(3, 1, 1)
        >>> self_attention(zeros, zeros, value, inc).flatten()
        tensor([2., 2., 7.])
    """
    return _self_attention.checking(query, key, value, inc, scale)


def _checked(
    query: Tensor, key: Tensor, value: Tensor, inc: Incidence, scale: float | None
) -> tuple[Any, ...]:
    _, rows = rows_of(inc)
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        check_tensor(name, tensor, rows)
        shape = tensor.shape
        if len(shape) != 3 or shape[0] != rows.nnz:
            raise ValueError(
                f"{name} has shape {list(shape)}; expected [{rows.nnz}, H, D], "
                "a row for each incidence of inc"
            )
        if (size := shape[1] * shape[2]) > WIDEST_ROW:
            raise ValueError(f"{name} has {size:,} values in a row; the limit is {WIDEST_ROW:,}")
    if key.shape != query.shape:
        raise ValueError(
            f"key has shape {list(key.shape)}; expected {list(query.shape)}, as query has"
        )
    if value.shape[1] != query.shape[1]:
        raise ValueError(
            f"value has shape {list(value.shape)}; expected {query.shape[1]} heads, as query has"
        )
    if not query.dtype == key.dtype == value.dtype:
        query, key, value = in_one_dtype(query=query, key=key, value=value)
    return query, key, value, inc, None if scale is None else checked_number("scale", scale)


def _inputs(
    query: Tensor, key: Tensor, value: Tensor, inc: Incidence, scale: float | None
) -> dict[str, Any]:
    """The fields of SelfAttentionInputs."""
    _, heads, width = query.shape
    scale = width**-0.5 if scale is None else scale
    return {
        "by_edge": inc._by_edge, "by_node": inc._by_node, "heads": heads, "key_width": width,
        "value_width": value.shape[2], "query": query, "key": key, "value": value, "scale": scale,
    }  # fmt: skip


def _forward(
    launch: Launcher,
    keep: bool,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    inc: Incidence,
    scale: float | None,
) -> Tensors:
    out, statistics = empty(value, value.shape), None
    if keep:
        statistics = empty(value, (*value.shape[:2], 2), _native.accumulator(value.dtype))
    launch.self_attention(
        query, out=out, statistics=statistics, **_inputs(query, key, value, inc, scale)
    )
    return out, statistics


def _backward(
    launch: Launcher, grad: Tensor, needs: Needs, statistics: Tensor, out: Tensor, *args: Any
) -> Tensors:
    grad_query, grad_key, grad_value = (empty(grad, tensor.shape) for tensor in args[:3])
    means = accumulators(grad, grad.shape[0] * grad.shape[1]) if _native.on_gpu(grad) else None
    launch.self_attention_backward(
        grad, out=out, statistics=statistics, grad=grad, grad_query=grad_query, grad_key=grad_key,
        grad_value=grad_value, means=means, **_inputs(*args),
    )  # fmt: skip
    return grad_query, grad_key, grad_value


_self_attention = Operation(
    "self_attention",
    check=_checked,
    reference=lambda *args: reference.self_attention(*args[:4], scale=args[4]),
    forward=_forward,
    backward=_backward,
    state=1,
    save=lambda needs, out, *tensors: (out, *tensors),
)
