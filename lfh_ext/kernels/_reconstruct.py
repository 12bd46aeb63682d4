"""Eqs. 4 and 5: how well a hyperedge's members rebuild its target."""

from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._allocator import empty
from ..incidence import Incidence
from . import reference
from ._aggregate import sum_backward, sum_forward
from ._checks import checked_nodes_and_targets, checked_scalars
from ._operation import Launcher, Needs, Operation, Tensors, accumulators


def reconstruct(x: Tensor, inc: Incidence, weight: Tensor, target: Tensor) -> Tensor:
    """Eqs. 4, 5: the length of `sum(weight * x) - target` for each hyperedge.

    Args:
        x: [N, D].
        weight: [nnz].
        target: [M, D].

    Returns:
        [M]. Where it is zero, so is its gradient.
    """
    if isinstance(x, Tensor) and _native.on_gpu(x):
        x, weight, target, inc = _checked(x, weight, target, inc)
        if x.dtype.itemsize == 2:
            # A good fit is a small difference of large sums, which 16 bits would round away.
            wide = None if weight is None else weight.float()
            return _lengths(x.float(), wide, target.float(), inc).to(x.dtype)
    return _lengths.checking(x, weight, target, inc)


def _checked(x: Tensor, weight: Tensor | None, target: Tensor, inc: Incidence) -> tuple[Any, ...]:
    x, target = checked_nodes_and_targets(x, target, inc)
    if weight is not None:
        weight = checked_scalars("weight", weight, inc._by_node, x)
    return x, weight, target, inc


def _forward(
    launch: Launcher, keep: bool, x: Tensor, weight: Tensor | None, target: Tensor, inc: Incidence
) -> Tensors:
    """The state is each hyperedge's residual, which on a CPU is divided by its length."""
    if _native.on_gpu(x):
        residuals = sum_forward(launch, False, x, weight, inc, False)[0]
        residuals = torch.sub(target, residuals, out=residuals)
        return torch.linalg.vector_norm(residuals, dim=1), residuals if keep else None
    rows, width = inc._by_edge, x.shape[1]
    lengths, kept = empty(x, (rows.num_rows,)), empty(x, target.shape) if keep else None
    launch.residuals(
        x, rows=rows, width=width, source=x, weight=weight, target=target, directions=kept,
        lengths=lengths, workspace=accumulators(x, rows.num_chunks * width),
    )  # fmt: skip
    return lengths, kept


def _backward(launch: Launcher, grad: Tensor, needs: Needs, *saved: Any) -> Tensors:
    residuals, lengths, x, weight, _, inc = saved
    count, width = residuals.shape
    grad_target = empty(residuals, (count, width))
    if _native.on_gpu(grad):
        factors = (grad / lengths).masked_fill_(lengths == 0, 0)
        torch.mul(residuals, factors[:, None], out=grad_target)
    else:
        launch.norm_gradient(
            grad, count=count, width=width, directions=residuals, lengths=lengths, grad=grad,
            out=grad_target,
        )  # fmt: skip
    grad_x = grad_weight = None
    if needs[0] or needs[1]:
        # The sums' gradient is the targets' negated. The sign goes on the smallest tensors.
        negated = (
            weight if weight is None else _negated(launch, weight, empty(weight, weight.shape))
        )
        own = x if needs[1] else None
        grad_x, grad_weight = sum_backward(
            launch, grad_target, needs, None, None, own, negated, inc, False
        )
        if weight is None:
            _negated(launch, grad_x, grad_x)
        if needs[1]:
            _negated(launch, grad_weight, grad_weight)
    return grad_x, grad_weight, grad_target if needs[2] else None


def _negated(launch: Launcher, values: Tensor, out: Tensor) -> Tensor:
    if _native.on_gpu(values):
        return torch.neg(values, out=out)
    launch.negate(values, count=values.numel(), source=values, out=out)
    return out


_lengths = Operation(
    "reconstruct",
    check=_checked,
    reference=lambda x, weight, target, inc: reference.reconstruct(x, inc, weight, target),
    forward=_forward,
    backward=_backward,
    state=1,
    save=lambda needs, *tensors: tensors,
)
