"""Brings features of any kind (0/1, counts, signed, any unit) to one scale. No label is used."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ..graph import Graph
from ..incidence import Incidence
from .inputs import Features, SparseRows

_DENSE_FROM = 0.25
"""The share of non-zeros above which a matrix product beats a gather."""
_DENSE_CELLS_AT_ONCE = 2**23


class ColumnScales(NamedTuple):
    """For one type of node. Measurements are standardised. Words are weighted by rarity, and each
    node's have length 1 together where their values are typical."""

    columns: np.ndarray
    """Those that the type fills; the rest of this is in their order."""
    unit: np.ndarray
    rarity: np.ndarray
    """0 for a measurement."""
    mean: np.ndarray
    spread: np.ndarray
    """With `mean`, for the measurements alone."""
    facts: np.ndarray
    """The share of cells that are filled, and the words' share of those."""

    @classmethod
    def fit(cls, graph: Graph, kind: int) -> "ColumnScales":
        rows = _sample_of_rows(graph, kind)
        filled = np.bincount(rows.indices, minlength=rows.shape[1])
        # A sample of dense rows may miss a column that others fill.
        columns = (
            np.flatnonzero(filled) if rows.shape[0] == graph.counts[kind] else filled.argsort()
        )
        columns.sort()
        rows, filled = rows[:, columns], filled[columns]
        count, width = rows.shape

        def column_means(values: np.ndarray) -> np.ndarray:
            return np.bincount(rows.indices, values, width) / filled.clip(min=1)

        logs = np.log(abs(rows.data))
        typical = column_means(logs)
        variance = column_means((logs - typical[rows.indices]) ** 2)
        unsigned = column_means(rows.data < 0) == 0
        # Counts that span decades take a unit at their low end, so that small ones differ from 0.
        unit = np.exp(typical - unsigned * np.sqrt(variance))
        if graph.measurements is None:
            is_measurement = ((variance > 1e-24) | ~unsigned) & (filled > count / 2)
        else:
            is_measurement = graph.measurements.cpu().numpy()[columns]
        values = _compressed(rows[:, is_measurement], unit[is_measurement]).toarray()
        spread, per_row = values.std(axis=0), (rows.nnz + (values == 0).sum()) / count
        # A measurement weighs as much as one word of a typical node.
        spread = np.where(spread > 1e-12, spread * np.sqrt(per_row), np.inf)
        rarity = np.where(is_measurement, 0, np.log((1 + count) / (1 + filled)) + 1)
        facts = [per_row / max(width, 1), 1 - values.shape[1] / max(per_row, 1e-9)]
        return cls(columns, unit, rarity, values.mean(axis=0), spread, np.array(facts))

    @property
    def is_text(self) -> bool:
        """Whether words make up nearly all of a typical row, so that its length means nothing."""
        return bool(self.facts[1] > 0.75)

    def apply(self, graph: Graph, kind: int) -> Features:
        """The type's scaled float32 features, on the CPU."""
        parts = (self._scaled(rows[:, self.columns]) for rows in _blocks_of_rows(graph, kind))
        if self.facts[0] > _DENSE_FROM or not len(self.columns):
            out, first = torch.empty(graph.counts[kind], len(self.columns)), 0
            for part in parts:
                out[first : (first := first + part.shape[0])] = torch.from_numpy(part.toarray())
            return out
        from scipy.sparse import vstack

        return SparseRows(*Incidence.from_sparse(vstack(list(parts)).T))

    def _scaled(self, rows: csr_array) -> csr_array:
        rows, measurements = _compressed(rows, self.unit), np.flatnonzero(self.rarity == 0)
        measured = csr_array((rows[:, measurements].toarray() - self.mean) / self.spread)
        # Normalised before the values come in, which would otherwise lose a lone word's size.
        rarity = self.rarity[rows.indices]
        lengths = np.sqrt(csr_array((rarity**2, rows.indices, rows.indptr), rows.shape).sum(axis=1))
        rows.data *= rarity / lengths.clip(min=1e-9).repeat(np.diff(rows.indptr))
        in_place = (measured.data, measurements[measured.indices], measured.indptr)
        return (rows + csr_array(in_place, rows.shape)).astype(np.float32)


def _compressed(rows: csr_array, unit: np.ndarray) -> csr_array:
    """asinh is linear near a column's typical value, and logarithmic for its outliers."""
    values = np.arcsinh(rows.data / unit[rows.indices]) / np.arcsinh(1)
    return csr_array((values, rows.indices, rows.indptr), rows.shape)


def _sample_of_rows(graph: Graph, kind: int) -> csr_array:
    """All sparse rows, but of dense ones an evenly spaced block: they may be memory-mapped."""
    if graph.features.layout != torch.strided:
        return type_rows(graph, kind)
    rows = graph.features[slice(*graph.starts[kind : kind + 2])]
    return _as_csr(rows[:: -(-len(rows) // _rows_at_once(rows))])


def _blocks_of_rows(graph: Graph, kind: int) -> Iterator[csr_array]:
    if graph.features.layout != torch.strided:
        return iter([type_rows(graph, kind)])
    rows = graph.features[slice(*graph.starts[kind : kind + 2])]
    return map(_as_csr, rows.split(_rows_at_once(rows)))


def type_rows(graph: Graph, kind: int) -> csr_array:
    """One type's raw features, without stored zeros."""
    first, last = graph.starts[kind : kind + 2]
    if graph.features.layout == torch.strided:
        return _as_csr(graph.features[first:last])
    entries = graph.features.detach().cpu().to_sparse_coo().coalesce()
    nodes, columns = entries.indices().numpy()
    offsets = np.searchsorted(nodes, np.arange(first, last + 1))
    own = slice(offsets[0], offsets[-1])
    arrays = (entries.values()[own].double().numpy(), columns[own], offsets - offsets[0])
    rows = csr_array(arrays, (last - first, entries.shape[1]), copy=True)
    rows.eliminate_zeros()
    return rows


def _rows_at_once(rows: Tensor) -> int:
    return max(20_000, _DENSE_CELLS_AT_ONCE // max(rows.shape[1], 1))


def _as_csr(rows: Tensor) -> csr_array:
    return csr_array(rows.detach().cpu().double().numpy())
