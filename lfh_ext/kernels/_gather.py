"""From nodes to their incidences, and from incidences to their hyperedges."""

from math import prod
from typing import Any

import torch
from torch import Tensor

from .._rows import Rows
from ..incidence import Incidence
from . import reference
from ._aggregate import REDUCTIONS, aggregate, sum_backward
from ._checks import WIDEST_ROW, check_tensor, rows_of
from ._operation import Launcher, Needs, Operation, Tensors, _needs_reference
from ._propagate import hop


def gather(x: Tensor, inc: Incidence) -> Tensor:
    """Each incidence's node: `x[hyperedge_index[0]]`, with a backward pass in a fixed order.

    Args:
        x: [N, ...].
        inc: `inc.T` gives each incidence's hyperedge, from [M, ...].

    Returns:
        [nnz, ...].

    Example:
        >>> gather(torch.tensor([10.0, 20.0]), Incidence.from_groups([[1, 0], [1]]))
        tensor([20., 10., 20.])
    """
    return _with_rows_of(x, _gather.checking(x, inc))


def reduce(values: Tensor, inc: Incidence, reduce: str = "mean") -> Tensor:
    """Reduce values on incidences over each hyperedge.

    Args:
        values: [nnz, ...].
        inc: `inc.T` reduces over each node.
        reduce: any of `aggregate`'s.

    Returns:
        [M, ...]. An empty hyperedge gives zeros.

    Example:
        >>> reduce(torch.tensor([1.0, 2.0, 7.0]), Incidence.from_groups([[1, 0], [1]]))
        tensor([1.5000, 7.0000])
    """
    if reduce == "mean" or reduce == "sum":
        return _with_rows_of(values, _sum.checking(values, inc, reduce == "mean"))
    matrix = _checked_values(values, inc, False)[0]
    if reduce in REDUCTIONS and _needs_reference((matrix,)):
        out = reference.reduce(matrix, inc, reduce)
    else:
        out = aggregate(matrix, _split_members(inc), None, reduce)
    return _with_rows_of(values, out)


def _checked_nodes(x: Tensor, inc: Incidence) -> tuple[Any, ...]:
    _check_rows("x", x, inc, rows_of(inc)[0].num_rows, "node")
    return _as_matrix(x), inc


def _checked_values(values: Tensor, inc: Incidence, mean: bool) -> tuple[Any, ...]:
    _check_rows("values", values, inc, rows_of(inc)[0].nnz, "incidence")
    return _as_matrix(values), inc, mean


def _check_rows(name: str, tensor: Tensor, inc: Incidence, count: int, kind: str) -> None:
    check_tensor(name, tensor, rows_of(inc)[0])
    if not tensor.dim() or tensor.shape[0] != count:
        raise ValueError(
            f"{name} has shape {list(tensor.shape)}; expected [{count}, ...], "
            f"a row for each {kind} of inc"
        )
    if (size := prod(tensor.shape[1:])) > WIDEST_ROW:
        raise ValueError(f"{name} has {size:,} values in a row; the limit is {WIDEST_ROW:,}")


def _as_matrix(tensor: Tensor) -> Tensor:
    if tensor.dim() == 2:
        return tensor
    return tensor.reshape(tensor.shape[0], prod(tensor.shape[1:]))


def _with_rows_of(given: Tensor, matrix: Tensor) -> Tensor:
    return matrix if given.dim() == 2 else matrix.view(matrix.shape[0], *given.shape[1:])


def _split_members(inc: Incidence) -> Incidence:
    """The same hyperedges, in which each incidence is a node of its own."""

    def build() -> Incidence:
        rows, nnz = inc._by_edge, inc.nnz
        places = torch.arange(nnz + 1, dtype=torch.int32, device=inc.device)
        edges = inc.hyperedge_index[1].int()
        # Laid out as in csrc/common/rows.h. Nothing is sorted, so a GPU is not waited for.
        no_chunks = places.new_zeros(2 * (2 * nnz // rows.chunk_length))
        singles = torch.cat([places, edges, places[:nnz], no_chunks, places[:nnz]])
        rest = rows.packed[rows.num_rows + 1 + nnz :]
        grouped = torch.cat([rows.offsets(), rows.positions(), rest])
        return Incidence._trusted(
            Rows(singles, nnz, rows.num_rows, nnz, rows.chunk_length, 0, 1, 0),
            Rows(grouped, rows.num_rows, nnz, *rows[3:]),
        )

    return inc._cached("split members", build)


def _gather_forward(launch: Launcher, keep: bool, x: Tensor, inc: Incidence) -> Tensors:
    return (hop(launch, x, _split_members(inc.T)._by_node),)


def _sum_forward(
    launch: Launcher, keep: bool, values: Tensor, inc: Incidence, mean: bool
) -> Tensors:
    return (hop(launch, values, _split_members(inc)._by_edge, mean=mean),)


def _gather_backward(launch: Launcher, grad: Tensor, needs: Needs, *saved: Any) -> Tensors:
    return _sum_forward(launch, False, grad, saved[2].T, False)


def _sum_backward(launch: Launcher, grad: Tensor, needs: Needs, *saved: Any) -> Tensors:
    _, _, inc, mean = saved
    return sum_backward(launch, grad, needs, None, None, None, None, _split_members(inc), mean)[:1]


def _sum_reference_backward(grad: Tensor, needs: Needs, *saved: Any) -> Tensors:
    _, _, inc, mean = saved
    spread = reference.gather(grad, inc.T)
    return (spread / inc.edge_degrees()[inc.hyperedge_index[1], None] if mean else spread,)


_gather = Operation(
    "gather",
    check=_checked_nodes,
    reference=reference.gather,
    forward=_gather_forward,
    backward=_gather_backward,
    save=lambda *_: (None, None),
    reference_backward=lambda grad, needs, out, x, inc: (reference.reduce(grad, inc.T, "sum"),),
)
_sum = Operation(
    "reduce",
    check=_checked_values,
    reference=lambda values, inc, mean: reference.reduce(values, inc, "mean" if mean else "sum"),
    forward=_sum_forward,
    backward=_sum_backward,
    save=lambda *_: (None, None),
    reference_backward=_sum_reference_backward,
)
