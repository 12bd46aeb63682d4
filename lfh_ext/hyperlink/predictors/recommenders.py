"""EASE and item-kNN, with their settings validated inside the log."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from ..._item_models import Ease, climb, cosines, top_of_rows
from .. import _checks
from ..expansion import check_pairs, cooccurrence, pair_counts
from ..groups import Groups
from ..log import Log
from ..metrics import HITS_AT
from .base import Predictor

MOST_EASE_NODES = 10_000
_VALIDATED_EASE_NODES, _VALIDATED_SCORES, _SCORES_AT_ONCE = 2048, 1 << 23, 1 << 22

Scorer = Callable[[csr_array], np.ndarray | csr_array]
"""From partial groups [C, N] to a score for each node."""


@dataclass(eq=False)
class _Recommender(Predictor):
    """A setting that is None is chosen by hits at 10 on the log's latest new groups."""

    grid: ClassVar[dict[str, tuple[float, ...]]]
    """The values to try. The search starts from the middle ones."""

    decay: float | None = None
    repeats: bool | None = None

    def _scorer(self, log: Log, final: bool, **settings: float) -> Scorer:
        raise NotImplementedError

    def learn(self) -> None:
        check_pairs(self.log.rows[self.log.first_occurrences])
        grid = self.grid | {"decay": (0, 2, 5, 12) if self.log.timed else (0,), "repeats": (1, 0)}
        for name in grid:
            if (value := getattr(self, name)) is not None:
                if not 0 <= value < np.inf:
                    raise ValueError(f"{name} is {value}; expected 0 or more")
                grid[name] = (value,)
        rng = np.random.default_rng(self.seed)
        backtest = next(self.log.backtests(1, rng), None)
        if backtest is None or not len(new := backtest.new):
            best = climb(lambda **settings: 0, grid)
        else:
            count = int(np.clip(_VALIDATED_SCORES // self.num_nodes, 200, 3000))
            asked = new[np.resize(rng.permutation(len(new)), min(count, len(new.members)))]
            queries, past = asked.hide_one(rng), backtest.past
            best = climb(lambda **how: _hits(self._scorer(past, False, **how), *queries), grid)
        self.learned |= {name: np.array(value) for name, value in best.items()}

    @cached_property
    def _fitted(self) -> Scorer:
        return self._scorer(self.log, True, **{k: v.item() for k, v in self.learned.items()})

    def score_nodes(self, partial: csr_array) -> np.ndarray:
        return _dense(self._fitted(partial))

    def score_groups(self, groups: Groups) -> np.ndarray:
        """The mean weight over a group's ordered pairs."""
        members, step = groups.matrix(), _SCORES_AT_ONCE // self.num_nodes + 1
        parts = (members[first : first + step] for first in range(0, len(groups), step))
        sums = np.concatenate([(part * self._fitted(part)).sum(axis=1) for part in parts])
        return sums / np.maximum(2 * pair_counts(groups), 1)


@dataclass(eq=False)
class EASE(_Recommender):
    """Ridge regression of each node on the others (Steck, 2019), over the 10,000 busiest."""

    name = "ease"
    grid: ClassVar = {"penalty": (0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)}

    penalty: float | None = None

    def _scorer(self, log: Log, final: bool, **settings: float) -> Scorer:
        groups, weights = log.weighted(settings["decay"], bool(settings["repeats"]))
        most = MOST_EASE_NODES if final else _VALIDATED_EASE_NODES
        return Ease(groups.matrix(), settings["penalty"], most, weights)


@dataclass(eq=False)
class ItemKNN(_Recommender):
    """Sums the members' cosines with a node, each member keeping its nearest `neighbours`."""

    name = "item_knn"
    grid: ClassVar = {
        "neighbours": (1, 3, 10, 30, 100, 300, 1000, 3000),
        "shrinkage": (0, 3, 10, 30, 300, 3000),
    }

    neighbours: int | None = None
    shrinkage: float | None = None

    def _scorer(self, log: Log, final: bool, **settings: float) -> Scorer:
        groups, weights = log.weighted(settings["decay"], bool(settings["repeats"]))
        count = _checks.integer("neighbours", settings["neighbours"], 1, 2**31)
        nearest = top_of_rows(cosines(cooccurrence(groups, weights), settings["shrinkage"]), count)
        return lambda partial: partial @ nearest


def _hits(scorer: Scorer, partial: Groups, hidden: np.ndarray) -> int:
    total, step = 0, _SCORES_AT_ONCE // partial.num_nodes + 1
    for first in range(0, len(partial), step):
        part = partial[first : first + step]
        scores = _dense(scorer(part.matrix()))
        scores[part.owners, part.members] = -np.inf
        right = scores[np.arange(len(part)), hidden[first : first + step], None]
        total += ((scores >= right).sum(axis=1) <= HITS_AT).sum()
    return total


def _dense(scores: np.ndarray | csr_array) -> np.ndarray:
    return scores if isinstance(scores, np.ndarray) else scores.toarray()
