"""The predictors that only count: pairs, common neighbours, or single nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ..expansion import adjacency, check_pairs, cooccurrence, pair_counts, pair_sums
from ..groups import Groups
from .base import Predictor


@dataclass(eq=False)
class Cooccurrence(Predictor):
    """The i-th of m rows weighs exp(-5 (1 - i / m)), or 1 without times.

    A pair scores log(1 + 10 x its shared weight), and a group the mean over its pairs.
    """

    name = "cooccurrence"

    def learn(self) -> None:
        check_pairs(self.log.rows[self.log.first_occurrences])

    @cached_property
    def _pair_scores(self) -> csr_array:
        numbers, firsts = self.log.numbering
        weights = np.bincount(numbers, np.exp(-5 * self.log.ages))
        shared = cooccurrence(self.log.rows[firsts], weights)
        return (10 * shared).log1p()

    def score_groups(self, groups: Groups) -> np.ndarray:
        return pair_sums(groups, self._pair_scores)[0] / np.maximum(pair_counts(groups), 1)

    def score_nodes(self, partial: csr_array) -> np.ndarray:
        return (partial @ self._pair_scores).toarray()


@dataclass(eq=False)
class CommonNeighbours(Predictor):
    """B^2 summed over a group's pairs, over (pairs + 1)."""

    name = "common_neighbours"

    def learn(self) -> None:
        check_pairs(self.log.rows[self.log.first_occurrences])

    @cached_property
    def _adjacency(self) -> csr_array:
        return adjacency(self.log.rows)

    def score_groups(self, groups: Groups) -> np.ndarray:
        return pair_sums(groups, self._adjacency)[1] / (pair_counts(groups) + 1)

    def score_nodes(self, partial: csr_array) -> np.ndarray:
        return (partial @ self._adjacency @ self._adjacency).toarray()


@dataclass(eq=False)
class BayesianSets(Predictor):
    """Ghahramani and Heller's (2005) log p(x | observed groups) / p(x).

    Each node has a Beta(2m, 2 (1 - m)) prior.
    m is a node's frequency, (count + 1) / (groups + 2). The plain share of the observed groups
    would make the posterior's mean the prior's, and every score 0.

    With `pooled`, the candidates count toward m too, as in the original. A score then depends on
    the other candidates.
    """

    name = "bayesian_sets"

    pooled: bool = False

    def _weights(self, candidates: Groups | None = None) -> tuple[np.ndarray, float]:
        counts, total = self.log.rows.degrees(), len(self.log.rows)
        frequency = (counts + 1) / (total + 2)
        if candidates is not None:
            frequency = (counts + candidates.degrees() + 1) / (total + len(candidates) + 2)
        present = np.log1p(counts / (2 * frequency))
        absent = np.log1p((total - counts) / (2 * (1 - frequency)))
        return present - absent, float((absent - np.log1p(total / 2)).sum())

    def score_groups(self, groups: Groups) -> np.ndarray:
        weights, constant = self._weights(groups if self.pooled else None)
        return constant + groups.matrix() @ weights

    def score_nodes(self, partial: csr_array) -> np.ndarray:
        weights, constant = self._weights()
        return constant + (partial @ weights)[:, None] + weights
