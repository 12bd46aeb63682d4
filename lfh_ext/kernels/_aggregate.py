"""Eq. 8: from nodes to the hyperedges that hold them."""

from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._allocator import empty
from ..incidence import Incidence
from . import reference
from ._checks import checked_members, heads_and_width
from ._operation import Launcher, Needs, Operation, Tensors, accumulators, differentiate
from ._plan import rows_for
from ._propagate import hop
from ._statistics import deviation, extreme
from ._torch_op import SHAPES_ONLY

REDUCTIONS = ("mean", "sum", "max", "min", "std")
_CACHED_WEIGHTS = 1 << 18


def aggregate(
    x: Tensor, inc: Incidence, weight: Tensor | None = None, reduce: str = "mean"
) -> Tensor:
    """Eq. 8: reduce `weight * x` over the nodes of each hyperedge. `inc.T` goes the other way.

    Args:
        x: [N, D] or [N, H, D].
        weight: [nnz], or [nnz, H] with heads; 1 by default.
        reduce: "mean" (divides by the sum of the weights), "sum", "max", "min" or "std":
            the deviation of `x` from that mean, weighted likewise, with no Bessel's correction.

    Returns:
        [M, D] or [M, H, D], in the dtype of `x`. An empty hyperedge gives zeros.

    Example:
        >>> aggregate(torch.tensor([[1.0], [3.0], [8.0]]), Incidence.from_groups([[0, 1], [2]]))
        tensor([[2.],
                [8.]])
    """
    if reduce == "mean" or reduce == "sum":
        return weighted_sum.checking(x, weight, inc, reduce == "mean")
    if reduce == "max" or reduce == "min":
        return extreme.checking(x, weight, inc, reduce == "min")
    if reduce == "std":
        x, weight, inc = checked_members(x, weight, inc)
        centres = weighted_sum(x.detach(), None if weight is None else weight.detach(), inc, True)
        return deviation(x, weight, centres, inc)
    raise ValueError(f"reduce is {reduce!r}; expected 'mean', 'sum', 'max', 'min' or 'std'")


def sum_forward(
    launch: Launcher, keep: bool, x: Tensor, weight: Tensor | None, inc: Incidence, mean: bool
) -> Tensors:
    if weight is None:
        return hop(launch, x, rows_for(launch, inc, x), None, None, mean), None
    if launch is not SHAPES_ONLY and not mean and _suits_a_hop(x, weight):
        return hop(launch, x, rows_for(launch, inc, x), weight, weighted=True), None
    rows, row = inc._by_edge, tuple(x.shape)[1:]
    heads, width = heads_and_width(row, weight)
    out, scale, staging = empty(x, (rows.num_rows, *row)), None, None
    if mean and keep:
        scale = empty(x, (rows.num_rows, heads), _native.accumulator(x.dtype))
    if rows.shuffled and _native.on_gpu(x):
        staging = accumulators(x, rows.nnz * heads)
    launch.aggregate(
        x, rows=rows, heads=heads, width=width, source=x, weight=weight, mean=mean, out=out,
        row_scale=scale, staging=staging,
        workspace=accumulators(x, rows.num_chunks * heads * (width + 1)),
    )  # fmt: skip
    return out, scale


def _suits_a_hop(x: Tensor, weight: Tensor) -> bool:
    """Its loops are quicker on short rows, as long as the weights are in the cache."""
    is_shared = weight.numel() == weight.shape[0]
    fits = is_shared and weight.shape[0] <= _CACHED_WEIGHTS
    return x.dtype is torch.float32 and not _native.on_gpu(x) and fits


def sum_backward(
    launch: Launcher,
    grad: Tensor,
    needs: Needs,
    scale: Tensor | None,
    out: None,
    x: Tensor | None,
    weight: Tensor | None,
    inc: Incidence,
    mean: bool,
) -> Tensors:
    """One gather over nodes gives both gradients. `x` is given where the weights need one."""
    if weight is None:
        if mean:
            scale = inc._cached(dtype := grad.dtype, _reciprocal_sizes, inc, dtype)
        return hop(launch, grad, rows_for(launch, inc.T, grad), scale), None
    if not mean and not needs[1]:
        return sum_forward(launch, False, grad, weight, inc.T, False)
    rows, row = inc._by_node, tuple(grad.shape)[1:]
    heads, width = heads_and_width(row, weight)
    grad_x = empty(grad, (rows.num_rows, *row)) if needs[0] else None
    grad_weight = staging = None
    if needs[1]:
        # In the accumulator's dtype; autograd rounds it to the weights'.
        grad_weight = empty(grad, weight.shape, _native.accumulator(grad.dtype))
    if _native.on_gpu(grad):
        staging = accumulators(grad, (2 if needs[1] else 1) * rows.nnz * heads)
    launch.aggregate(
        grad, rows=rows, heads=heads, width=width, source=grad, weight=weight, source_scale=scale,
        out=grad_x, own=x, dots=grad_weight, staging=staging,
        workspace=accumulators(grad, rows.num_chunks * heads * width),
    )  # fmt: skip
    if mean and needs[1]:
        launch.center(
            grad, rows=inc._by_edge, heads=heads, weight=weight, grad=grad_weight, row_scale=scale,
            out=grad_weight, workspace=accumulators(grad, inc._by_edge.num_chunks * heads),
        )  # fmt: skip
    return grad_x, grad_weight


def _reciprocal_sizes(inc: Incidence, dtype: torch.dtype) -> Tensor:
    return 1 / inc._by_edge.offsets().diff().clamp(min=1).to(_native.accumulator(dtype))


def _reference(x: Tensor, weight: Tensor | None, inc: Incidence, mean: bool) -> Tensor:
    return reference.aggregate(x, inc, weight, "mean" if mean else "sum")


def _reference_backward(grad: Tensor, needs: Needs, *saved: Any) -> Tensors:
    _, _, x, weight, inc, mean = saved
    if x is None:  # Only its own gradient is wanted, which does not depend on it.
        shape = (inc.num_nodes, *grad.shape[1:])
        x = inc._by_node.packed.new_zeros(shape, dtype=grad.dtype)
    return differentiate(_reference, grad, needs, x, weight, inc, mean)


weighted_sum = Operation(
    "aggregate",
    check=checked_members,
    reference=_reference,
    forward=sum_forward,
    backward=sum_backward,
    state=1,
    save=lambda needs, out, x, weight: (None, x if needs[1] else None, weight),
    reference_backward=_reference_backward,
)
