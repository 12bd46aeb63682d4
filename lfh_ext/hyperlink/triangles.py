"""A test of `score` that needs no sampler: which triangles of the past go on to be groups.

A triangle is three nodes whose pairs have all met, and that were never a group of their own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, triu

from .expansion import cooccurrence
from .groups import Groups
from .log import Log
from .metrics import Estimate, average_precision
from .splits import Split

FEWEST_POSITIVES = 10
_MOST_NEGATIVES, _MOST_STEPS, _STEPS_AT_ONCE = 50_000, 100_000_000, 1 << 22
_POOL = 40 * _MOST_NEGATIVES


@dataclass(frozen=True, eq=False)
class Triangles:
    """All that occur among a split's test groups, and all or a weighted sample of the others."""

    groups: Groups
    occurs: np.ndarray
    weights: np.ndarray
    """How many triangles each stands for."""
    pair_weights: np.ndarray
    """The simple peer: the geometric mean of the three pairs' recency-weighted counts."""

    @classmethod
    def of(cls, split: Split, rng: np.random.Generator) -> "Triangles | None":
        """None if too few occur to tell anything."""
        log = Log.of(split.past, split.times)
        upper = csr_array(triu(cooccurrence(*log.weighted(5)), 1))
        test = Groups.of(split.test)
        positives = test[test.sizes == 3]
        if len(positives) >= FEWEST_POSITIVES:
            positives = positives[_mean_weight(upper, positives) > 0]
        if len(positives) < FEWEST_POSITIVES:
            return None
        others, weight = _listed(upper, rng)
        occurred = np.append(log.rows.keys, Groups.of(split.held_out).keys)
        others = others[~np.isin(others.keys, occurred)]
        if not len(others):
            return None
        # Strong triangles, which lead most rankings, are the likeliest to be kept.
        strength = _mean_weight(upper, others)
        chance = np.minimum((1 + strength / strength.mean()) * _MOST_NEGATIVES / 2 / len(others), 1)
        chance = np.maximum(chance, len(others) <= _MOST_NEGATIVES)
        kept = rng.random(len(others)) < chance
        groups = Groups.join([positives, others[kept]])
        weights = np.append(np.ones(len(positives)), weight / chance[kept])
        occurs = np.arange(len(groups)) < len(positives)
        return cls(groups, occurs, weights, _mean_weight(upper, groups))

    def summary(self) -> dict[str, int]:
        return {"count": round(self.weights.sum()), "occur": int(self.occurs.sum())}

    def precision(self, scores: np.ndarray) -> Estimate:
        return average_precision(scores, self.occurs, self.weights)


def _mean_weight(upper: csr_array, triples: Groups) -> np.ndarray:
    a, b, c = triples.members.reshape(-1, 3).T
    return np.cbrt(upper[a, b] * upper[a, c] * upper[b, c])


def _listed(upper: csr_array, rng: np.random.Generator) -> tuple[Groups, float]:
    """Every triangle, or a uniform sample, and how many each stands for."""
    met, (first, second) = upper.astype(bool), upper.nonzero()
    steps = np.diff(met.indptr)[first] + np.diff(met.indptr)[second]
    share = min(_MOST_STEPS / steps.sum(), 1)
    pairs = np.flatnonzero(rng.random(len(steps)) < share)
    found = np.zeros((0, 3), np.int32)
    thinning = 1
    for part in np.array_split(pairs, steps[pairs].sum() // _STEPS_AT_ONCE + 1):
        rows, third = (met[first[part]] * met[second[part]]).nonzero()
        kept = rng.random(len(rows)) < 1 / thinning
        rows = part[rows[kept]]
        found = np.vstack([found, np.column_stack([first[rows], second[rows], third[kept]])])
        while len(found) > _POOL:
            found, thinning = found[rng.random(len(found)) < 0.5], 2 * thinning
    return Groups.from_rows(found, upper.shape[0]), thinning / share
