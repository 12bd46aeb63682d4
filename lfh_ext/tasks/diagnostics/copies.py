"""Finds rows that are copies of training rows, in all that the model reads of them."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ...encoding.scaling import Matrix, type_rows
from ..trained import Trained
from .columns import input_columns, link_matrices

_CELLS_AT_ONCE = 2**16


def are_copies(trained: Trained, nodes: Tensor, among: Tensor) -> Tensor:
    """[len(nodes)]: whether one of `among` has the same type, cells and links."""
    graph, found = trained.graph, torch.zeros(len(nodes), dtype=torch.bool)
    for node_type in graph.node_type[nodes].unique().tolist():
        links, random = link_matrices(trained, node_type), np.random.default_rng(0)
        digests = _digests(type_rows(graph, node_type), random)
        for column in input_columns(trained, node_type):
            if column.relation is not None and column.is_own:
                digests += _digests(links[column.relation], random)
        is_own, first = graph.node_type == node_type, graph.starts[node_type]
        asked, known = (digests[(some[is_own[some]] - first).numpy()] for some in (nodes, among))
        found[is_own[nodes]] = torch.from_numpy(np.isin(asked, known))
    return found


def _digests(rows: Matrix, random: np.random.Generator) -> np.ndarray:
    """64 bits for each row. They are sums of integers, so no rounding parts equal rows."""
    keys = random.integers(2**64, size=rows.shape[1], dtype=np.uint64) | np.uint64(1)
    if not isinstance(rows, np.ndarray):
        return csr_array((_scrambled(rows.data), rows.indices, rows.indptr), rows.shape) @ keys
    blocks = np.array_split(rows, 1 + rows.size // _CELLS_AT_ONCE)
    return np.concatenate([_scrambled(block) @ keys for block in blocks])


def _scrambled(values: np.ndarray) -> np.ndarray:
    """Each value's bits, mixed into the low ones, which round numbers leave empty. 0 stays 0."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # -0.0 becomes 0.0.
    bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ bits >> np.uint64(32)
