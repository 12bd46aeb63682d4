"""Learns from the log's own past what comes next."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ...features.counts import SLOW
from ...features.extractor import FeatureExtractor
from ...features.node_features import Similarity, normalised, principal_components
from ...features.shortlists import basket_nodes
from ...features.snapshot import Snapshot
from ...groups import Groups
from ...log import Log
from ..base import Predictor
from . import completion
from .generators import LARGEST, Generators
from .mlp import Arrays
from .occurrence import OccurrenceModel

_TRAINERS = {"score": OccurrenceModel.train, "complete": completion.train}
_GROUPS_AT_ONCE, _MEMBERS_OF_A_LARGE_LOG = 1 << 16, 5_000_000
_SAVED_PARTS = ("embeddings", "activity")
"""Of the snapshot. They come from BLAS, whose rounding differs by CPU, and trees amplify that."""
_NEW_GROUP_WEIGHT = 0.5
"""Added to the known groups' total weight, so that one long unused does not get a large share."""


@dataclass(eq=False)
class Auto(Predictor):
    """One model for `score` and `suggest`, and one for `complete`, each trained at its first use.

    A score is the chance that the group occurs while the log grows by a quarter. A log too small
    to train on is ranked by co-occurrence and shared neighbours, with a warning.

    `complete` learns from the log how repeated groups rank among new ones. With `habit_share`,
    those that hold more than that share of the recent weight of all that complete the query come
    first, and the others last.
    """

    name = "auto"
    uses_features = True

    habit_share: float | None = None

    def learn(self) -> None:
        if self.habit_share is not None and not 0 <= self.habit_share <= 1:
            raise ValueError(f"habit_share is {self.habit_share}; expected 0 to 1")

    def finish_learning(self) -> None:
        for task in _TRAINERS:
            self._trained(task)
        self.learned |= {name: getattr(self._snapshot, name) for name in _SAVED_PARTS}
        if self.features is not None:
            self.learned["components"] = self._node_features[1]

    def _migrate(self, version: int) -> None:
        if version < 2:
            warnings.warn(
                "this predictor was saved before scores were chances, so it is fitted again on "
                "the log that it holds; save it again to do so only once",
                stacklevel=2,
            )
            self.learned = {}

    def _trained(self, task: str) -> Arrays:
        prefix = f"{task}."
        if task not in self.learned:
            if len(self.log.rows.members) > _MEMBERS_OF_A_LARGE_LOG:  # One snapshot at a time.
                for cached in ("_extractor", "_snapshot", "_generators", "_shortlister"):
                    vars(self).pop(cached, None)
            rng = np.random.default_rng(self.seed)
            arrays = _TRAINERS[task](self.log, self._extractor_of, rng)
            self.learned |= {task: np.ones(1)} | {prefix + k: v for k, v in arrays.items()}
        own = {k.removeprefix(prefix): v for k, v in self.learned.items() if k.startswith(prefix)}
        if not own:
            warnings.warn(
                f"the log has too few groups of 2 to {LARGEST} members to train on, so groups are "
                "ranked by co-occurrence; the scores give an order, and are not chances",
                stacklevel=2,
            )
        return own

    @cached_property
    def _occurrence(self) -> OccurrenceModel | None:
        return OccurrenceModel(learned) if (learned := self._trained("score")) else None

    @cached_property
    def _ranker(self) -> Arrays:
        return self._trained("complete")

    @cached_property
    def _snapshot(self) -> Snapshot:
        snapshot = Snapshot(self.log)
        vars(snapshot).update({k: v for k, v in self.learned.items() if k in _SAVED_PARTS})
        return snapshot

    @cached_property
    def _node_features(self) -> tuple[csr_array, np.ndarray]:
        features, saved = normalised(self.features), self.learned.get("components")
        return features, principal_components(features) if saved is None else saved

    def _extractor_of(self, log: Log) -> FeatureExtractor:
        snapshot = self._snapshot if log is self.log else Snapshot(log)
        similarity = None if self.features is None else Similarity(*self._node_features, snapshot)
        return FeatureExtractor(snapshot, similarity)

    @cached_property
    def _extractor(self) -> FeatureExtractor:
        return self._extractor_of(self.log)

    @cached_property
    def _generators(self) -> Generators:
        return Generators(self._snapshot)

    @cached_property
    def _shortlister(self) -> completion.Shortlister:
        return completion.shortlister(self._extractor, basket_nodes(self.log))

    def score_groups(self, groups: Groups) -> np.ndarray:
        model, scores = self._occurrence, np.zeros(len(groups))
        scored = np.flatnonzero(groups.sizes >= 2)
        for first in range(0, len(scored), _GROUPS_AT_ONCE):
            part = groups[rows := scored[first : first + _GROUPS_AT_ONCE]]
            if model is None:
                scores[rows] = self._extractor.closeness(part)
            else:
                scores[rows] = model.chances(part, self._extractor, self._generators)
        return scores

    def _completions(
        self, partial: Groups, k: int, new_only: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """A score is a node's share of the shortlist's chances, or 1 + a repeated group's share."""
        learned, lister = self._ranker, self._shortlister
        width = max(min(k, self.num_nodes), completion.SHORTLIST)
        nodes, strengths = lister.shortlist(partial, width)
        known = self._snapshot.completed(partial, nodes, SLOW)
        logits, listed = np.full(nodes.shape, -1e9), (nodes >= 0) & ~(new_only & (known > 0))
        if learned and listed.any():
            rows = completion.shortlist_features(
                lister, partial, nodes, strengths, *listed.nonzero()
            )
            logits[listed] = completion.logits(rows, learned, new_only)
        else:
            logits[listed] = np.log(np.maximum(strengths[listed].sum(axis=1), 0) + 1e-3)
        if self.habit_share is None:
            scores = softmax(logits, axis=1)
        else:
            shares = known / (known.sum(axis=1, keepdims=True) + _NEW_GROUP_WEIGHT)
            scores = softmax(np.where(known > 0, logits - 100, logits), 1)
            scores = np.where(shares > self.habit_share, 1 + shares, scores)
        return nodes, np.where(listed, scores, -np.inf)
