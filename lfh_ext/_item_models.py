"""EASE and item-kNN, on a matrix with a row for each user or group and a column for each item."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product

import numpy as np
import torch
from scipy.linalg import lapack
from scipy.sparse import csr_array, diags_array

_ITEMS_AT_ONCE = 2048


class Ease:
    """Reconstructs each item's column from the others (Steck, 2019).

    With P = (X^T X + penalty I)^-1, the weights are B = I - P / diag(P). Where X has fewer rows
    than columns, X X^T is inverted instead, which gives the same scores.

    Args:
        rows: X, [rows, items].
        penalty: of the squared weights.
        most: the largest matrix to invert. If X is larger both ways, only this many of the
            commonest items are modelled, and the others score 0.
        weights: how much each row counts.
        explicit: always forms B, which `between` needs.
    """

    def __init__(
        self,
        rows: csr_array,
        penalty: float,
        most: int,
        weights: np.ndarray | None = None,
        explicit: bool = False,
    ) -> None:
        rows = rows if weights is None else diags_array(np.sqrt(weights)) @ rows
        rows = csr_array(rows, dtype=np.float32)[np.diff(rows.indptr) > 0]
        totals = rows.power(2).sum(axis=0)
        self.items = np.flatnonzero(totals)
        self._is_dual = not explicit and rows.shape[0] < min(len(self.items), most + 1)
        if not self._is_dual:
            self.items = np.sort(np.argsort(-totals, kind="stable")[: min(most, len(self.items))])
        self._places = np.full(rows.shape[1], -1)
        self._places[self.items] = np.arange(len(self.items))
        rows = rows[:, self.items]
        # No less than float32 can tell from the largest count, or the factorisation fails.
        penalty = max(penalty, 1e-4 * totals.max(initial=1))
        if self._is_dual:
            self._columns = rows.T.tocsr()
            self._matrix = _inverse(rows @ self._columns, penalty)
            firsts = range(0, len(self.items), _ITEMS_AT_ONCE)
            parts = (self._columns[first : first + _ITEMS_AT_ONCE] for first in firsts)
            explained = [part.multiply(part @ self._matrix).sum(axis=1) for part in parts]
            self._diagonal = 1 - np.concatenate(explained)
        else:
            self._gram = rows.T.tocsr() @ rows
            self._matrix = _inverse(self._gram, penalty)
            self._matrix /= -self._matrix.diagonal()
            np.fill_diagonal(self._matrix, 0)

    def __call__(self, queries: csr_array) -> np.ndarray:
        """[queries, items] float32: `queries` times B."""
        if not len(self.items):
            return np.zeros(queries.shape, np.float32)
        queries = csr_array(queries[:, self.items], dtype=np.float32)
        if self._is_dual:
            own, shares = queries.toarray(), (queries @ self._columns).toarray() @ self._matrix
            scores = own - (own - (self._columns @ shares.T).T) / self._diagonal
        else:
            scores = queries @ self._matrix
        return self.spread(scores)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a column for each of `items` to one for every item."""
        return values.take(self._places, axis=1) * (self._places >= 0)

    def column_summaries(self) -> np.ndarray:
        """[items, 4]: how much the others say of each item, by the weights B that lead to it."""
        weights = self._matrix
        sizes = [
            weights.max(axis=0),
            np.maximum(weights, 0).sum(axis=0),
            np.linalg.norm(weights, axis=0),
        ]
        return self.spread(np.vstack([np.log1p(100 * np.array(sizes)), weights.sum(axis=0)])).T

    def conditional_rates(self) -> np.ndarray:
        """Laid out as B: the share of one item's rows that hold the other, shrunk toward 0."""
        return (diags_array(1 / (self._gram.diagonal() + 3)) @ self._gram).toarray()

    def between(
        self, given: np.ndarray, scored: np.ndarray, matrix: np.ndarray | None = None
    ) -> np.ndarray:
        """B[given, scored], or the same of `matrix`, for arrays of items that broadcast."""
        given, scored = self._places[given], self._places[scored]
        return (self._matrix if matrix is None else matrix)[given, scored] * (
            (given >= 0) & (scored >= 0)
        )


def _inverse(gram: csr_array, penalty: float) -> np.ndarray:
    dense = gram.toarray()
    if not len(dense):
        return dense
    dense[np.diag_indices(len(dense))] += penalty
    factor, _ = lapack.spotrf(dense.T, overwrite_a=True)
    half = lapack.spotri(factor, overwrite_c=True)[0].T
    whole = half + half.T
    np.fill_diagonal(whole, half.diagonal())
    return whole


def cosines(shared: csr_array, shrinkage: float) -> csr_array:
    """From A = X^T X: A_ij / (sqrt(A_ii A_jj) + shrinkage), without the diagonal."""
    shared = csr_array(shared, dtype=np.result_type(shared.dtype, np.float32), copy=True)
    lengths, rows = np.sqrt(shared.diagonal()), shared.tocoo().row
    shared.data /= lengths[rows] * lengths[shared.indices] + shrinkage
    shared.data[rows == shared.indices] = 0
    shared.eliminate_zeros()
    return shared


def largest(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` largest scores and their columns, the largest first."""
    values, columns = torch.from_numpy(scores).topk(min(count, scores.shape[1]))
    return values.numpy(), columns.numpy()


def sparse_rows(values: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
    """From equally many entries in each row."""
    offsets = np.arange(len(values) + 1) * values.shape[1]
    return csr_array((values.ravel(), columns.ravel(), offsets), (len(values), width))


def top_of_rows(matrix: csr_array, count: int) -> csr_array:
    """With only the `count` largest entries of each row, and those that tie with the last."""
    matrix = matrix.copy()
    for row in np.flatnonzero(np.diff(matrix.indptr) > count):
        values = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
        values[values < np.partition(values, -count)[-count]] = 0
    matrix.eliminate_zeros()
    return matrix


def climb(
    value: Callable[..., float], grid: Mapping[str, Sequence[float]], passes: int = 1
) -> dict[str, float]:
    """From the grid's middle, steps along each setting in turn for as long as `value` rises."""
    value, best = cache(value), {name: values[len(values) // 2] for name, values in grid.items()}
    for _, (name, values), step in product(range(passes), grid.items(), (-1, 1)):
        for moved in values[values.index(best[name]) :: step][1:]:
            if value(**best | {name: moved}) <= value(**best):
                break
            best[name] = moved
    return best
