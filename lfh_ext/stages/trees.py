"""Boosted trees, for thresholds in numbers, interactions, and columns of rare codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .._boosting import Forest, repeatable
from .._indices import sampled
from .base import UNFITTED, Stage, Training
from .blending import Validation
from .family import Family, class_shares
from .query import Query
from .tokens import chunks_of
from .tree_features import TreeFeatures

MANY_LABELS = 1000
"""From here on trees answer most of a table, and trials of the network and diffusion add little."""
_FEWEST_LABELS, _MOST_LABELS, _MOST_VALIDATED = 50, 2**19, 20_000
_MOST_OUTPUTS, _MOST_OUTPUTS_OF_A_GRAPH, _MOST_NUMERIC_OF_A_GRAPH = 100, 20, 128
"""A graph's many numeric features are embeddings, on which trees are slow and weak."""
_RATE, _FEWEST_ROUNDS, _MOST_ROUNDS, _PATIENCE = 0.08, 30, 1000, 30
_FEW_LABELS = 500
"""Below this, further members cost nothing and steady the answer."""
_LINEAR, _SHARES_PRIOR = 0.15, 1.0
"""The ridge regression's usual share, and the nats that a factor of e in any share costs."""
_LARGEST_LOGIT = 15.0
_FLATTEST = 0.1
"""Of a probability against its logit. A rare class's tangent would overshoot."""
_LEAST_GAIN = 5e-4
"""Of the loss. Without it, trees on classes that they separate would never stop."""


@dataclass(frozen=True, eq=False)
class BoostedTrees(TreeFeatures, Stage):
    """A node's opinion is a mean of boosted models' logits on its `TreeFeatures`. Its members err
    differently: shallow trees, trees with random thresholds, and deep ones that group categories.
    The features' ridge regression is the last member, since trees follow a straight line poorly.

    Attributes:
        forest: the arrays of a `Forest`, with outputs for each member in turn.
        rounds: of each member. Several labels have a model for each label, and this is their mean.
        shares: [members], their weights.
        tangent: [2, outputs], an intercept and a slope from the ridge regression to logits.
        offset: [C], which takes the classes' shares out.
        largest: bounds the logits, which for a label that training lacks would be huge.
    """

    name, title = "trees", "boosted trees"
    reads_numbers = True

    forest: tuple[Tensor, ...] = ()
    rounds: tuple[int, ...] = ()
    shares: Tensor = UNFITTED
    tangent: Tensor = UNFITTED
    offset: Tensor = UNFITTED
    largest: float = _LARGEST_LOGIT

    @staticmethod
    def suit_table(num_labels: int, num_outputs: int) -> bool:
        """Whether they are tried on a table's training rows."""
        return num_labels >= _FEWEST_LABELS and num_outputs <= _MOST_OUTPUTS

    @classmethod
    def suit(cls, data: Training) -> bool:
        numeric = (data.query.encoder.scales[data.query.node_type].rarity == 0).sum()
        suit_graph = (
            0 < numeric <= _MOST_NUMERIC_OF_A_GRAPH and data.num_classes <= _MOST_OUTPUTS_OF_A_GRAPH
        )
        return (data.is_table or suit_graph) and cls.suit_table(len(data.train), data.num_classes)

    @classmethod
    def fit(cls, data: Training, logits: Tensor) -> Iterator[Self]:
        if cls.suit(data):
            stage, validation = cls._boosted(data, None), Validation(data, logits)
            parts = stage._by_member(data.query.take(validation.rows)) - data.base_logits[:, None]
            weights = validation.best_weights(parts * stage.shares, _SHARES_PRIOR)
            yield replace(stage, shares=weights / weights.sum())

    def refitted(self, data: Training, logits: Tensor) -> Self:
        return replace(self._boosted(data, self), shares=self.shares)

    def __call__(self, query: Query, logits: Tensor) -> Tensor:
        return self._by_member(query) @ self.shares

    def _by_member(self, query: Query) -> Tensor:
        """[n, C, members]"""
        parts = []
        for x, ridge in map(self.columns_and_ridge, chunks_of(query)):
            sums = torch.from_numpy(self._forest(x)).float().unflatten(1, (len(self.rounds), -1))
            linear = ridge * self.tangent[1] + self.tangent[0]
            parts.append(torch.cat([sums, linear[:, None]], dim=1).mT)
        logits = torch.cat(parts).clamp(-self.largest, self.largest)
        if logits.shape[1] < len(self.offset):  # Two classes have the log odds of the second.
            logits = torch.cat([-logits, logits], dim=1) / 2
        return logits + self.offset[:, None]

    @cached_property
    def _forest(self) -> Forest:
        return Forest(*(array.numpy() for array in self.forest))

    @classmethod
    def _boosted(cls, data: Training, earlier: Self | None) -> Self:
        data = _sample_of(data)
        features = TreeFeatures.of(data)
        forest, rounds = _grown(data, features, earlier.rounds if earlier else None)
        return cls(
            **{part.name: getattr(features, part.name) for part in fields(features)},
            forest=tuple(map(torch.from_numpy, (forest.splits, forest.values, forest.roots))),
            rounds=rounds,
            shares=torch.tensor([(1 - _LINEAR) / len(rounds)] * len(rounds) + [_LINEAR]),
            tangent=_tangent(data),
            offset=-class_shares(data.train_labels, data.num_classes).log(),
            largest=1e30 if data.family is Family.NUMBERS else _LARGEST_LOGIT,
        )


