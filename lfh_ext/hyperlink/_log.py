"""A log of groups, and how part of it is held out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from . import _checks
from ._groups import Groups, number_keys
from .sampling import Method, available_negatives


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
    def debuts(self) -> np.ndarray:
        """The first row of each distinct group of two or more."""
        firsts = self.numbering[1]
        return firsts[self.rows.sizes[firsts] >= 2]

    def rows_before(self, held_out: np.ndarray) -> np.ndarray:
        """Which rows may be seen when the groups that first appear in these rows are held out."""
        if self.timed:
            return np.arange(len(self.rows)) < held_out[0]
        numbers = self.numbering[0]
        return ~np.isin(numbers, numbers[held_out])

    def rehearsals(self, count: int, rng: np.random.Generator) -> Iterator["Rehearsal"]:
        """Up to `count` tasks like the real one, made of this log alone; the latest first."""
        total = len(self.debuts)
        for number in range(count if total >= 5 else 0):
            if self.timed:
                cut = int(total * (0.92 - 0.06 * number))
                end = min(total, cut + max(cut // 4, 1))
                held_out = self.debuts[cut:end]
            else:
                if number % 10 == 0:
                    order = rng.permutation(self.debuts)
                held_out = np.sort(order[number % 10 :: 10])
                if not len(held_out):
                    continue
            past = Log(self.rows[self.rows_before(held_out)], self.timed)
            yield Rehearsal(past, self.rows[held_out], self)


class Rehearsal(NamedTuple):
    past: Log
    new: Groups
    """The held-out groups."""
    whole: Log

    def negatives(
        self, method: Method, sizes: np.ndarray, rng: np.random.Generator, seen_only: bool = True
    ) -> Groups:
        """As many as exist, from the past's structure; none is anywhere in the whole log."""
        found = available_negatives(
            self.past.rows[self.past.debuts].incidence(),
            method,
            sizes=sizes,
            exclude=self.whole.rows[self.whole.debuts].incidence(),
            seed=int(rng.integers(2**62)),
            seen_only=seen_only,
        )
        return Groups.of(found)

    def mixed_negatives(self, sizes: np.ndarray, rng: np.random.Generator) -> Groups:
        return self.negatives({"sized": 1, "motif": 1, "clique": 1}, sizes, rng)


def seen_in(past: Groups, groups: Groups) -> np.ndarray:
    """Which groups have only members that the past has seen in a group of two or more."""
    return groups.matrix() @ (past[past.sizes >= 2].degrees() == 0) == 0
