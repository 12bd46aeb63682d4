"""Answers for nodes that lack links which the network relies on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from .._indices import sampled
from ..encoding.inputs import Features, times
from .base import Training
from .blending import Validation, minimised, scaled
from .query import Query

Network = Callable[[Query, Sequence[int]], Tensor]
"""The network's logits for a query, as if its nodes had no links of some relations."""
Regression = tuple[float, Tensor, Tensor]
"""Its penalty, weight and bias."""

_MOST_EXAMPLES, _MOST_VALIDATED, _MOST_WEIGHTS = 20_000, 2000, 2**22
_PENALTIES = (1.0, 0.1)
_LEAST_GAIN, _GRAVE, _RARE = 2.0, 1.25, 0.05
"""The nats of validation loss that count as a difference; the factor by which a grave lack raises
it; and the share of training nodes that have a rare one."""


@dataclass(frozen=True, eq=False)
class MissingLinks:
    """A network that had links to learn from makes little use of a node's own features. So for a
    node without them, its logits are added to those of a logistic regression on those features, at
    weights fitted to validation nodes whose links were cut.

    Attributes:
        cuts: sets of relations whose lack is corrected: single ones, and last all together.
        are_final: for each, whether such nodes skip the later stages. They do where the lack is
            grave and rare, since those stages were calibrated on far surer answers.
        mixtures: [cuts, 2], the weights of the network and of the regression.
        penalty, weight, bias: of the regression.
    """

    cuts: list[list[int]]
    are_final: list[bool]
    mixtures: Tensor
    penalty: float
    weight: Tensor
    bias: Tensor
    base: Tensor

    @classmethod
    def fit(cls, data: Training, logits: Tensor, scale: float, network: Network) -> Self | None:
        """None if no lack of links needs it. `logits` are the network's, times `scale`."""
        relations = data.query.encoder.schema.into(data.query.node_type)
        if not relations:
            return None
        validation, base = Validation(data, logits, _MOST_VALIDATED), data.base_logits
        query = data.query.take(validation.rows)
        penalty, weight, bias = _best_regression(data, validation)
        own, found = times(_own_features(query, data.num_classes), weight) + bias - base, []
        lacks, usual = _lacks(data.query), validation.loss(logits[validation.rows])
        for cut in [*([r] for r in relations if len(relations) > 1), relations]:
            cut_off = scale * (network(query, cut) - base)
            parts = torch.stack([cut_off, own], dim=2)
            mixture = validation.best_weights(parts)
            before, after = base + cut_off, base + parts @ mixture
            # Where nodes really lack these links, that may itself be evidence.
            has_cut = lacks[:, [relations.index(r) for r in cut]].all(1)
            real = has_cut[validation.rows]
            is_harmless = (
                validation.loss(after, real) <= validation.loss(before, real) + _LEAST_GAIN
            )
            matters = validation.loss(before) > usual + _LEAST_GAIN
            if is_harmless and matters:
                is_rare = float(has_cut[data.train].float().mean()) < _RARE
                found.append((cut, is_rare and validation.loss(after) > _GRAVE * usual, mixture))
        if not found:
            return None
        cuts, are_final, mixtures = zip(*found, strict=True)
        return cls(list(cuts), list(are_final), torch.stack(mixtures), penalty, weight, bias, base)

    def refitted(self, data: Training) -> Self:
        """With the same choices, for further labels."""
        *_, (_, weight, bias) = _regressions(data, [p for p in _PENALTIES if p >= self.penalty])
        return replace(self, weight=weight, bias=bias, base=data.base_logits)

    def __call__(self, query: Query, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The corrected logits, and which nodes' are final."""
        lacks, relations = _lacks(query), query.encoder.schema.into(query.node_type)
        mixtures = torch.tensor([1.0, 0.0]).repeat(len(logits), 1)
        is_final = torch.zeros(len(logits), dtype=torch.bool)
        for cut, final, mixture in zip(self.cuts, self.are_final, self.mixtures, strict=True):
            has_cut = lacks[:, [relations.index(r) for r in cut]].all(1)
            # Of several lacks, the one that needs the node's own features most decides.
            mixtures[has_cut & ((mixtures[:, 1] <= mixture[1]) | (cut == relations))] = mixture
            is_final |= has_cut & final
        if not len(rows := mixtures[:, 1].nonzero()[:, 0]):
            return logits, is_final
        own = times(_own_features(query.take(rows), len(self.bias)), self.weight) + self.bias
        parts = torch.stack([logits[rows], own], dim=2) - self.base[:, None]
        return logits.index_copy(
            0, rows, self.base + (parts * mixtures[rows, None]).sum(2)
        ), is_final


def _own_features(query: Query, num_classes: int) -> Features:
    """Or their principal components, where features times classes are too many weights."""
    if query.encoder.feature_width(query.node_type) * num_classes <= _MOST_WEIGHTS:
        return query.features
    width = query.encoder.block_widths(query.node_type)[0]
    return F.normalize(query.paths[:, :width])


def _lacks(query: Query) -> Tensor:
    """[n, relations into the type]: whether a node has no link there."""
    linked = (query.links(r).rows for r in query.encoder.schema.into(query.node_type))
    return torch.stack([rows.bincount(minlength=len(query.rows)) == 0 for rows in linked], dim=1)


def _best_regression(data: Training, validation: Validation) -> Regression:
    x = _own_features(data.query.take(validation.rows), data.num_classes)

    def loss(regression: Regression) -> float:
        logits = times(x, regression[1]) + regression[2]
        return validation.loss(scaled(logits, validation.calibration(logits), data.base_logits))

    return min(_regressions(data, _PENALTIES), key=loss)


def _regressions(data: Training, penalties: Sequence[float]) -> Iterator[Regression]:
    """Linear models of own features. Each starts from the one before."""
    labels = sampled(data.train_labels, _MOST_EXAMPLES)
    x = _own_features(data.query.take(sampled(data.train, _MOST_EXAMPLES)), data.num_classes)
    weights, fitted = data.weights(labels), torch.zeros(x.shape[1] + 1, data.num_classes)
    for penalty in penalties:

        def loss(rows: Tensor, penalty: float = penalty) -> Tensor:
            losses = data.family.losses(times(x, rows[:-1]) + rows[-1] + data.base_logits, labels)
            return (losses @ weights + penalty / 2 * rows[:-1].square().sum()) / len(labels)

        fitted = minimised(loss, fitted)
        yield penalty, fitted[:-1], fitted[-1] + data.base_logits
