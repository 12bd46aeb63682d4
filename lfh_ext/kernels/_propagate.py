"""Gathers without a weight for each incidence: one hop, and the two hops of a convolution."""

from math import log2
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._allocator import empty
from .._native import accumulator
from .._rows import Rows
from ..incidence import Incidence
from . import reference
from ._checks import check_features, check_tensor, checked_number, in_one_dtype, rows_of
from ._operation import Launcher, Needs, Operation, Tensors, accumulators, differentiate
from ._plan import rows_for
from ._torch_op import SHAPES_ONLY
from .reference._segments import widened

_USES_IN_A_SLAB = 8
"""Of a node's accumulator, on average: enough to outweigh clearing it and adding it up."""
_MOST_SLABS, _CACHED_VALUES = 16, 1 << 21


def propagate(
    x: Tensor,
    inc: Incidence,
    *,
    source_scale: Tensor | None = None,
    edge_scale: Tensor | None = None,
    target_scale: Tensor | None = None,
    add: Tensor | None = None,
    add_scale: float = 1.0,
    bias: Tensor | None = None,
) -> Tensor:
    """From nodes to their hyperedges and back, as one operation.

    With H the incidence matrix, and each scale a diagonal matrix, it computes
    `target_scale H edge_scale H^T source_scale x + add_scale * add + bias`.

    Args:
        x: [N, D].
        source_scale, edge_scale, target_scale: [N], [M] and [N]; 1 by default.
        add: [N, D], such as a residual.
        bias: [D].

    Returns:
        [N, D].

    Example:
        >>> inc = Incidence.from_groups([[0, 1], [1, 2]])
        >>> means = {"edge_scale": 1 / inc.edge_degrees(), "target_scale": 1 / inc.node_degrees()}
        >>> propagate(torch.tensor([[0.0], [2.0], [6.0]]), inc, **means).flatten()
        tensor([1.0000, 2.5000, 4.0000])
    """
    return _propagate.checking(x, add, bias, source_scale, edge_scale, target_scale, inc, add_scale)


def _checked(x: Tensor, add: Tensor | None, bias: Tensor | None, *rest: Any) -> tuple[Any, ...]:
    source_scale, edge_scale, target_scale, inc, add_scale = rest
    by_node, by_edge = rows_of(inc)
    width = check_features("x", x, by_node, "node", (2,))
    if add is not None:
        _check_shape("add", add, x.shape, by_node)
    if bias is not None:
        _check_shape("bias", bias, (width,), by_node)
    dtype = x.dtype
    if (add is not None and add.dtype != dtype) or (bias is not None and bias.dtype != dtype):
        given = {name: t for name, t in {"x": x, "add": add, "bias": bias}.items() if t is not None}
        given = dict(zip(given, in_one_dtype(**given), strict=True))
        x, add, bias = given["x"], given.get("add"), given.get("bias")
    dtype = accumulator(x.dtype)
    scales = (
        _checked_scale("source_scale", source_scale, by_node, dtype),
        _checked_scale("edge_scale", edge_scale, by_edge, dtype),
        _checked_scale("target_scale", target_scale, by_node, dtype),
    )
    return x, add, bias, *scales, inc, checked_number("add_scale", add_scale)


def _check_shape(name: str, tensor: Tensor, shape: tuple[int, ...], rows: Rows) -> None:
    check_tensor(name, tensor, rows)
    if tensor.shape != shape:
        raise ValueError(f"{name} has shape {list(tensor.shape)}; expected {list(shape)}")


def _checked_scale(name: str, scale: Tensor | None, rows: Rows, dtype: torch.dtype) -> Any:
    if scale is None:
        return None
    _check_shape(name, scale, (rows.num_rows,), rows)
    return scale if scale.dtype is dtype else scale.to(dtype)


def hop(
    launch: Launcher,
    x: Tensor,
    rows: Rows,
    source_scale: Tensor | None = None,
    row_scale: Tensor | None = None,
    mean: bool = False,
    add: Tensor | None = None,
    add_scale: float | None = None,
    bias: Tensor | None = None,
    weighted: bool = False,
) -> Tensor:
    """`Hop` or `WeightedHop` of csrc/common/hop.h, on x [columns, D] or [columns, H, D]."""
    shape = x.shape
    if len(shape) == 2:
        out = empty(x, (rows.num_rows, width := shape[1]))
    else:
        out, width = empty(x, (rows.num_rows, shape[1], shape[2])), shape[1] * shape[2]
    (launch.weighted_hop if weighted else launch.hop)(
        x, rows=rows, width=width, source=x, source_scale=source_scale, row_scale=row_scale,
        mean=mean, add=add, add_scale=add_scale, bias=bias, out=out,
        workspace=accumulators(x, rows.num_chunks * width) if rows.num_chunks else None,
    )  # fmt: skip
    return out


