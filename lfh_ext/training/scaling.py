"""Brings features of any kind (0/1, counts, signed, any unit) to one scale. No label is used."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import scipy.sparse
import torch
from sklearn.preprocessing import normalize

from ..graph import Graph
from ..incidence import Incidence

_DENSE_FROM = 0.25
"""The share of non-zeros above which a matrix product beats a gather."""


@dataclass(frozen=True)
class ColumnScales:
    """For one type of node. Measurements are standardised. Words are weighted by rarity, and each
    node's have length 1 together where their values are typical."""

    unit: np.ndarray
    rarity: np.ndarray
    """0 for a measurement."""
    measurements: np.ndarray
    """Their columns; `mean` and `spread` are for these alone."""
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, rows: scipy.sparse.csr_array, is_measurement: np.ndarray) -> "ColumnScales":
        count, width = rows.shape
        filled = np.bincount(rows.indices, minlength=width)
        logs = np.log(abs(rows.data))
        typical = np.bincount(rows.indices, logs, width) / filled.clip(min=1)
        variance = np.bincount(
            rows.indices, (logs - typical[rows.indices]) ** 2, width
        ) / filled.clip(min=1)
        # Counts that span decades take a unit at their low end, so that small ones differ from 0.
        unsigned = np.bincount(rows.indices, rows.data < 0, width) == 0
        unit = np.exp(typical - unsigned * np.sqrt(variance))
        measurements = np.flatnonzero(is_measurement & (filled > 0))
        values = _compressed(rows, unit)[:, measurements].toarray()
        spread = values.std(axis=0)
        # A measurement weighs as much as one word of a typical node.
        spread = np.where(spread > 1e-12, spread * np.sqrt(rows.nnz / count), np.inf)
        rarity = np.where(is_measurement, 0, np.log((1 + count) / (1 + filled)) + 1)
        return cls(unit, rarity, measurements, values.mean(axis=0), spread)

    def apply(self, rows: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        rows = _compressed(rows, self.unit)
        standardised = (rows[:, self.measurements].toarray() - self.mean) / self.spread
        measured = scipy.sparse.csr_array(standardised)
        in_place = (measured.data, self.measurements[measured.indices], measured.indptr)
        # Normalised before the values come in, which would otherwise lose a lone word's size.
        words = normalize(
            scipy.sparse.csr_array(
                (self.rarity[rows.indices], rows.indices, rows.indptr), rows.shape
            )
        )
        return words * rows + scipy.sparse.csr_array(in_place, rows.shape)


@dataclass(frozen=True)
class FeatureScaler:
    by_type: list[ColumnScales]
    is_measurement: torch.Tensor

    @classmethod
    def fit(cls, graph: Graph) -> "FeatureScaler":
        mask = graph.is_measurement.cpu()
        return cls([ColumnScales.fit(rows, mask.numpy()) for rows in _rows_by_type(graph)], mask)

    def __call__(self, graph: Graph) -> Graph:
        """The graph with scaled float32 features, on the CPU."""
        parts = zip(self.by_type, _rows_by_type(graph), strict=True)
        scaled = scipy.sparse.vstack([scales.apply(rows) for scales, rows in parts])
        inc, values = Incidence.from_sparse(scaled.astype(np.float32))
        features = inc.to_sparse(values)
        if inc.nnz > _DENSE_FROM * features.numel():
            features = features.to_dense()
        return replace(graph.to("cpu"), features=features, measurements=self.is_measurement)


def _compressed(rows: scipy.sparse.csr_array, unit: np.ndarray) -> scipy.sparse.csr_array:
    """asinh is linear near a column's typical value, and logarithmic for its outliers."""
    rows = rows.copy()
    rows.data = np.arcsinh(rows.data / unit[rows.indices]) / np.arcsinh(1)
    return rows


def _rows_by_type(graph: Graph) -> list[scipy.sparse.csr_array]:
    inc, values = Incidence.from_sparse(graph.features.cpu().to_sparse_coo())
    matrix = inc.to_scipy(values.to(torch.float64)).tocsr()
    matrix.eliminate_zeros()
    return [matrix[first:last] for first, last in pairwise(graph.starts)]
