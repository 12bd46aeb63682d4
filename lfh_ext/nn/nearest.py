"""The points of largest inner product with each query: exactly, or from a FAISS index."""

from typing import Any

import torch
from torch import Tensor

_SIMILARITIES_AT_ONCE = {"cpu": 2**21, "cuda": 2**27}
PAIRS_FOR_A_POINT = 30_000
"""Indexing a point costs about as much as this many exact comparisons, and a query half that."""
_GROUP = 16
_LINKS, _BUILD_BREADTH, _SEARCH_BREADTH = 16, 40, 32
_BROADER_FROM = 50_000
"""Points. With more, the same breadth would find fewer of the nearest."""


@torch.no_grad()
def nearest(queries: Tensor, points: Tensor, count: int) -> Tensor:
    """[len(queries), count] numbers of points, nearest first, by whichever search is the faster.
    An approximate search gives -1 where it found too few."""
    pairs, indexed = len(queries) * len(points), len(points) + len(queries) / 2
    if points.is_cpu and pairs > PAIRS_FOR_A_POINT * indexed:
        return approximate_nearest(queries, points, count)
    block = max(64, _SIMILARITIES_AT_ONCE.get(points.device.type, 2**24) // len(points))
    out = torch.empty((len(queries), count), dtype=torch.long, device=points.device)
    for part, found in zip(queries.split(block), out.split(block), strict=True):
        found.copy_(_largest(part @ points.T, count))
    return out


def _largest(values: Tensor, count: int) -> Tensor:
    """As `topk(count).indices`, which on a CPU costs far more than the product does. The largest
    lie in the groups of largest maximum, or among the few columns that fill no group."""
    groups = values.shape[1] // _GROUP
    if groups < 4 * count or not values.is_cpu:
        return values.topk(count).indices
    maxima = values[:, : groups * _GROUP].unflatten(1, (_GROUP, groups)).amax(1)
    columns = maxima.topk(count, sorted=False).indices[:, :, None] + groups * torch.arange(_GROUP)
    rest = torch.arange(groups * _GROUP, values.shape[1]).expand(len(values), -1)
    columns = torch.cat([columns.flatten(1), rest], dim=1)
    return columns.gather(1, values.gather(1, columns).topk(count).indices)


def approximate_nearest(queries: Tensor, points: Tensor, count: int) -> Tensor:
    """By a hierarchical navigable small-world graph."""
    import faiss

    def array(rows: Tensor) -> Any:
        return rows.detach().float().contiguous().numpy()

    index = faiss.IndexHNSWFlat(points.shape[1], _LINKS, faiss.METRIC_INNER_PRODUCT)
    breadth = _SEARCH_BREADTH * max(1, len(points) / _BROADER_FROM) ** 0.4
    index.hnsw.efConstruction, index.hnsw.efSearch = _BUILD_BREADTH, max(int(breadth), 2 * count)
    threads = torch.get_num_threads()
    # Threads would insert in a different order each time, and one seed must give one result.
    faiss.omp_set_num_threads(1)
    try:
        index.add(array(points))
    finally:
        faiss.omp_set_num_threads(threads)
    return torch.from_numpy(index.search(array(queries), count)[1])