def _grown(
    data: Training, features: TreeFeatures, given_rounds: Sequence[int] | None
) -> tuple[Forest, tuple[int, ...]]:
    """All members' trees and rounds. Validation stops each model, unless its rounds are given."""
    import lightgbm

    shared, coded = _shared_settings(data), list(range(features.num_categorical))
    x = features.columns(data.query.take(data.train))
    examples = [
        lightgbm.Dataset(x, y, params=shared, categorical_feature=coded)
        for y in _columns(data.train_labels)
    ]
    if given_rounds:
        pairs = len(given_rounds) // 2
    else:
        pairs, val_x = 3 if len(x) < _FEW_LABELS else 1, features.columns(data.query.take(data.val))
        val_ys = zip(examples, _columns(data.val_labels), strict=True)
        held_out = [own.create_valid(val_x, y, params=shared) for own, y in val_ys]
    least_gain = _LEAST_GAIN / (20 if data.family is Family.NUMBERS else 1)
    models: list[tuple[lightgbm.Booster, int, int]] = []
    for number, member in enumerate(_members(len(x), x.shape[1], len(coded), pairs)):
        settings = shared | member | {"seed": (data.seed + number) % 2**31}
        for label, own in enumerate(examples):
            boost = partial(lightgbm.train, settings, own, keep_training_booster=True)
            if given_rounds:
                booster = boost(rounds := given_rounds[number])
            else:
                stop = lightgbm.early_stopping(_PATIENCE, verbose=False, min_delta=least_gain)
                booster = boost(_MOST_ROUNDS, [held_out[label]], callbacks=[stop])
                rounds = max(booster.best_iteration, _FEWEST_ROUNDS)
            models.append((booster, rounds, len(models) * booster.num_model_per_iteration()))
    by_member = np.reshape([rounds for _, rounds, _ in models], (-1, len(examples)))
    return Forest.of(models), tuple(int(own.mean()) for own in by_member)


def _sample_of(data: Training) -> Training:
    return replace(
        data,
        train=sampled(data.train, _MOST_LABELS),
        train_labels=sampled(data.train_labels, _MOST_LABELS),
        train_times=None if data.train_times is None else sampled(data.train_times, _MOST_LABELS),
        val=sampled(data.val, _MOST_VALIDATED),
        val_labels=sampled(data.val_labels, _MOST_VALIDATED),
    )


def _tangent(data: Training) -> Tensor:
    means = data.targets(data.train_labels).mean(0)
    if data.family is Family.NUMBERS:
        return torch.stack([means, torch.ones(1)])
    means = means.clamp(1e-3, 1 - 1e-3)
    if data.family is Family.CLASSES and data.num_classes > 2:
        return torch.stack([means.log(), 1 / means.clamp(min=_FLATTEST)])
    means = means[data.family is Family.CLASSES :]
    return torch.stack([means.logit(), 1 / (means * (1 - means)).clamp(min=_FLATTEST)])


def _columns(labels: Tensor) -> list[np.ndarray]:
    return [column.contiguous().numpy() for column in labels.view(len(labels), -1).T]


def _shared_settings(data: Training) -> dict[str, Any]:
    settings = repeatable(data.seed, len(data.train)) | {
        "objective": "l2" if data.family is Family.NUMBERS else "binary",
        "learning_rate": _RATE,
        "lambda_l2": 4,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "max_bin": 255 if data.family is Family.NUMBERS else 127,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,  # Members differ in their least leaves.
    }
    if data.family is Family.CLASSES and data.num_classes > 2:
        return settings | {"objective": "multiclass", "num_class": data.num_classes}
    return settings


def _members(rows: int, columns: int, categorical: int, pairs: int) -> list[dict[str, Any]]:
    """Each member's own settings. Trees grow with the rows."""
    leaves, least = int(np.clip(rows**0.5 / 3.5, 4, 127)), int(np.clip(rows**0.25 / 1.5, 2, 20))
    # Grouping categories overfits more often than it helps, so one member alone may do it.
    uncoded = {"feature_contri": [0] * categorical + [1] * (columns - categorical)}
    shallow = {"num_leaves": leaves, "min_data_in_leaf": 2 * least, "feature_fraction": 0.4}
    random = {"num_leaves": 2 * leaves, "min_data_in_leaf": least, "feature_fraction": 0.6}
    deep = {"num_leaves": max(31, leaves), "min_data_in_leaf": 3 * least, "feature_fraction": 0.8}
    pair = [shallow | uncoded, random | uncoded | {"extra_trees": True}]
    deep |= {"lambda_l2": 0.5, "learning_rate": 0.12, "min_data_per_group": 30}
    return [*pair * pairs, deep]
