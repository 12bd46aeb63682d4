"""Joins what is given for each type of node into the arrays of one graph."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._indices import check_integers, check_nodes

UNLABELLED = -1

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
    if isinstance(matrix, np.ndarray) and matrix.dtype == np.float16:
        return torch.from_numpy(np.require(matrix, requirements="W"))
    block = as_matrix(matrix)
    return torch.from_numpy(block) if isinstance(block, np.ndarray) else _sparse([block])


def diagonal(parts: Sequence[Any]) -> Tensor:
    """Each part in rows and columns of its own. A number stands for rows without columns."""
    blocks = [
        np.empty((int(p), 0), np.float32) if isinstance(p, Integral) else as_matrix(p)
        for p in parts
    ]
    if len(blocks) == 1:
        return as_features(blocks[0])
    corners = np.cumsum([(0, 0), *(block.shape for block in blocks)], axis=0)
    filled = sum(np.count_nonzero(b) if isinstance(b, np.ndarray) else b.nnz for b in blocks)
    if filled < _DENSE_FROM * corners[-1].prod():
        return _sparse(blocks)
    dense = np.zeros(corners[-1], np.result_type(*(block.dtype for block in blocks)))
    for block, (first, end) in zip(blocks, pairwise(corners), strict=True):
        place = dense[first[0] : end[0], first[1] : end[1]]
        if isinstance(block, np.ndarray) or not place.flags.c_contiguous:
            place[:] = block if isinstance(block, np.ndarray) else block.toarray()
        else:
            block.astype(dense.dtype, copy=False).toarray(out=place)
    return torch.from_numpy(dense)


def as_matrix(matrix: Any) -> Any:
    """A NumPy array or a canonical CSR matrix, of float32 or float64."""
    if isinstance(matrix, Tensor):
        matrix = matrix.detach().cpu()
        matrix = matrix if matrix.dtype == torch.float64 else matrix.float()
        if matrix.layout == torch.strided:
            return matrix.numpy()
        from scipy.sparse import coo_array

        entries = matrix.to_sparse_coo().coalesce()
        matrix = coo_array((entries.values().numpy(), entries.indices().numpy()), entries.shape)
    dtype = np.float64 if matrix.dtype == np.float64 else np.float32
    if not hasattr(matrix, "tocsr"):
        return np.require(np.asarray(matrix), dtype, "W")
    rows = matrix.tocsr().astype(dtype, copy=False)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _sparse(blocks: Sequence[Any]) -> Tensor:
    from scipy.sparse import coo_array

    entries = [coo_array(block) for block in blocks]
    index, corner, first = np.empty((2, sum(e.nnz for e in entries)), np.int64), np.zeros(2, int), 0
    for part in entries:
        for side in range(2):
            np.add(part.coords[side], corner[side], out=index[side, first : first + part.nnz])
        corner, first = corner + part.shape, first + part.nnz
    values = torch.from_numpy(np.concatenate([part.data for part in entries]))
    return torch.sparse_coo_tensor(
        torch.from_numpy(index), values, corner.tolist(), check_invariants=False, is_coalesced=True
    )


def stacked_edges(
    edges: Mapping[tuple[str, str, str], Any], counts: Mapping[str, int]
) -> tuple[Tensor, Tensor]:
    """The edge index, and each edge's relation."""
    parts = [torch.empty(2, 0, dtype=torch.long)]
    for key, index in edges.items():
        if len(index) != 2:
            raise ValueError(f"relation {key} has {len(index)} rows; expected [2, E]")
        sides = zip(index, key[::2], strict=True)
        parts.append(torch.stack([_numbered(f"relation {key}", *side, counts) for side in sides]))
    sizes = torch.tensor([part.shape[1] for part in parts[1:]], dtype=torch.long)
    return torch.cat(parts, dim=1), torch.repeat_interleave(sizes)


def stacked_split(split: Mapping[str, Sequence[Any]], counts: Mapping[str, int]) -> list[Tensor]:
    by_type = [
        [_numbered(f"the split of {name}", part, name, counts) for part in parts]
        for name, parts in split.items()
    ]
    return [torch.cat(parts) for parts in zip(*by_type, strict=True)]


def _numbered(what: str, local: Any, name: str, counts: Mapping[str, int]) -> Tensor:
    local = torch.as_tensor(local, dtype=None if len(local) else torch.long).cpu()
    check_integers(what, local, (None,))
    check_nodes(what, local, counts[name])
    return local.long() + sum(list(counts.values())[: list(counts).index(name)])


def stacked_labels(labels: Mapping[str, Any], counts: Mapping[str, int]) -> Tensor:
    given = {name: torch.as_tensor(part).cpu() for name, part in labels.items()}
    width = next(iter(given.values())).shape[1:]
    for name, part in given.items():
        if part.shape != (counts[name], *width):
            raise ValueError(
                f"the labels of {name} have shape {list(part.shape)}; "
                f"expected {[counts[name], *width]}"
            )
    return torch.cat(
        [given.get(name, torch.full((n, *width), UNLABELLED)) for name, n in counts.items()]
    )


def stacked_numbers(
    what: str, given: Mapping[Any, Any] | None, counts: Mapping[Any, int]
) -> Tensor | None:
    """A number for each node of the types, or each edge of the relations; NaN for other ones."""
    if not given:
        return None
    parts = {key: torch.full((n,), torch.nan, dtype=torch.float64) for key, n in counts.items()}
    for key, part in given.items():
        if key not in counts:
            raise ValueError(f"{what} are given for {key}, which is none of {list(counts)}")
        parts[key] = torch.as_tensor(part, dtype=torch.float64).cpu()
        if parts[key].shape != (counts[key],):
            shape = list(parts[key].shape)
            raise ValueError(f"the {what} of {key} have shape {shape}; expected [{counts[key]}]")
    return torch.cat(list(parts.values()))


def class_matrix(nodes: np.ndarray, classes: np.ndarray, count: int, width: int) -> np.ndarray:
    """Labels from pairs, for `Graph`: [count], or [count, width] if a node has several."""
    labels = np.full(count, UNLABELLED)
    labels[nodes] = classes
    if (labels[nodes] != classes).any():
        labels = np.full((count, width), UNLABELLED, np.int8)
        labels[nodes] = 0
        labels[nodes, classes] = 1
    return labels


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
