"""Joins what is given for each type of node into the arrays of one graph."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

_DENSE_FROM = 0.25
"""The share of non-zeros above which a dense matrix is smaller than a sparse one."""


def count_of(name: str, part: Any) -> int:
    if isinstance(part, Integral):
        return int(part)
    if len(getattr(part, "shape", ())) != 2:
        found = list(part.shape) if hasattr(part, "shape") else type(part).__name__
        raise ValueError(f"type {name!r} is given as {found}; expected features [n, width] or n")
    return part.shape[0]


def as_features(matrix: Any) -> Tensor:
    """Any matrix as a floating-point tensor on the CPU: dense, or coalesced COO."""
    if hasattr(matrix, "tocsr"):
        rows = matrix.tocsr()
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        index = np.empty((2, rows.nnz), np.int64)
        index[0], index[1] = rows.tocoo(copy=False).coords
        matrix = _sorted_coo(torch.from_numpy(index), torch.tensor(rows.data), rows.shape)
    matrix = torch.as_tensor(matrix).detach().cpu()
    if matrix.dtype not in (torch.float32, torch.float64):
        matrix = matrix.float()
    return matrix if matrix.layout == torch.strided else matrix.to_sparse_coo().coalesce()


def diagonal(parts: Sequence[Any]) -> Tensor:
    """Each part in rows and columns of its own. A number stands for rows without columns."""
    blocks = [torch.empty(int(p), 0) if isinstance(p, Integral) else as_features(p) for p in parts]
    if len(blocks) == 1:
        return blocks[0]
    corners = np.cumsum([(0, 0), *(block.shape for block in blocks)], axis=0)
    shape = corners[-1].tolist()
    filled = sum(len(b.values()) if b.is_sparse else int(b.count_nonzero()) for b in blocks)
    if filled >= _DENSE_FROM * shape[0] * shape[1]:
        return torch.block_diag(*(block.to_dense() for block in blocks))
    blocks = [block.to_sparse_coo() for block in blocks]
    places = [b.indices() + torch.tensor(c)[:, None] for b, c in zip(blocks, corners, strict=False)]
    return _sorted_coo(torch.cat(places, dim=1), torch.cat([b.values() for b in blocks]), shape)


def _sorted_coo(index: Tensor, values: Tensor, shape: Sequence[int]) -> Tensor:
    return torch.sparse_coo_tensor(index, values, shape, check_invariants=False, is_coalesced=True)


def stacked_labels(labels: Mapping[str, Any], counts: Mapping[str, int], fill: int) -> Tensor:
    given = {name: torch.as_tensor(part).cpu() for name, part in labels.items()}
    width = next(iter(given.values())).shape[1:]
    for name, part in given.items():
        if part.shape != (counts[name], *width):
            raise ValueError(
                f"the labels of {name} have shape {list(part.shape)}; "
                f"expected {[counts[name], *width]}"
            )
    return torch.cat([given.get(name, torch.full((n, *width), fill)) for name, n in counts.items()])


def stacked_ids(ids: Mapping[str, Any], counts: Mapping[str, int]) -> np.ndarray:
    """A type without ids has its own numbers from 0."""
    parts = {name: np.arange(count) for name, count in counts.items()}
    for name, given in ids.items():
        parts[name] = as_ids(given)
        if len(given) != counts[name]:
            raise ValueError(f"there are {len(given)} ids for {counts[name]} nodes of type {name}")
        if len(set(listed := parts[name].tolist())) < len(listed):
            repeated = Counter(listed).most_common(1)[0][0]
            raise ValueError(f"two nodes of type {name} have the id {repeated!r}")
    return np.concatenate(list(parts.values()))


def as_ids(given: Any) -> np.ndarray:
    """Integers, or else objects: NumPy would turn a mixture into text, and tuples into rows."""
    if isinstance(given, np.ndarray | Tensor):
        given = np.asarray(given)
        return given.astype(np.int64 if given.dtype.kind == "i" else object, copy=False)
    return np.fromiter(given, object)
