"""Finds a query's hyperedges among nodes of the training graph, which alone may be members."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..engine import distributed
from ..nn.lfh.reconstruction import Hyperedges
from .query import Query

_MASTERS_AT_ONCE = 2**17

Solver = Callable[[Query, Tensor, Tensor], Hyperedges]
"""From masters, the places of the members that are left, and each master's own among those."""


def hyperedges_among(members: Tensor, query: Query, key: Any, solve: Solver) -> Hyperedges:
    """Candidates are places in `members`, which are rows of the training graph. A member that has
    left the graph is no candidate, and nor is the master. Processes share the masters out."""
    now = query.known[query.node_type][members]
    left = (now >= 0).nonzero()[:, 0]
    own = torch.full((query.graph.counts[query.node_type],), -1)
    own[now[left]] = torch.arange(len(left))

    def solved(masters: Query) -> tuple[Tensor, Tensor]:
        if len(left) < 2 or not len(masters.rows):
            return members.new_empty(len(masters.rows), 0), torch.empty(len(masters.rows), 0)
        candidates, coefficients = solve(masters, left, own[masters.rows])
        return left[candidates].int(), coefficients

    def compute(masters: Query) -> tuple[Tensor, ...]:
        share = torch.arange(len(masters.rows)).tensor_split(distributed.count())[
            distributed.rank()
        ]
        own_parts = [solved(masters.take(places)) for places in share.split(_MASTERS_AT_ONCE)]
        parts = [part for some in distributed.gathered(own_parts) for part in some]
        return tuple(map(torch.cat, zip(*([p for p in parts if len(p[0])] or parts), strict=True)))

    return Hyperedges(*query.remembered(key, compute))


def member_nodes(members: Tensor, query: Query, hyperedges: Hyperedges) -> Tensor:
    """[n, k]: the candidates' numbers in the query's graph."""
    rows = query.known[query.node_type][members[hyperedges.candidates]]
    return rows + query.graph.starts[query.node_type]
