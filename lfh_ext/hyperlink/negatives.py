"""Negatives: groups that could have formed and did not."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import _native
from .._allocator import empty
from ..incidence import Incidence
from . import _checks
from .groups import lists_of

METHODS = ("uniform", "sized", "motif", "clique")
"""From the easiest to the hardest."""
MOST_MEMBERS = 500_000_000
"""Of all the negatives of one call."""
MOST_UNIFORM_MEMBERS = 50_000_000
"""The same for uniform negatives, each of which holds half of all nodes."""
# The clique expansion lists this many ordered pairs, and this many more for each incidence.
_LISTED_PAIRS, _LISTED_PAIRS_FOR_EACH = 1 << 22, 32
_NO_GROUPS = np.zeros(1, np.int32), np.zeros(0, np.int32)

Method = str | Mapping[str, float]


class TooFewNegatives(ValueError):
    """The sampler ran out. `found` holds the negatives that it did find, in order."""

    def __init__(self, message: str, found: Incidence) -> None:
        super().__init__(message)
        self.found = found

    def __reduce__(self) -> tuple[type, tuple[str, Incidence]]:
        return TooFewNegatives, (str(self), self.found)


def sample_negatives(
    inc: Incidence,
    method: Method,
    count: int | None = None,
    *,
    sizes: Any = None,
    exclude: Incidence | None = None,
    seed: int = 0,
    seen_only: bool = False,
) -> Incidence:
    """Distinct groups, none of them in `inc` or `exclude`; the same at any thread count.

    Args:
        method: "uniform", "sized", "motif" or "clique", or a mixture as {method: share}.
        count: how many, with sizes drawn from those of `inc`. By default as many as it has.
        sizes: in place of `count`, the size of each.
        seen_only: uniform and sized negatives leave out the nodes that are in no group.

    Returns:
        The negatives. Where too few exist, `TooFewNegatives` is raised with those found.

    >>> sample_negatives(Incidence.from_groups([[0, 1], [1, 2]]), "motif", sizes=[3]).to_groups()
    [[0, 1, 2]]
    """
    inc, shares, seed = _checks.incidence("inc", inc), shares_of(method), _checks.seed(seed)
    excluded = _NO_GROUPS if exclude is None else lists_of(_checks.incidence("exclude", exclude))
    num_nodes = max(inc.num_nodes, int(excluded[1].max(initial=-1)) + 1)
    nodes = np.arange(inc.num_nodes, dtype=np.int32)
    nodes = nodes[inc.node_degrees().numpy() > 0] if seen_only else nodes
    if sizes is None:
        count = _checks.integer("count", inc.num_edges if count is None else count, 0, MOST_MEMBERS)
        _check_total(count * inc.nnz // max(inc.num_edges, 1), MOST_MEMBERS)
        _check_total(int(count * shares.get("uniform", 0) * len(nodes) / 2), MOST_UNIFORM_MEMBERS)
    elif count is not None:
        raise ValueError("both count and sizes are given; expected one of them")
    elif "uniform" in shares:
        raise ValueError("sizes are given, but a uniform negative's size is random")
    else:
        sizes = _checks.integers("sizes", sizes, 1, inc.num_nodes)
        count = len(sizes)
        _check_total(int(sizes.sum()), MOST_MEMBERS)

    pair_budget = _LISTED_PAIRS + _LISTED_PAIRS_FOR_EACH * inc.nnz
    sampler = _native.extension.NegativeSampler(
        lists_of(inc), excluded, num_nodes, nodes, count, pair_budget, seed
    )
    if sizes is not None and len(shares) == 1:
        filled, index = _draw(sampler, next(iter(shares)), sizes)
        found = Incidence(index, inc.num_nodes, int(np.count_nonzero(filled)))
    else:
        parts = list(_parts(sampler, shares, count, sizes, np.random.default_rng(seed)))
        found = _in_their_places(parts, count, inc.num_nodes)
    if found.num_edges < count:
        raise TooFewNegatives(
            f"found only {found.num_edges:,} of {count:,} {' and '.join(shares)} negatives; "
            "no more exist, or they are too rare to find",
            found,
        )
    return found


def available_negatives(inc: Incidence, method: Method, count: Any = None, **how: Any) -> Incidence:
    """As `sample_negatives`, but takes as many as exist."""
    try:
        return sample_negatives(inc, method, count, **how)
    except TooFewNegatives as shortage:
        return shortage.found


def shares_of(method: Method) -> dict[str, float]:
    """A method or mixture as shares above 0 that sum to 1, the hardest method first."""
    given = {method: 1.0} if isinstance(method, str) else method
    if not isinstance(given, Mapping):
        raise TypeError(f"method is a {type(method).__name__}; expected a name or {{name: share}}")
    for name, share in given.items():
        if name not in METHODS:
            raise ValueError(f"method is {name!r}; expected one of {', '.join(METHODS)}")
        if not isinstance(share, Real):
            raise TypeError(f"the share of {name} is {share!r}; expected a number")
        if not 0 <= float(share) < np.inf:
            raise ValueError(f"the share of {name} is {share}; expected 0 or more")
    if not (total := sum(given.values())):
        raise ValueError(f"method is {dict(given)}; expected a share above 0")
    return {name: given[name] / total for name in reversed(METHODS) if given.get(name)}


def _check_total(members: int, limit: int) -> None:
    if members > limit:
        raise ValueError(f"the negatives would hold {members:,} members; the limit is {limit:,}")


def _draw(sampler: Any, method: str, sizes: np.ndarray) -> tuple[np.ndarray, Tensor]:
    """Which of the sizes got a negative, and the index [2, members] of those."""
    found, members = sampler.draw(METHODS.index(method), sizes, torch.get_num_threads())
    index = empty(torch.empty(0, dtype=torch.int64), (2, members))
    sampler.write(index)
    return found, index


def _parts(
    sampler: Any,
    shares: dict[str, float],
    count: int,
    sizes: np.ndarray | None,
    rng: np.random.Generator,
) -> Iterator[tuple[np.ndarray, Tensor]]:
    """Each draw's places in the result, and its index.

    Without `sizes` they are the observed groups', and one that runs out is redrawn from the others.
    """
    order = rng.permutation(count) if len(shares) > 1 else np.arange(count)
    ends = np.round(np.cumsum(list(shares.values())) * count).astype(int)
    for method, places in zip(shares, np.split(order, ends[:-1]), strict=True):
        if method == "uniform" or sizes is not None:
            wanted = np.zeros(len(places), np.int32) if sizes is None else sizes[places]
            found, index = _draw(sampler, method, wanted)
            yield places[found], index
            continue
        choices = sampler.observed_sizes()
        choices = choices[choices >= (1 if method == "sized" else 2)]
        while len(places) and len(choices):
            wanted = choices[rng.integers(len(choices), size=len(places))]
            found, index = _draw(sampler, method, wanted)
            yield places[found], index
            places, choices = places[~found], choices[~np.isin(choices, wanted[~found])]


def _in_their_places(parts: list[tuple[np.ndarray, Tensor]], count: int, nodes: int) -> Incidence:
    filled = np.zeros(count, bool)
    for places, _ in parts:
        filled[places] = True
    numbers = np.cumsum(filled) - 1
    for places, index in parts:
        index[1] = torch.from_numpy(numbers[places][index[1].numpy()])
    indices = [torch.empty(2, 0, dtype=torch.int64), *(index for _, index in parts)]
    return Incidence(torch.cat(indices, dim=1), nodes, int(filled.sum()))
