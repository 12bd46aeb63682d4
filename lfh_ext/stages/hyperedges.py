"""Finds a query's hyperedges among nodes of the training graph, which alone may be members."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..engine import distributed
from ..nn.lfh.nearest import PointSearch
from ..nn.lfh.reconstruction import Hyperedges
from .query import Query

_MASTERS_AT_ONCE = 2**17


class Pool(NamedTuple):
    """Some rows of the training graph, as far as they are left in a query's graph.

    Attributes:
        left: their places among those rows.
        places: for each of the training graph's rows its place in `left`, or -1; and a last -1.
        search: among those that are left.
    """

    left: Tensor
    places: Tensor
    search: PointSearch

    @classmethod
    def of(cls, members: Tensor, query: Query, search: Callable[[Tensor], PointSearch]) -> "Pool":
        known = query.known[query.node_type]
        left, places = (known[members] >= 0).nonzero()[:, 0], torch.full((len(known) + 1,), -1)
        places[members[left]] = torch.arange(len(left))
        return cls(left, places, search(left))

    def nearest(self, masters: Query, x: Tensor) -> Tensor:
        """[n, k] places in `left` for the masters, who are at `x`. None gets itself."""
        return self.search(x, self.places[masters.originals])


def hyperedges_among(
    pool: Callable[[], Pool], query: Query, key: Any, solve: Callable[[Query, Pool], Hyperedges]
) -> Hyperedges:
    """What `solve` finds, with candidates as places among all of the pool's rows. They are
    remembered under `key`, and processes share the masters out."""

    def solved(masters: Query) -> tuple[Tensor, Tensor]:
        if not (len(masters.rows) and (found := pool()).search.count):
            return masters.rows.new_empty(len(masters.rows), 0), torch.empty(len(masters.rows), 0)
        candidates, coefficients = solve(masters, found)
        return found.left[candidates].int(), coefficients

    def compute(masters: Query) -> tuple[Tensor, ...]:
        share = torch.arange(len(masters.rows)).tensor_split(distributed.count())[
            distributed.rank()
        ]
        own_parts = [solved(masters.take(places)) for places in share.split(_MASTERS_AT_ONCE)]
        parts = [part for some in distributed.gathered(own_parts) for part in some]
        return tuple(map(torch.cat, zip(*([p for p in parts if len(p[0])] or parts), strict=True)))

    return Hyperedges(*query.remembered(key, compute))


def member_nodes(members: Tensor, query: Query, places: Tensor) -> Tensor:
    """The user's numbers for some places in `members`, which are rows of the training graph."""
    return query.known[query.node_type][members[places]] + query.starts[query.node_type]
