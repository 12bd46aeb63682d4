"""Boosted trees that learn, from the log's own past, what comes next."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._features import Describer
from .._groups import Groups
from .._node_features import Similarity, comparable, topics
from .._snapshot import Snapshot
from .._tallies import DISTINCT, SLOW
from . import _lessons
from ._boosting import Trees, train_trees
from .base import Predictor

_TASKS = {
    "score": _lessons.telling_apart,
    "complete": _lessons.completing,
    "suggest": _lessons.suggesting,
}
_GROUPS_AT_ONCE = 1 << 17


@dataclass(eq=False)
class Auto(Predictor):
    """One model for each of `score`, `complete` and `suggest`, trained at its first use.

    A log too small to train on is ranked by co-occurrence and shared neighbours.
    """

    name = "auto"
    uses_features = True

    def _finish_learning(self) -> None:
        for task in _TASKS:
            self._trees(task)

    def _trees(self, task: str) -> Trees | None:
        if task not in self._learned:
            rng = np.random.default_rng(self.seed)
            lessons = _TASKS[task](self._log, self._describer_of, rng)
            self._learned[task] = train_trees(lessons, self.seed)
        if task not in self._parsed:
            self._parsed[task] = Trees(self._learned[task]) if len(self._learned[task]) else None
        return self._parsed[task]

    @cached_property
    def _parsed(self) -> dict[str, Trees | None]:
        return {}

    @cached_property
    def _node_features(self) -> tuple[Any, np.ndarray]:
        features = comparable(self._features)
        return features, topics(features)

    def _describer_of(self, snapshot: Snapshot) -> Describer:
        plain = self._features is None
        return Describer(snapshot, None if plain else Similarity(*self._node_features, snapshot))

    @cached_property
    def _describer(self) -> Describer:
        return self._describer_of(self._snapshot)

    def _score(self, groups: Groups) -> np.ndarray:
        """Between 0 and 1 for a new group, and above 1 for one that the log holds."""
        scores = self._apply("score", groups)
        known = self._snapshot.exact[groups.keys].astype(float)
        is_known = (known[:, DISTINCT] > 0) & (groups.sizes >= 2)
        return np.where(is_known, 2 - 1 / (1 + known[:, SLOW]), scores)

    def _score_proposals(self, groups: Groups) -> np.ndarray:
        return self._apply("suggest", groups)

    def _apply(self, task: str, groups: Groups) -> np.ndarray:
        trees, scores = self._trees(task), np.zeros(len(groups))
        for rows in _batches(np.flatnonzero(groups.sizes >= 2)):
            if trees is None:
                scores[rows] = self._describer.closeness(groups[rows])
            else:
                scores[rows] = trees(self._describer.groups(groups[rows]))
        return scores

    def _queries_at_once(self, k: int) -> int:
        return _GROUPS_AT_ONCE // max(k, _lessons.SHORTLIST) + 1

    def _completions(self, partial: Groups, k: int) -> tuple[np.ndarray, np.ndarray]:
        width = min(max(k, _lessons.SHORTLIST), self.num_nodes)
        trees = self._trees("complete")
        nodes, strengths = self._snapshot.shortlist(partial, width)
        scores, offered = np.full(nodes.shape, -np.inf), nodes >= 0
        if trees is None or not offered.any():
            scores[offered] = strengths[offered].sum(axis=1)
        else:
            described = _lessons.describe_offers(
                self._describer, partial, nodes, strengths, offered
            )
            scores[offered] = trees(described)
        return nodes, scores


def _batches(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[at : at + _GROUPS_AT_ONCE] for at in range(0, len(rows), _GROUPS_AT_ONCE))
