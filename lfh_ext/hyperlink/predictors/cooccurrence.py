"""Recency-weighted co-occurrence: the baseline for completion."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from .._expansion import check_pairs, cooccurrence, pair_counts, pair_sums
from .._groups import Groups
from .base import Predictor


@dataclass(eq=False)
class Cooccurrence(Predictor):
    """The i-th of m rows weighs exp(-5 (1 - i / m)), or 1 without times.

    A pair scores log(1 + 10 x its shared weight), and a group the mean over its pairs.
    """

    name = "cooccurrence"

    def _learn(self) -> None:
        check_pairs(self._log.rows[self._log.debuts])

    @cached_property
    def _ties(self) -> csr_array:
        log, (numbers, firsts) = self._log, self._log.numbering
        ages = np.linspace(1, 0, len(log.rows) + 1)[1:] * log.timed
        shared = cooccurrence(log.rows[firsts], np.bincount(numbers, np.exp(-5 * ages)))
        return (10 * shared).log1p()

    def _score(self, groups: Groups) -> np.ndarray:
        return pair_sums(groups, self._ties)[0] / np.maximum(pair_counts(groups), 1)

    def _affinity(self, partial: csr_array) -> np.ndarray:
        return (partial @ self._ties).toarray()
