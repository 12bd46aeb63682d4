"""A log of groups, and how part of it is held out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from ..incidence import Incidence
from . import _checks
from .groups import Groups, number_keys
from .negatives import Method, available_negatives

Batch = tuple[Incidence, torch.Tensor]
"""Groups and their 0/1 labels."""


@dataclass(frozen=True, eq=False)
class Log:
    """With times, the rows are in order of time, and ties in the order given."""

    rows: Groups
    timed: bool

    @classmethod
    def of(cls, inc: Any, times: Any) -> "Log":
        rows = Groups.of(inc)
        if times is None:
            return cls(rows, timed=False)
        return cls(rows[np.argsort(_checks.times(times, len(rows)), kind="stable")], timed=True)

    @cached_property
    def numbering(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct group of each row, and the first row of each distinct group."""
        return number_keys(self.rows.keys)

    @cached_property
    def first_occurrences(self) -> np.ndarray:
        """The first row of each distinct group of two or more."""
        firsts = self.numbering[1]
        return firsts[self.rows.sizes[firsts] >= 2]

    def as_backtest(self) -> "Backtest":
        """With nothing held out: its own groups are the ones to predict."""
        groups = self.rows[self.first_occurrences]
        return Backtest(self, groups, groups, self)

    def rows_before(self, held_out: np.ndarray) -> np.ndarray:
        """Which rows may be seen when the groups that first appear in these rows are held out."""
        if self.timed:
            return np.arange(len(self.rows)) < held_out[0]
        numbers = self.numbering[0]
        return ~np.isin(numbers, numbers[held_out])

    def weighted(self, decay: float, repeats: bool = True) -> tuple[Groups, np.ndarray]:
        """The distinct groups, and weights of mean 1 that fall by exp(-decay) over the log.

        A group weighs as much as all its rows, or without `repeats` as its latest.
        """
        numbers, firsts = self.numbering
        weights = np.zeros(len(firsts))
        (np.add if repeats else np.maximum).at(weights, numbers, np.exp(-decay * self.ages))
        return self.rows[firsts], weights / weights.mean()

    @property
    def ages(self) -> np.ndarray:
        """Of each row: the share of the log that came later, or 0 without times."""
        return np.linspace(1, 0, len(self.rows) + 1)[1:] * self.timed

    def backtests(
        self, count: int, rng: np.random.Generator, held_out: float = 0.08
    ) -> Iterator["Backtest"]:
        """Up to `count` splits of this log into a past and what followed; the latest first.

        The first holds out the share `held_out`. By time, each next one is cut earlier, and goes
        on until the distinct groups have grown by a quarter. Without times, rows are drawn.
        """
        firsts = np.append(self.first_occurrences, len(self.rows))
        total, folds = len(firsts) - 1, int(1 / held_out)
        for number in range(count if total >= 5 else 0):
            if self.timed:
                cut = max(int(total * (1 - held_out) * 0.92**number), 1)
                past = np.arange(firsts[cut])
                later = np.arange(firsts[cut], firsts[min(total, cut + max(cut // 4, 1))])
            else:
                if number % folds == 0:
                    fold_of = rng.permutation(len(self.rows)) % folds
                past, later = fold_of != number % folds, fold_of == number % folds
            before, after = Log(self.rows[past], self.timed), self.rows[later]
            after = after[after.sizes >= 2]
            if len(after) and len(before.first_occurrences):
                is_new = ~np.isin(after.keys, before.rows.keys)
                yield Backtest(before, after[is_new].distinct(), after, self)


class Backtest(NamedTuple):
    past: Log
    new: Groups
    """The distinct held-out groups that the past does not hold."""
    later: Groups
    """All held-out rows of two or more members."""
    whole: Log

    def negatives(
        self, method: Method, sizes: np.ndarray, rng: np.random.Generator, seen_only: bool = True
    ) -> Groups:
        """As many as exist, from the past's structure; none is anywhere in the whole log."""
        found = available_negatives(
            self.past.rows[self.past.first_occurrences].incidence(),
            method,
            sizes=sizes,
            exclude=self.whole.rows[self.whole.first_occurrences].incidence(),
            seed=int(rng.integers(2**62)),
            seen_only=seen_only,
        )
        return Groups.of(found)

    def mixed_negatives(self, sizes: np.ndarray, rng: np.random.Generator) -> Groups:
        return self.negatives({"sized": 1, "motif": 1, "clique": 1}, sizes, rng)

    def batches(self, most: int, size: int, rng: np.random.Generator) -> list[Batch]:
        """Up to `most` new groups and three negatives for each, shuffled; none if none exist."""
        positives = self.answerable().sample(most, rng)
        groups = Groups.join([positives, self.mixed_negatives(np.tile(positives.sizes, 3), rng)])
        if len(groups) == len(positives):
            return []
        parts = np.array_split(rng.permutation(len(groups)), len(groups) // size + 1)
        return [(groups[r].incidence(), torch.tensor(r < len(positives)).float()) for r in parts]

    def answerable(self) -> Groups:
        """The new groups whose members the past has all seen."""
        return self.new[seen_in(self.past.rows, self.new)]


def seen_in(past: Groups, groups: Groups) -> np.ndarray:
    """Which groups have only members that the past has seen in a group of two or more."""
    return groups.matrix() @ (past[past.sizes >= 2].degrees() == 0) == 0
