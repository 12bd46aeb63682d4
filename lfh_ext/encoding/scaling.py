"""Brings features of any kind (0/1, counts, signed, any unit) to one scale. No label is used."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from ..graph import Graph
from ..incidence import Incidence
from .inputs import Features, SparseRows

_DENSE_FROM = 0.25
"""The share of non-zeros above which a matrix product beats a gather."""
_CELLS_AT_ONCE, _FEWEST_SAMPLED = 2**23, 2000
MOST_BYTES_HELD = 2**29
"""Of dense scaled features. More go to a mapped temporary file."""

Matrix: TypeAlias = csr_array | np.ndarray


class ColumnScales(NamedTuple):
    """For one type of node. Numeric columns are standardised. Words are weighted by IDF, and each
    node's have length 1 together where their values are typical."""

    columns: np.ndarray
    """Those that the type fills; the rest of this is in their order."""
    unit: np.ndarray
    rarity: np.ndarray
    """The IDF of a word, and 0 for a numeric column."""
    mean: np.ndarray
    spread: np.ndarray
    """With `mean`, for the numeric columns alone."""
    facts: np.ndarray
    """The share of cells that are filled, and the words' share of those."""

    @classmethod
    def fit(cls, graph: Graph, node_type: int) -> "ColumnScales":
        rows = _sample_of_rows(graph, node_type)
        filled = np.bincount(rows.indices, minlength=rows.shape[1])
        # A sample of dense rows may miss a column that others fill.
        columns = (
            np.flatnonzero(filled) if rows.shape[0] == graph.counts[node_type] else filled.argsort()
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
            is_numeric = ((variance > 1e-24) | ~unsigned) & (filled > count / 2)
        else:
            is_numeric = graph.measurements.cpu().numpy()[columns]
        values = _compressed(rows[:, is_numeric].toarray(), unit[is_numeric])
        spread, per_row = values.std(axis=0), (rows.nnz + (values == 0).sum()) / count
        # A numeric column weighs as much as one word of a typical node.
        spread = np.where(spread > 1e-12, spread * np.sqrt(per_row), np.inf)
        idf = np.where(is_numeric, 0, np.log((1 + count) / (1 + filled)) + 1)
        facts = [per_row / max(width, 1), 1 - values.shape[1] / max(per_row, 1e-9)]
        return cls(columns, unit, idf, values.mean(axis=0), spread, np.array(facts))

    @property
    def is_text(self) -> bool:
        """Whether words make up nearly all of a typical row, so that its length means nothing."""
        return bool(self.facts[1] > 0.75)

    def apply(self, graph: Graph, node_type: int) -> Features:
        """The type's scaled float32 features, on the CPU."""
        return self.scaled(type_rows(graph, node_type))

    def scaled(self, rows: Matrix) -> Features:
        """The same for one or more raw rows of the type."""
        if not len(self.columns):
            return torch.empty(rows.shape[0], 0)
        shape = rows.shape[0], len(self.columns)
        if self.facts[0] > _DENSE_FROM:
            return _stacked(map(self._dense, _in_blocks(rows)), shape)
        parts, first = [], 0
        for block in _in_blocks(rows):
            owners, places, values = self._cells(block)
            parts.append((places, owners + first, values))
            first += block.shape[0]
        *index, values = map(np.concatenate, zip(*parts, strict=True))
        return SparseRows(Incidence(np.stack(index), *shape[::-1]), torch.from_numpy(values))

    def _dense(self, rows: Matrix) -> np.ndarray:
        if not self.rarity.any():
            own = rows[:, self.columns]
            values = self._standardised(own if isinstance(own, np.ndarray) else own.toarray())
            return values.astype(np.float32, order="C")
        owners, places, values = self._cells(rows)
        out = np.zeros((rows.shape[0], len(self.columns)), np.float32)
        out[owners, places] = values
        return out

    def _cells(self, rows: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, places among `columns` and float32 values of those that are not 0, in order."""
        rows, count = rows if isinstance(rows, csr_array) else csr_array(rows), rows.shape[0]
        place_of = np.full(rows.shape[1], -1)
        place_of[self.columns] = np.arange(len(self.columns))
        owners, places = np.arange(count).repeat(np.diff(rows.indptr)), place_of[rows.indices]
        idf, numeric = self.rarity[places] * (places >= 0), np.flatnonzero(self.rarity == 0)
        is_numeric, numbers = (places >= 0) & (idf == 0), np.zeros((count, len(numeric)))
        numbers[owners[is_numeric], numeric.searchsorted(places[is_numeric])] = rows.data[
            is_numeric
        ]
        # Normalised before the values come in, which would otherwise lose a lone word's size.
        weights = idf / np.sqrt(np.bincount(owners, idf**2, count)).clip(min=1e-9)[owners]
        words = _compressed(rows.data, self.unit[places]) * weights
        owners = np.concatenate([owners, np.arange(count).repeat(len(numeric))])
        places = np.concatenate([places, np.tile(numeric, count)])
        values = np.concatenate([words, self._standardised(numbers).ravel()]).astype(np.float32)
        kept = np.flatnonzero(values)
        kept = kept[(owners * len(self.columns) + places)[kept].argsort(kind="stable")]
        return owners[kept], places[kept], values[kept]

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        """Of the numeric columns alone."""
        return (_compressed(values, self.unit[self.rarity == 0]) - self.mean) / self.spread


def _compressed(values: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """asinh is linear near a column's typical value, and logarithmic for its outliers."""
    with np.errstate(over="ignore"):
        return np.arcsinh((values / unit).clip(-1e300, 1e300)) / np.arcsinh(1)


def _sample_of_rows(graph: Graph, node_type: int) -> csr_array:
    """All sparse rows, but of dense ones an evenly spaced part: they may be memory-mapped."""
    rows = type_rows(graph, node_type)
    if not isinstance(rows, np.ndarray):
        return rows
    step = min(-(-np.count_nonzero(rows) // _CELLS_AT_ONCE), len(rows) // _FEWEST_SAMPLED)
    return vstack(list(map(csr_array, _in_blocks(rows[:: max(step, 1)]))), "csr")


def _in_blocks(rows: Matrix) -> Iterator[Matrix]:
    """As float64."""
    count, step = rows.shape[0], max(1, _CELLS_AT_ONCE * rows.shape[0] // max(rows.size, 1))
    blocks = [rows] if step >= count else (rows[n : n + step] for n in range(0, count, step))
    return (block.astype(float, copy=False) for block in blocks)


def type_rows(graph: Graph, node_type: int) -> Matrix:
    """One type's raw features: a view of dense ones, and sparse ones without stored zeros."""
    first, last = graph.starts[node_type : node_type + 2]
    if graph.features.layout == torch.strided:
        rows = graph.features[first:last].detach().cpu()
        return (rows.float() if rows.dtype == torch.bfloat16 else rows).numpy()
    entries = graph.features.detach().cpu().to_sparse_coo().coalesce()
    nodes, columns = entries.indices().numpy()
    offsets = np.searchsorted(nodes, np.arange(first, last + 1))
    own = slice(offsets[0], offsets[-1])
    arrays = (entries.values()[own].double().numpy(), columns[own], offsets - offsets[0])
    sparse = csr_array(arrays, (last - first, entries.shape[1]), copy=True)
    sparse.eliminate_zeros()
    return sparse


def _stacked(blocks: Iterable[np.ndarray], shape: tuple[int, int]) -> Tensor:
    """Joins float32 blocks. A file for them has no name, so that not even a kill leaves it."""
    size = 4 * shape[0] * shape[1]
    if size <= MOST_BYTES_HELD:
        return torch.from_numpy(np.concatenate(list(blocks)))
    try:
        with tempfile.TemporaryFile() as file:
            # Written rather than mapped and filled, which on a full disk would crash.
            file.writelines(block.data for block in blocks)
            file.flush()
            return torch.from_numpy(np.memmap(file, np.float32, "r+", shape=shape))
    except OSError as error:
        raise OSError(
            f"cannot keep {size / 1e9:.1f} GB of scaled features in {tempfile.gettempdir()}: "
            f"{error.strerror}; set TMPDIR to a folder with room"
        ) from None