def _two_hops(
    launch: Launcher,
    x: Tensor,
    inc: Incidence,
    source_scale: Tensor | None,
    edge_scale: Tensor | None,
    target_scale: Tensor | None,
    add: Tensor | None = None,
    add_scale: float | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    rows = inc._by_edge
    slabs = 0 if launch is SHAPES_ONLY else _slabs(rows, x)
    if not slabs:
        edges = hop(launch, x, rows_for(launch, inc, x), source_scale, edge_scale)
        rows = rows_for(launch, inc.T, edges)
        return hop(launch, edges, rows, None, target_scale, False, add, add_scale, bias)
    nodes, width = x.shape
    out, padded = empty(x, (nodes, width)), width + -width % 16
    launch.round_trip(
        x, by_edge=rows, width=width, padded_width=padded, slabs=slabs, source=x,
        source_scale=source_scale, edge_scale=edge_scale, target_scale=target_scale, add=add,
        add_scale=add_scale, bias=bias, out=out,
        workspace=accumulators(x, (slabs + 1) * nodes * padded),
    )  # fmt: skip
    return out


def _slabs(rows: Rows, x: Tensor) -> int:
    """For `RoundTrip` of csrc/common/round_trip.h, or 0 where two separate hops are faster.

    It pays where the nodes' rows stay in the cache and the hyperedges' would not.
    """
    nodes = rows.num_columns
    if rows.nnz < 4 * _USES_IN_A_SLAB * nodes or rows.num_rows < 8 * nodes or rows.num_chunks:
        return 0
    if _native.on_gpu(x) or x.numel() > _CACHED_VALUES:
        return 0
    return min(_MOST_SLABS, 2 ** int(log2(rows.nnz / (_USES_IN_A_SLAB * nodes))))


def _forward(
    launch: Launcher,
    keep: bool,
    x: Tensor,
    add: Tensor | None,
    bias: Tensor | None,
    source_scale: Tensor | None,
    edge_scale: Tensor | None,
    target_scale: Tensor | None,
    inc: Incidence,
    add_scale: float,
) -> Tensors:
    scales = (source_scale, edge_scale, target_scale)
    return (_two_hops(launch, x, inc, *scales, add, add_scale, bias),)


def _backward(launch: Launcher, grad: Tensor, needs: Needs, *saved: Any) -> Tensors:
    _, x, _, _, source_scale, edge_scale, target_scale, inc, add_scale = saved
    by_node, by_edge = inc._by_node, inc._by_edge
    grads: list[Tensor | None] = [None] * 6
    if x is not None:
        # The scales' gradients are dot products of unscaled sums, which could overflow 16 bits.
        x, wide = widened(x), widened(grad)
        inward = hop(launch, x, by_edge, source_scale)
        outward = hop(launch, wide, by_edge, target_scale)
        if needs[0] or needs[3]:
            back = hop(launch, outward, by_node, edge_scale)
            grads[0] = back if source_scale is None else back * source_scale[:, None]
            grads[3] = (x * back).sum(dim=1) if needs[3] else None
        if needs[4]:
            grads[4] = (inward * outward).sum(dim=1)
        if needs[5]:
            grads[5] = (wide * hop(launch, inward, by_node, edge_scale)).sum(dim=1)
    elif needs[0]:
        grads[0] = _two_hops(launch, grad, inc, target_scale, edge_scale, source_scale)
    if needs[1]:
        grads[1] = torch.mul(grad, add_scale, out=empty(grad, grad.shape))
    if needs[2]:
        grads[2] = grad.sum(dim=0)
    return tuple(grads)


def _reference(x: Tensor, add: Tensor | None, bias: Tensor | None, *rest: Any) -> Tensor:
    *scales, inc, add_scale = rest
    named = dict(zip(("source_scale", "edge_scale", "target_scale"), scales, strict=True))
    return reference.propagate(x, inc, add=add, add_scale=add_scale, bias=bias, **named)


def _reference_backward(grad: Tensor, needs: Needs, _: None, x: Any, *rest: Any) -> Tensors:
    # No gradient depends on the tensors that were not saved, so zeros stand in for them.
    zeros = rest[5]._by_node.packed.new_zeros(grad.shape, dtype=grad.dtype)
    bias = zeros.new_zeros(grad.shape[1:])
    return differentiate(_reference, grad, needs, zeros if x is None else x, zeros, bias, *rest[2:])


def _save(needs: Needs, out: Tensor, x: Tensor, add: Any, bias: Any, *scales: Any) -> Tensors:
    return None, x if needs[3] or needs[4] or needs[5] else None, None, None, *scales


_propagate = Operation(
    "propagate",
    check=_checked,
    reference=_reference,
    forward=_forward,
    backward=_backward,
    save=_save,
    reference_backward=_reference_backward,
)
