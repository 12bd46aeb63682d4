"""The nearest points to each query: exactly, or from an index."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ..._nearest import (
    MOST_NATIVE_COUNT,
    Metric,
    among_dense,
    as_products,
    cost_of_pair,
    exact_nearest,
    lifted_points,
    lifted_queries,
    sparse_search,
    without,
)
from .approximate_search import InvertedLists

PAIRS_FOR_A_POINT, _POINTS_FOR_AN_INDEX = 5000, 50_000
"""In an index, a point or a query costs about this many exact comparisons of dense rows. Counting
further points for the index itself keeps the search exact wherever that takes under a second."""
_SAMPLE = 512


@torch.no_grad()
def nearest(
    queries: Tensor,
    points: Tensor,
    count: int,
    *,
    exclude: Tensor | None = None,
    metric: Metric = "dot",
) -> Tensor:
    """The nearest points to each query: from an index where a CPU would take long to be exact.

    Args:
        queries, points: [Q, D] and [N, D], dense or sparse.
        count: how many points each query gets.
        exclude: [Q], a point that each query may not get, or -1.
        metric: the largest inner product, or the least distance.

    Returns:
        [Q, count] numbers of points, nearest first, and -1 where there are too few.
    """
    queries, points = as_products(queries, points, count, metric)
    if not (count and _pays_for_an_index(queries, points)):
        return exact_nearest(queries, points, count, exclude=exclude)
    wanted = min(count + (exclude is not None), len(points))
    return without(_index_for(queries, points, wanted)(queries, wanted), exclude, count)


class PointSearch:
    """As `nearest`, among dense points on the CPU that are prepared once. They alone decide how
    they are searched, so a query gets the same answer whichever others come with it.

    Attributes:
        count: how many points each query gets. It leaves one over, to be excluded.
    """

    @torch.no_grad()
    def __init__(self, points: Tensor, count: int, metric: Metric = "dot") -> None:
        self.points, self.count, self._centre = points, max(0, min(count, len(points) - 1)), None
        if metric == "euclidean":
            points, self._centre = lifted_points(points)
        self._search: Callable[[Tensor, int], Tensor] = partial(_among, points)
        if _pays_for_an_index(points, points):
            self._search = _index_for(points, points, self.count + 1)
        elif self.count < MOST_NATIVE_COUNT and cost_of_pair(points, points) < points.shape[1]:
            self._search = sparse_search(points)

    def __call__(self, queries: Tensor, exclude: Tensor) -> Tensor:
        """[Q, count] numbers of points, nearest first, without each query's point in `exclude`."""
        return without(self.nearest(queries), exclude, self.count)

    @torch.no_grad()
    def nearest(self, queries: Tensor) -> Tensor:
        """With the one that is left over, if there are any points."""
        wanted = min(self.count + 1, len(self.points))
        if not (wanted and len(queries)):
            return torch.empty(len(queries), wanted, dtype=torch.long)
        if self._centre is not None:
            queries = lifted_queries(queries, self._centre)
        return self._search(queries, wanted)


def _pays_for_an_index(queries: Tensor, points: Tensor) -> bool:
    pairs, indexed = len(queries) * len(points), len(points) + len(queries) + _POINTS_FOR_AN_INDEX
    budget = PAIRS_FOR_A_POINT * indexed
    return (
        points.is_cpu
        and pairs > budget
        and pairs * cost_of_pair(queries, points) > budget * points.shape[1]
    )


def _index_for(queries: Tensor, points: Tensor, count: int) -> InvertedLists:
    rows = torch.randperm(len(queries), generator=torch.Generator().manual_seed(0))[:_SAMPLE]
    sample, points = queries.index_select(0, rows).to_dense(), points.to_dense()
    return InvertedLists(points, sample, exact_nearest(sample, points, count))


def _among(points: Tensor, queries: Tensor, count: int) -> Tensor:
    is_native = count <= MOST_NATIVE_COUNT and points.shape[1]
    return (among_dense if is_native else exact_nearest)(queries, points, count)
