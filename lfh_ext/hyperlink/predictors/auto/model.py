"""Learns from the log's own past what comes next."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from ..._features import Describer
from ..._groups import Groups
from ..._node_features import Similarity, comparable, topics
from ..._snapshot import Snapshot
from ..._tallies import DISTINCT, SLOW
from ..base import Predictor
from . import balance, lessons
from .committee import Committee, Examples

_LESSONS = {
    "score": lessons.telling_apart,
    "complete": lessons.completing,
    "suggest": lessons.suggesting,
}
_GROUPS_AT_ONCE, _MEMBERS_OF_A_LARGE_LOG = 1 << 16, 5_000_000
_NOVELTY = 0.5
"""The weight that habits compete with, so that one old group is none."""


@dataclass(eq=False)
class Auto(Predictor):
    """One model for each of `score`, `complete` and `suggest`, trained at its first use.

    A log too small to train on is ranked by co-occurrence and shared neighbours.

    `complete` looks for the member that makes a new group, but habits come first: known groups
    that hold more than `habit_share` of the recent weight of all that complete the query.
    """

    name = "auto"
    uses_features = True

    habit_share: float = 0.1

    def _learn(self) -> None:
        if not 0 <= self.habit_share <= 1:
            raise ValueError(f"habit_share is {self.habit_share}; expected 0 to 1")

    def _finish_learning(self) -> None:
        for task in _LESSONS:
            self._committee(task)

    def _committee(self, task: str) -> Committee | None:
        if task not in self._committees:
            if task not in self._learned:
                self._learned |= self._train(task)
            prefix = f"{task}."
            own = {
                k.removeprefix(prefix): v for k, v in self._learned.items() if k.startswith(prefix)
            }
            self._committees[task] = Committee(own) if own else None
        return self._committees[task]

    def _train(self, task: str) -> dict[str, np.ndarray]:
        if len(self._log.rows.members) > _MEMBERS_OF_A_LARGE_LOG:
            for cached in ("_describer", "_snapshot"):  # One snapshot at a time.
                self.__dict__.pop(cached, None)
        rng, learned = np.random.default_rng(self.seed), {}
        examples = Examples.join(_LESSONS[task](self._log, self._describer_of, rng))
        if examples is not None:
            # On validation, trees added nothing to completion.
            committee = Committee.train(examples, rng, with_trees=task != "complete")
            learned = committee.learned
            if task == "score":
                learned["rivals"] = balance.rival_weights(committee, examples)
        return {task: np.ones(1), **{f"{task}.{name}": array for name, array in learned.items()}}

    @cached_property
    def _committees(self) -> dict[str, Committee | None]:
        return {}

    @cached_property
    def _node_features(self) -> tuple[csr_array, np.ndarray]:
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
        scores = self._apply(
            "score",
            groups,
            lambda odds, sizes: balance.chance(odds, sizes, self._learned["score.rivals"]),
        )
        known = self._snapshot.exact[groups.keys].astype(float)
        is_known = (known[:, DISTINCT] > 0) & (groups.sizes >= 2)
        return np.where(is_known, 2 - 1 / (1 + known[:, SLOW]), scores)

    def _score_proposals(self, groups: Groups) -> np.ndarray:
        return self._apply("suggest", groups, lambda odds, _: expit(odds[:, 0]))

    def _apply(
        self, task: str, groups: Groups, finish: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        committee, scores = self._committee(task), np.zeros(len(groups))
        scored = np.flatnonzero(groups.sizes >= 2)
        for first in range(0, len(scored), _GROUPS_AT_ONCE):
            part = groups[rows := scored[first : first + _GROUPS_AT_ONCE]]
            if committee is None:
                scores[rows] = self._describer.closeness(part)
            else:
                scores[rows] = finish(committee.odds(self._describer.groups(part)), part.sizes)
        return scores

    def _queries_at_once(self, k: int) -> int:
        return _GROUPS_AT_ONCE // max(k, lessons.SHORTLIST) + 1

    def _completions(self, partial: Groups, k: int) -> tuple[np.ndarray, np.ndarray]:
        """A score is a node's share of the shortlist's chances, or 1 + a habit's share."""
        committee = self._committee("complete")
        width = max(min(k, self.num_nodes), lessons.SHORTLIST)
        nodes, strengths = self._snapshot.shortlist(partial, width)
        odds, offered = np.full(nodes.shape, -1e9), nodes >= 0
        if committee is None or not offered.any():
            odds[offered] = np.log(strengths[offered].sum(axis=1) + 1e-3)
        else:
            features = lessons.describe_offers(self._describer, partial, nodes, strengths, offered)
            odds[offered] = committee.odds(features)[:, 0]
        known = self._snapshot.exact[partial.keys[:, None] + self._snapshot.keys[nodes]][..., SLOW]
        shares = known / (known.sum(axis=1, keepdims=True) + _NOVELTY)
        scores = np.where(shares > self.habit_share, 1 + shares, softmax(odds, axis=1))
        return nodes, np.where(offered, scores, -np.inf)
