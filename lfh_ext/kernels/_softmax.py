"""Eq. 13: a softmax over each node's hyperedges."""

from typing import Any

from torch import Tensor

from .._allocator import empty
from ..incidence import Incidence
from . import reference
from ._checks import WIDEST_ROW, check_tensor, rows_of
from ._operation import Launcher, Needs, Operation, Tensors, accumulators
from .reference._segments import sum_by, widened


def softmax(logits: Tensor, inc: Incidence) -> Tensor:
    """Eq. 13: normalise over each node's hyperedges; with `inc.T`, over each hyperedge's nodes.

    Args:
        logits: [nnz] or [nnz, H].

    Returns:
        The weights, shaped as `logits`. A node whose logits are all -inf gets zeros.
    """
    return _softmax.checking(logits, inc)


def _checked(logits: Tensor, inc: Incidence) -> tuple[Any, ...]:
    by_node, _ = rows_of(inc)
    check_tensor("logits", logits, by_node)
    if logits.dim() not in (1, 2) or logits.shape[0] != inc.nnz:
        raise ValueError(
            f"logits has shape {list(logits.shape)}; expected [{inc.nnz}] or [{inc.nnz}, H], "
            "a row for each incidence"
        )
    if _heads(logits) > WIDEST_ROW:
        raise ValueError(f"logits has {_heads(logits):,} heads; the limit is {WIDEST_ROW:,}")
    return logits, inc


def _heads(scalars: Tensor) -> int:
    return scalars.shape[1] if scalars.dim() == 2 else 1


def _forward(launch: Launcher, keep: bool, logits: Tensor, inc: Incidence) -> Tensors:
    rows, heads, out = inc._by_node, _heads(logits), empty(logits, logits.shape)
    workspace = accumulators(logits, rows.num_chunks * heads * 2)
    launch.softmax(logits, rows=rows, heads=heads, logits=logits, out=out, workspace=workspace)
    return (out,)


def _backward(
    launch: Launcher, grad: Tensor, needs: Needs, weights: Tensor, _: None, inc: Incidence
) -> Tensors:
    rows, heads, out = inc._by_node, _heads(grad), empty(grad, grad.shape)
    space = accumulators(grad, rows.num_chunks * heads)
    launch.center(grad, rows=rows, heads=heads, weight=weights, grad=grad, out=out, workspace=space)
    return (out,)


def _reference_backward(
    grad: Tensor, needs: Needs, weights: Tensor, _: None, inc: Incidence
) -> Tensors:
    nodes, terms = inc.hyperedge_index[0], widened(weights) * grad
    return (terms - weights * sum_by(terms, nodes, inc.num_nodes).index_select(0, nodes),)


_softmax = Operation(
    "softmax",
    check=_checked,
    reference=reference.softmax,
    forward=_forward,
    backward=_backward,
    save=lambda needs, out, logits: (out, None),
    reference_backward=_reference_backward,
)
