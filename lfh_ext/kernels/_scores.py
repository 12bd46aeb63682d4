"""Eq. 11, unscaled: a dot product for each incidence."""

from torch import Tensor

from .._allocator import empty
from ..incidence import Incidence
from . import reference
from ._aggregate import sum_forward
from ._checks import checked_query_and_key
from ._operation import Launcher, Needs, Operation, Tensors


def scores(query: Tensor, key: Tensor, inc: Incidence) -> Tensor:
    """Eq. 11, unscaled: at each incidence, its node's `query` dot its hyperedge's `key`.

    Args:
        query: [N, H, D].
        key: [M, H, D].

    Returns:
        [nnz, H].
    """
    return _scores.checking(query, key, inc)


def _forward(launch: Launcher, keep: bool, query: Tensor, key: Tensor, inc: Incidence) -> Tensors:
    rows, other, (_, heads, width) = inc._by_node, inc._by_edge, query.shape
    out = empty(query, (rows.nnz, heads))
    # Rows in the caller's order write their scores in order. Failing that, the smaller side is
    # gathered, as more of it stays in cache.
    if rows.shuffled and (not other.shuffled or rows.num_rows < other.num_rows):
        rows, query, key = other, key, query
    launch.scores(query, rows=rows, heads=heads, width=width, own=query, source=key, out=out)
    return (out,)


def _backward(
    launch: Launcher,
    grad: Tensor,
    needs: Needs,
    _: None,
    query: Tensor,
    key: Tensor,
    inc: Incidence,
) -> Tensors:
    return (
        sum_forward(launch, False, key, grad, inc.T, False)[0] if needs[0] else None,
        sum_forward(launch, False, query, grad, inc, False)[0] if needs[1] else None,
    )


_scores = Operation(
    "scores",
    check=checked_query_and_key,
    reference=reference.scores,
    forward=_forward,
    backward=_backward,
)
