"""Common neighbours, for groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from .._expansion import adjacency, check_pairs, pair_counts, pair_sums
from .._groups import Groups
from .base import Predictor


@dataclass(eq=False)
class CommonNeighbours(Predictor):
    """B^2 summed over a group's pairs, over (pairs + 1)."""

    name = "common_neighbours"

    def _learn(self) -> None:
        check_pairs(self._log.rows[self._log.debuts])

    @cached_property
    def _adjacency(self) -> csr_array:
        return adjacency(self._log.rows)

    def _score(self, groups: Groups) -> np.ndarray:
        return pair_sums(groups, self._adjacency)[1] / (pair_counts(groups) + 1)

    def _affinity(self, partial: csr_array) -> np.ndarray:
        return (partial @ self._adjacency @ self._adjacency).toarray()
