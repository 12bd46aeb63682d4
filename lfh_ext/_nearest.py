"""The nearest points to each query, from comparing every pair."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from . import _native

Metric = Literal["dot", "euclidean"]

MOST_NATIVE_COUNT = 256
"""The native search ranks by counting, which is quadratic in the count."""
_SIMILARITIES_AT_ONCE = {"cpu": 2**21, "cuda": 2**27}
_COST_OF_SPARSE_PRODUCT, _COST_OF_SPARSE_PAIR = 36, 48
"""In dense multiply-adds: one product of two non-zeros, and clearing and scanning one score."""
_ROWS_TO_ESTIMATE = 256


@torch.no_grad()
def exact_nearest(
    queries: Tensor,
    points: Tensor,
    count: int,
    *,
    exclude: Tensor | None = None,
    metric: Metric = "dot",
) -> Tensor:
    """As `nn.lfh.nearest.nearest`, but always comparing every pair.

    On a CPU, for a count below 256, the first of a tie wins and a NaN is never chosen.
    """
    queries, points = as_products(queries, points, count, metric)
    wanted = min(count + (exclude is not None), len(points))
    if not (wanted and len(queries)):
        found = torch.empty((len(queries), 0), dtype=torch.long, device=points.device)
    elif not points.is_cpu or wanted > MOST_NATIVE_COUNT or not points.shape[1]:
        found = _in_blocks(queries.to_dense(), points.to_dense(), wanted)
    elif cost_of_pair(queries, points) < points.shape[1]:
        found = sparse_search(points)(queries, wanted)
    else:
        found = among_dense(queries.to_dense(), points.to_dense(), wanted)
    return without(found, exclude, count)


def as_products(
    queries: Tensor, points: Tensor, count: int, metric: Metric
) -> tuple[Tensor, Tensor]:
    """Check a search, and return float rows whose largest inner products are its answers."""
    if queries.dim() != 2 or points.dim() != 2 or queries.shape[1] != points.shape[1]:
        raise ValueError(
            f"queries and points have shapes {list(queries.shape)} and {list(points.shape)}; "
            "expected [Q, D] and [N, D]"
        )
    if queries.device != points.device:
        raise ValueError(
            f"queries are on {queries.device}; expected {points.device}, as points are"
        )
    if count < 0:
        raise ValueError(f"count is {count}; expected 0 or more")
    if len(points) >= 2**31:
        raise ValueError(f"there are {len(points):,} points; the limit is {2**31 - 1:,}")
    if metric not in ("dot", "euclidean"):
        raise ValueError(f"metric is {metric!r}; expected 'dot' or 'euclidean'")
    dtype = _native.accumulator(points.dtype)
    queries, points = queries.to(dtype), points.to(dtype)
    if metric == "dot":
        return queries, points
    points, centre = lifted_points(points)
    return lifted_queries(queries, centre), points


def lifted_points(points: Tensor) -> tuple[Tensor, Tensor]:
    """Rows whose products with `lifted_queries` rank as distances do, and their centre."""
    # Far from the origin, the products would lose the differences to rounding.
    points = points.to_dense()
    centre = points.nan_to_num(0, 0, 0).mean(dim=0)
    points = points - centre
    return torch.cat([points, points.square().sum(dim=1, keepdim=True) / 2], dim=1), centre


def lifted_queries(queries: Tensor, centre: Tensor) -> Tensor:
    return F.pad(queries.to_dense() - centre, (0, 1), value=-1)


def without(found: Tensor, exclude: Tensor | None, count: int) -> Tensor:
    """The first `count` of each row but the excluded point, padded with -1."""
    if missing := count + (exclude is not None) - found.shape[1]:
        found = F.pad(found, (0, missing), value=-1)
    if exclude is None:
        return found
    if exclude.shape != found.shape[:1]:
        raise ValueError(f"exclude has shape {list(exclude.shape)}; expected [{len(found)}]")
    passed = (found[:, :count] == exclude[:, None]).cumsum(dim=1, dtype=torch.int32) > 0
    return found[:, 1:].where(passed, found[:, :count])


def cost_of_pair(queries: Tensor, points: Tensor) -> float:
    """What comparing a query with a point costs, in dense multiply-adds: the width at most."""
    width = points.shape[1]
    if width <= 2 * _COST_OF_SPARSE_PAIR:
        return width
    products = float(_density(queries) @ _density(points))
    return min(width, _COST_OF_SPARSE_PRODUCT * products + _COST_OF_SPARSE_PAIR)


def among_dense(queries: Tensor, points: Tensor, count: int, **lists: Tensor | int) -> Tensor:
    """The native search, on checked rows. `lists` are further fields of csrc/common/nearest.h."""
    out = torch.empty((len(queries), count), dtype=torch.long, device="cpu")
    _native.extension.nearest(
        points, num_queries=len(queries), num_points=len(points), width=points.shape[1],
        count=count, queries=queries.resolve_neg().contiguous(),
        points=points.resolve_neg().contiguous(), out=out, **lists,
    )  # fmt: skip
    return out


def _density(rows: Tensor) -> Tensor:
    """For each column, the share of rows that are not zero there."""
    if rows.layout is torch.strided:
        return (rows[:: 1 + len(rows) // _ROWS_TO_ESTIMATE] != 0).float().mean(dim=0)
    return _entries(rows)[1].bincount(minlength=rows.shape[1]).float() / len(rows)


def _entries(matrix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rows, columns and values of the non-zeros, row by row."""
    if matrix.layout is torch.strided:
        rows, columns = matrix.nonzero().T.contiguous()
        return rows, columns, matrix[rows, columns]
    matrix = matrix.to_sparse_coo().coalesce()
    rows, columns = matrix.indices().contiguous()
    return rows, columns, matrix.values().contiguous()


def sparse_search(points: Tensor) -> Callable[[Tensor, int], Tensor]:
    """From queries and a count to their nearest points, through each column's list of points."""
    rows, columns, values = _entries(points)
    by_column = columns.int().argsort(stable=True)
    return partial(
        _among_sparse, num_points=len(points), column_offsets=offsets_of(columns, points.shape[1]),
        column_points=rows[by_column].int(), column_values=values[by_column],
    )  # fmt: skip


def _among_sparse(queries: Tensor, count: int, **points: Tensor | int) -> Tensor:
    rows, columns, values = _entries(queries)
    out = torch.empty((len(queries), count), dtype=torch.long, device="cpu")
    _native.extension.sparse_nearest(
        values, num_queries=len(queries), count=count, query_offsets=offsets_of(rows, len(queries)),
        query_columns=columns, query_values=values, out=out, **points,
    )  # fmt: skip
    return out


def offsets_of(ids: Tensor, count: int) -> Tensor:
    """[count + 1]: where each id starts once the ids are sorted."""
    return F.pad(ids.bincount(minlength=count).cumsum(0), (1, 0))


def _in_blocks(queries: Tensor, points: Tensor, count: int) -> Tensor:
    block = max(64, _SIMILARITIES_AT_ONCE.get(points.device.type, 2**24) // len(points))
    out = torch.empty((len(queries), count), dtype=torch.long, device=points.device)
    for part, found in zip(queries.split(block), out.split(block), strict=True):
        found.copy_((part @ points.T).topk(count).indices)
    return out
