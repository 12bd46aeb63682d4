"""Pairs without a link, to stand against those with one."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...graph import Graph
from .links import codes, distinct_codes, find

_DRAWS = 30


class Pairs(NamedTuple):
    nodes: Tensor
    """[n, 2]"""
    labels: Tensor
    """[n]: 1 for a link, and 0 for a negative."""

    @classmethod
    def of(cls, positives: Tensor, negatives: Tensor) -> "Pairs":
        nodes = torch.cat([positives, negatives])
        return cls(nodes, (torch.arange(len(nodes)) < len(positives)).long())


def with_swapped_targets(
    graph: Graph, positives: Tensor, relation: Tensor, known: Tensor, generator: torch.Generator
) -> Pairs:
    """Two links of one relation exchange their targets, which gives two negatives.

    Every node is then as often in a negative as in a link, so neither its degree nor the hole that
    a hidden link leaves can tell them apart. A link that finds no partner is left out.
    """
    taken, waiting = distinct_codes(codes(known, graph)), torch.arange(len(positives))
    partner = torch.full_like(waiting, -1)
    for _ in range(_DRAWS):
        waiting = waiting[torch.randperm(len(waiting), generator=generator)]
        waiting = waiting[relation[waiting].argsort(stable=True)]
        start = int(torch.randint(2, (), generator=generator)) if len(waiting) > 2 else 0
        couples = waiting[start : start + (len(waiting) - start) // 2 * 2].view(-1, 2)
        swapped = torch.stack([positives[couples, 0], positives[couples.flip(1), 1]], dim=2)
        is_free = _is_free(swapped.view(-1, 2), taken, graph).view(-1, 2).all(1)
        couples = couples[is_free & (relation[couples[:, 0]] == relation[couples[:, 1]])]
        partner[couples] = couples.flip(1)
        waiting = waiting[partner[waiting] < 0]
    kept = positives[partner >= 0]
    return Pairs.of(kept, torch.stack([kept[:, 0], positives[partner[partner >= 0], 1]], dim=1))


def with_random_pairs(
    graph: Graph, positives: Tensor, known: Tensor, generator: torch.Generator, ratio: int = 1
) -> Pairs:
    """`ratio` pairs of any nodes for each positive; fewer if nearly all pairs are `known`."""
    taken, found, count = distinct_codes(codes(known, graph)), [], ratio * len(positives)
    for _ in range(_DRAWS):
        drawn = torch.randint(2**62, (count, 2), generator=generator) % graph.num_nodes
        found.append(drawn[_is_free(drawn, taken, graph)].sort(dim=1).values)
        count -= len(found[-1])
    if not len(negatives := torch.cat(found)):
        raise ValueError("nearly every pair of nodes is linked, so there are no negatives to draw")
    return Pairs.of(positives, negatives)


def _is_free(pairs: Tensor, taken: Tensor, graph: Graph) -> Tensor:
    return ~find(codes(pairs, graph), taken)[1] & (pairs[:, 0] != pairs[:, 1])
