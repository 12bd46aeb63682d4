"""Splits of a log into a past and the new groups that follow it."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..incidence import Incidence
from . import _checks
from .groups import Groups, number_keys
from .log import Log, seen_in
from .negatives import Method, available_negatives, shares_of

FEWEST_GROUPS = 5
MOST_NEGATIVES_FOR_EACH = 1000


class Negatives(NamedTuple):
    """No group is in two of them."""

    test: Incidence
    validation: Incidence
    train: Incidence


@dataclass(frozen=True, eq=False)
class Split:
    """Fit on `past` and `times`, and nothing else. Node ids are the log's."""

    past: Incidence
    """Its rows, repeats included."""
    times: np.ndarray | None
    """Theirs, if the split is by time."""
    validation: Incidence
    test: Incidence
    """Distinct groups of two or more that the past does not hold."""
    left_out: float
    """The share of held-out groups dropped for a member that the past has not seen."""
    held_out: Incidence
    """Every row that is not in the past. Negatives avoid them, and nothing else may look."""

    def negatives(
        self, method: Method, ratio: float = 1, *, train: bool = False, seed: int = 0
    ) -> Negatives:
        """About `ratio` for each positive and of its size, as far as they exist.

        They come from the past's nodes and structure, and none is a group of the log. With
        `train`, the past's distinct groups get theirs too, from what the others leave.
        """
        if not 0 < ratio <= MOST_NEGATIVES_FOR_EACH:
            raise ValueError(f"ratio is {ratio}; expected above 0, up to {MOST_NEGATIVES_FOR_EACH}")
        seed, is_uniform = _checks.seed(seed), "uniform" in shares_of(method)
        past = Groups.of(self.past).distinct()
        observed = past[past.sizes >= 2].incidence()
        taken, found = [Groups.of(self.held_out), past[past.sizes < 2]], []
        wanted = [Groups.of(self.test).sizes, Groups.of(self.validation).sizes]
        wanted.append(past.sizes if train else np.zeros(0, int))
        for part, own in enumerate(wanted):
            counts = np.ceil(np.bincount(own[own >= 2]) * ratio).astype(int)
            sizes = np.repeat(np.arange(len(counts)), counts)
            negatives = Incidence.from_groups([], self.past.num_nodes)
            if len(sizes):
                negatives = available_negatives(
                    observed,
                    method,
                    len(sizes) if is_uniform else None,
                    sizes=None if is_uniform else sizes,
                    exclude=Groups.join(taken).incidence(),
                    seed=seed ^ (part << 60),
                    seen_only=True,
                )
            found.append(negatives)
            taken.append(Groups.of(negatives))
        return Negatives(*found)

    def shuffled(self, seed: int = 0) -> "Split":
        """With the members dealt out again among the distinct groups, so that only a node's
        popularity is left to learn. Sizes, times and the pattern of repeats stay."""
        past, held_out, test = (Groups.of(inc) for inc in (self.past, self.held_out, self.test))
        numbers, firsts = number_keys((rows := Groups.join([past, held_out, test])).keys)
        groups = rows[firsts]
        members, in_company = groups.members.copy(), (groups.sizes >= 2)[groups.owners]
        members[in_company] = np.random.default_rng(seed).permutation(members[in_company])
        groups = Groups.from_lists(groups.offsets, members, groups.num_nodes)
        parts = np.split(numbers, [len(past), len(past) + len(held_out)])
        past, held_out, test = (groups[part] for part in parts)
        test = test[(test.sizes >= 2) & ~np.isin(test.keys, past.keys) & seen_in(past, test)]
        validation, new = test[:0].incidence(), test.distinct().incidence()
        return Split(
            past.incidence(), self.times, validation, new, self.left_out, held_out.incidence()
        )


def split(
    inc: Incidence,
    times: Any = None,
    *,
    by: Literal["time", "random"] | None = None,
    test: float = 0.2,
    validation: float = 0.0,
    seed: int = 0,
    keep_unseen: bool = False,
) -> Split:
    """Holds out shares of the distinct groups of two or more, with all their repeats.

    Args:
        by: "time", the default with `times`, holds out the groups that first appear last. Ties
            keep the order given.
        keep_unseen: keeps held-out groups that have a member whom the past has not seen.

    Returns:
        The past, and the new groups to predict from it.

    >>> groups = Incidence.from_groups([[0, 1], [1, 2], [2, 3], [0, 1], [0, 3], [0, 2]])
    >>> split(groups, times=range(6)).test.to_groups()
    [[0, 2]]
    """
    by = ("random" if times is None else "time") if by is None else by
    if by not in ("time", "random"):
        raise ValueError(f"by is {by!r}; expected 'time' or 'random'")
    if by == "time" and times is None:
        raise ValueError("a split by time needs times, and there are none")
    if not (test > 0 and validation >= 0 and test + validation < 1):
        raise ValueError(
            f"test is {test} and validation {validation}; expected shares that leave a past"
        )
    rng = np.random.default_rng(_checks.seed(seed))
    log = Log.of(inc, times if by == "time" else None)
    firsts = log.first_occurrences if log.timed else rng.permutation(log.first_occurrences)
    # Rounded first, as 1 - 0.2 - 0.2 falls just short of 0.6.
    start, middle = (int(round(len(firsts) * (1 - s), 6)) for s in (test + validation, test))
    if len(firsts) < FEWEST_GROUPS or not start or middle == len(firsts):
        raise ValueError(
            f"too few groups to split: {len(firsts)} distinct of two or more members; "
            f"expected {FEWEST_GROUPS} or more, and one or more on each side"
        )
    visible = log.rows_before(firsts[start:])
    past = log.rows[visible]
    parts = [log.rows[firsts[start:middle]], log.rows[firsts[middle:]]]
    parts = parts if keep_unseen else [part[seen_in(past, part)] for part in parts]
    return Split(
        past=past.incidence(),
        times=np.sort(_checks.vector("times", times))[visible] if log.timed else None,
        validation=parts[0].incidence(),
        test=parts[1].incidence(),
        left_out=1 - sum(map(len, parts)) / (len(firsts) - start),
        held_out=log.rows[~visible].incidence(),
    )


def reduce_by_degree(inc: Incidence, above: int = 16) -> tuple[Incidence, Tensor]:
    """Keeps the nodes that are in more than `above` groups, and groups left with two or more.

    Args:
        inc: the groups.
        above: the degree that a node must exceed.

    Returns:
        Those groups under the same node ids, and their numbers in `inc`, to index times by.
    """
    groups = Groups.of(inc)
    matrix = groups.matrix()
    matrix.data *= (groups.degrees() > _checks.integer("above", above, 0, 2**62))[groups.members]
    matrix = matrix.copy()
    matrix.eliminate_zeros()
    reduced = Groups.from_matrix(matrix)
    kept = np.flatnonzero(reduced.sizes >= 2)
    return reduced[kept].incidence(), torch.from_numpy(kept)
