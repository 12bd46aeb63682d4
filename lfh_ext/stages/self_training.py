"""A linear model of the surest answers, for few labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from .._indices import sampled
from .base import Stage, Training
from .family import Family
from .query import Query

_MOST_LABELS_A_CLASS, _MOST_PSEUDO_LABELS = 100, 2**15
_ROUNDS, _SURE_SHARE, _LABEL_WEIGHT, _PENALTY = 3, 0.6, 0.5, 2.0


@dataclass(frozen=True, eq=False)
class SelfTraining(Stage):
    """Ridge regression from meta-path components to labels and pseudo-labels.

    Attributes:
        projection: onto the components.
        weight: [components + 1, C], with the bias last.
    """

    name, title = "self_training", "self-training"

    projection: Tensor
    weight: Tensor

    @classmethod
    def usual_weight(cls, data: Training) -> float:
        if not data.types_with_features or data.labels_per_class > 30:
            return 0.0
        return 0.75 if data.labels_per_class <= 10 else 0.5

    @classmethod
    def fit(cls, data: Training, logits: Tensor) -> Iterator[Self]:
        others = sampled(data.is_unlabelled.nonzero()[:, 0], _MOST_PSEUDO_LABELS)
        is_worth_it = data.labels_per_class <= _MOST_LABELS_A_CLASS and len(others) >= len(
            data.train
        )
        if not is_worth_it or not data.components.shape[1]:
            return
        x, labelled = (
            _rows(data.query.take(rows), data.components) for rows in (others, data.train)
        )
        known, weights = data.targets(data.train_labels), data.weights(data.train_labels)
        scores, base = logits[others], data.family.means(data.base_logits)
        for _ in range(1 if data.is_multilabel else _ROUNDS):
            guessed, sure = _pseudo_labels(scores, data.family)
            weight = _ridge(
                torch.cat([x, labelled]),
                torch.cat([guessed, known]) - base,
                torch.cat([sure, _LABEL_WEIGHT * weights / len(weights)]),
            )
            scores = x @ weight
            weight *= 2 / scores.std().clamp(min=1e-6)
            scores = x @ weight
        weight[-1] += data.base_logits
        yield cls(data.components, weight)

    def __call__(self, query: Query, logits: Tensor) -> Tensor:
        return _rows(query, self.projection) @ self.weight


def _rows(query: Query, projection: Tensor) -> Tensor:
    return F.pad(F.normalize(query.projected(projection)), (0, 1), value=1)


def _pseudo_labels(logits: Tensor, family: Family) -> tuple[Tensor, Tensor]:
    """Targets [n, C], and weights [n] that give each class's surest nodes an equal share of 1."""
    chances = family.means(logits)
    if family is Family.SEVERAL:
        return chances, torch.full((len(logits),), 1 / len(logits))
    confidence, classes = chances.max(1)
    order = confidence.argsort(descending=True, stable=True)
    order, sizes = order[classes[order].argsort(stable=True)], classes.bincount()
    ranks = order.argsort() - (sizes.cumsum(0) - sizes)[classes]
    kept = (sizes * _SURE_SHARE).ceil()[classes]
    return F.one_hot(classes, logits.shape[1]).float(), (ranks < kept) / kept / logits.shape[1]


def _ridge(x: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    weighted = x.T * (weights / weights.sum())
    penalty = torch.eye(x.shape[1]) * (_PENALTY / x.shape[1])
    return torch.linalg.solve(weighted @ x + penalty, weighted @ targets)
