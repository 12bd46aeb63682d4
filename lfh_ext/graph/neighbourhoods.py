"""The part of a graph that lies within some hops of seed nodes."""

import torch
from torch import Tensor

from ..incidence import Incidence
from ..sampling import grown, places, sample_members
from .relations import Relations


def sample_neighbourhood(
    relations: Relations,
    seeds: Tensor,
    hops: int,
    fanout: int | None = None,
    extra: Tensor | None = None,
) -> tuple[Tensor, Relations]:
    """The sorted nodes within `hops` of the sorted, distinct `seeds`, and the edges that led to
    them: up to `fanout` into each node, for each relation. `extra` nodes join without edges."""
    known, starts = relations.schema.relations, relations.starts
    nodes = frontier = seeds
    found = [[seeds.new_empty((3, 0))] for _ in known]
    for _ in range(hops):
        by_type, reached = relations.split(frontier), [seeds[:0]]
        for relation, inc, pairs in zip(known, relations.incidences, found, strict=True):
            members = sample_members(inc, by_type[relation.target], fanout)
            targets = by_type[relation.target][members.rows]
            pairs.append(torch.stack([members.nodes, targets, members.positions]))
            reached.append(members.nodes + starts[relation.source])
        frontier, nodes = grown(nodes, torch.cat(reached))
    if extra is not None:
        nodes = grown(nodes, extra)[1]
    by_type, incidences, weights = relations.split(nodes), [], []
    for relation, weight, pairs in zip(known, relations.weights, found, strict=True):
        ends = by_type[relation.source], by_type[relation.target]
        *index, positions = torch.cat(pairs, dim=1)
        incidences.append(Incidence(torch.stack([*map(places, ends, index)]), *map(len, ends)))
        weights.append(None if weight is None else weight[positions])
    counts, degrees = tuple(map(len, by_type)), relations.degrees[nodes]
    return nodes, Relations(relations.schema, counts, tuple(incidences), degrees, tuple(weights))
