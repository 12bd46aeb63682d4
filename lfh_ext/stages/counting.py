"""Naive Bayes on a node's words and links, for many labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import kernels
from ..incidence import Incidence
from .base import MemberTable, Messages, Stage, Training
from .blending import Validation
from .family import Family
from .query import Query

_FEWEST_LABELS, _MOST_CELLS = 20_000, 2**26
_SMOOTHINGS = (1.0, 4.0)
"""Made-up labels of each class, at each word and neighbour."""


@dataclass(frozen=True, eq=False)
class CountedLabels(Stage):
    """Each word and neighbour adds the log odds of the training labels seen with it. The network
    averages over these, so ten neighbours that agree count for no more there than one. The stage
    has no opinion of a training node, whose own label is in the counts.

    Attributes:
        evidence: for each relation into the type, and last for sparse features: [sources, C].
        weights: of the answer so far, and then of each sum of evidence.
    """

    name, title, gives_probabilities = "counting", "labels counted at words and neighbours", True

    evidence: tuple[Tensor, ...]
    weights: Tensor
    smoothing: float
    train: Tensor
    base: Tensor

    @classmethod
    def fit(cls, data: Training, logits: Tensor) -> Iterator[Self]:
        incidences = _incidences(data.query)
        cells = sum(inc.num_nodes + inc.num_edges for inc in incidences) * data.num_classes
        if len(data.train) < _FEWEST_LABELS or not 0 < cells <= _MOST_CELLS:
            return
        validation = Validation(data, logits)
        for smoothing in _SMOOTHINGS:
            stage = cls((), torch.empty(0), smoothing, data.train, data.base_logits)
            stage = stage.refitted(data, logits)
            parts = stage._parts(data.query.take(validation.rows), logits[validation.rows])
            yield replace(stage, weights=validation.best_weights(parts))

    def refitted(self, data: Training, logits: Tensor) -> Self:
        labels = torch.zeros(len(logits), data.num_classes + 1)
        labels[data.train] = F.pad(data.targets(data.train_labels), (0, 1), value=1)
        counts = (kernels.aggregate(labels, inc.T, None, "sum") for inc in _incidences(data.query))
        evidence = tuple(_log_odds(one, self.smoothing, data.family) for one in counts)
        return replace(self, evidence=evidence, train=data.train, base=data.base_logits)

    def __call__(self, query: Query, logits: Tensor) -> Tensor:
        opinion = self.base + self._parts(query, logits) @ self.weights
        return opinion.masked_fill(query.are_among(self.train)[:, None], torch.nan)

    def members(self, query: Query) -> list[MemberTable]:
        """Of one node alone."""
        nodes = query.neighbours(self._present(query))[0]
        return [
            MemberTable("linked", 1.0, nodes[None], F.normalize(torch.ones(1, len(nodes)), p=1))
        ]

    def messages(self, query: Query, logits: Tensor) -> Messages:
        weighted = [
            w * rows for w, rows in zip(self.weights[1:], self._present(query), strict=True)
        ]
        terms = query.neighbours(weighted)[1]
        return Messages(terms.sigmoid(), self(query, logits) - terms)

    def _present(self, query: Query) -> list[Tensor]:
        schema = query.encoder.schema
        sources = [schema.relations[number].source for number in schema.into(query.node_type)]
        linked = query.kept(
            self, "evidence", lambda: [*map(query.in_place, sources, self.evidence)]
        )
        return [*linked, *self.evidence[len(sources) :]]

    def _parts(self, query: Query, logits: Tensor) -> Tensor:
        into, present = query.encoder.schema.into(query.node_type), self._present(query)
        sums = [
            query.graph_links(r).sums(rows, len(logits))
            for r, rows in zip(into, present, strict=False)
        ]
        if not isinstance(features := query.features, Tensor):
            sums.append(kernels.aggregate(present[-1], features.incidence, None, "sum"))
        return torch.stack([logits - self.base, *sums], dim=2)


def _incidences(query: Query) -> list[Incidence]:
    """Each node as a hyperedge: of its neighbours in each relation, and of its words."""
    relations, features = query.inputs.relations, query.inputs.features[query.node_type]
    linked = [relations.incidences[number] for number in relations.schema.into(query.node_type)]
    return linked if isinstance(features, Tensor) else [*linked, features.incidence]


def _log_odds(counts: Tensor, smoothing: float, family: Family) -> Tensor:
    """From [sources, C + 1], the labels seen at each and their number."""
    usual = (counts[:, :-1].sum(0) + 0.5) / (counts[:, -1].sum() + 1)
    made_up = smoothing * (2 if family is Family.SEVERAL else len(usual))
    shares = (counts[:, :-1] + made_up * usual) / (counts[:, -1:] + made_up)
    return family.logits(shares) - family.logits(usual)
