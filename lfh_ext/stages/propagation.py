"""Labels that travel far along the given links and hyperedges."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import kernels
from ..nn.lfh.long_range import LongRangePropagation, neighbour_sums
from .base import MemberTable, Messages, Stage, Training
from .query import Query

_MOST_CELLS, _MOST_PRODUCTS = 2**26, 2**29
"""Nodes, and links, times classes."""
_BALANCING_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class LongRangeLabels(Stage):
    """A node's opinion is the sum of its neighbours' potentials. It has none of a training node,
    whose own label is in them.

    Attributes:
        potentials: for each type, [its nodes in the training graph, C + 1]: how much of each label
            arrives there, and of all together.
        centre, radius: of the labels' shares at a typical node, which is no evidence.
    """

    name, title = "propagation", "long-range label propagation"

    potentials: tuple[Tensor, ...]
    train: Tensor
    centre: Tensor
    radius: float
    offset: Tensor

    @classmethod
    def usual_weight(cls, data: Training) -> float:
        """Without features, links are all there is."""
        return 0.0 if data.types_with_features else 0.9

    @classmethod
    def fit(cls, data: Training, logits: Tensor) -> Iterator[Self]:
        query, width = data.query, data.num_classes + 1
        relations, nodes = query.inputs.relations, query.nodes[data.train]
        links = sum(incidence.nnz for incidence in relations.incidences)
        if not links or relations.num_nodes * width > _MOST_CELLS or links * width > _MOST_PRODUCTS:
            return
        sources = torch.zeros(relations.num_nodes, width)
        sources[nodes] = F.pad(data.targets(data.train_labels), (0, 1), value=1)
        sources[nodes] *= data.weights(data.train_labels)[:, None]
        potentials = LongRangePropagation()(sources, relations).clamp_(min=0)
        sums = neighbour_sums(potentials, relations)[query.nodes[data.is_unlabelled]]
        sums = sums[sums[:, :-1].sum(1) > 0]
        if not len(sums):
            return
        if not data.is_multilabel:
            scales = _balancing(sums[:, :-1])
            for rows in (potentials, sums):
                rows[:, -1] = rows[:, :-1].mul_(scales).sum(1)
        shares = _shares(sums).nan_to_num()
        centre = shares.mean(0)
        radius = max(float((shares - centre).norm(dim=1).median()), 1e-6)
        yield cls(potentials.split(relations.counts), data.train, centre, radius, data.base_logits)

    def __call__(self, query: Query, logits: Tensor) -> Tensor:
        sums = torch.zeros(len(query.rows), len(self.centre) + 1)
        for number, theirs in self._sent(query).items():
            sums += query.graph_links(number).sums(theirs, len(sums))
        sums[query.are_among(self.train)] = 0
        return self._logits(sums)

    def members(self, query: Query) -> list[MemberTable]:
        """Of one node alone: the given links are no part of the learned hypergraph."""
        nodes, potentials = query.neighbours([*self._sent(query).values()])
        return [MemberTable("linked", 1.0, nodes[None], F.normalize(potentials[:, -1], 1, 0)[None])]

    def messages(self, query: Query, logits: Tensor) -> Messages:
        potentials = query.neighbours([*self._sent(query).values()])[1]
        neutral = potentials[:, -1:] * F.pad(self.centre, (0, 1), value=1)
        without = self._logits(potentials.sum(0) - potentials + neutral)
        return Messages(self._logits(potentials).sigmoid(), without)

    def _logits(self, sums: Tensor) -> Tensor:
        """Far from all labels the shares differ little, and beside one much. Both count."""
        evidence = _shares(sums) - self.centre
        lengths = (evidence.square().sum(1, keepdim=True) + self.radius**2).sqrt()
        return self.offset + 4 * evidence / lengths

    def _sent(self, query: Query) -> dict[int, Tensor]:
        """For each relation into the type, its sources' potentials."""
        schema, present = (
            query.encoder.schema,
            query.kept(self, "potentials", lambda: self._present(query)),
        )
        return {r: present[schema.relations[r].source] for r in schema.into(query.node_type)}

    def _present(self, query: Query) -> list[Tensor]:
        """The potentials in the query's graph. A new node has none, so that new rows do not reach
        one another; but one of another type, such as a new hyperedge, passes on its neighbours'."""
        relations = query.frozen.relations
        fitted = [query.in_place(*of_type) for of_type in enumerate(self.potentials)]
        present = [*fitted]
        for relation, incidence in zip(
            relations.schema.relations, relations.incidences, strict=True
        ):
            target, now = relation.target, query.known[relation.target]
            if target != query.node_type and int((now >= 0).sum()) < relations.counts[target]:
                means = kernels.aggregate(fitted[relation.source], incidence)
                present[target] = present[target] + means.index_fill_(0, now[now >= 0], 0)
        return present


def _shares(sums: Tensor) -> Tensor:
    """NaN where no label arrives."""
    return (sums[:, :-1] / sums[:, -1:].where(sums[:, -1:] > 0, torch.nan)).clamp(max=1)


def _balancing(sums: Tensor) -> Tensor:
    """[C]: scales under which the classes have like shares on average. Far from all labels, a
    share tells mostly how well linked that class's labels happen to be."""
    scales, sums = torch.ones(sums.shape[1]), F.normalize(sums, p=1, eps=1e-30)
    for _ in range(_BALANCING_ROUNDS):
        shares = F.normalize(sums * scales, p=1).mean(0) * len(scales)
        scales = (scales / shares.clamp(min=1e-3)).clamp(0.01, 100)
    return scales
