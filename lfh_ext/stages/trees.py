"""Boosted trees, for thresholds in numbers, interactions, and columns of rare codes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .._boosting import Forest, repeatable
from .._indices import sampled
from .base import UNFITTED, Stage, Training
from .family import Family, class_shares
from .query import Query
from .tree_features import TreeFeatures

MANY_LABELS = 1000
"""From here on trees answer most of a table, and trials of the network and diffusion add little."""
_FEWEST_LABELS, _MOST_LABELS, _MOST_VALIDATED, _ROWS_AT_ONCE = 50, 2**19, 20_000, 2**15
_MOST_OUTPUTS, _MOST_OUTPUTS_OF_A_GRAPH, _MOST_NUMERIC_OF_A_GRAPH = 100, 20, 128
"""A graph's many numeric features are embeddings, on which trees are slow and weak."""
_RATE, _FEWEST_ROUNDS, _MOST_ROUNDS, _PATIENCE = 0.08, 30, 1000, 30
_LEAST_GAIN = 5e-4
"""Of the loss. Without it, trees on classes that they separate would never stop."""


@dataclass(frozen=True, eq=False)
class BoostedTrees(TreeFeatures, Stage):
    """A node's opinion is the mean of some boosted models' logits on its `TreeFeatures`. Models
    with the best thresholds and with random ones err differently, so there are both.

    Attributes:
        forest: the arrays of a `Forest`, which adds up all models.
        rounds: of each model, member by member. Several labels have a model for each label.
        mixing, offset: [outputs, C] and [C], from the forest's sums to logits. The offset takes
            the classes' shares out.
    """

    name, title = "trees", "boosted trees"
    reads_numbers = True

    forest: tuple[Tensor, ...] = ()
    rounds: tuple[int, ...] = ()
    mixing: Tensor = UNFITTED
    offset: Tensor = UNFITTED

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
            yield cls._boosted(data, None)

    def refitted(self, data: Training, logits: Tensor) -> Self:
        return self._boosted(data, iter(self.rounds))

    def __call__(self, query: Query, logits: Tensor) -> Tensor:
        parts = [logits[:0]]
        for first in range(0, len(query.rows), _ROWS_AT_ONCE):
            x = self.columns(query.take(slice(first, first + _ROWS_AT_ONCE)))
            parts.append(torch.from_numpy(self._forest(x)).float() @ self.mixing + self.offset)
        return torch.cat(parts)

    @cached_property
    def _forest(self) -> Forest:
        return Forest(*(array.numpy() for array in self.forest))

    @classmethod
    def _boosted(cls, data: Training, given_rounds: Iterator[int] | None) -> Self:
        """Validation stops each model, unless its rounds are given."""
        import lightgbm

        data = _sample_of(data)
        features, shared = TreeFeatures.of(data), _shared_settings(data)
        x = features.columns(data.query.take(data.train))
        examples = [lightgbm.Dataset(x, y, params=shared) for y in _columns(data.train_labels)]
        held_out: list[Any] = [None] * len(examples)
        if given_rounds is None:
            val_x = features.columns(data.query.take(data.val))
            pairs = zip(examples, _columns(data.val_labels), strict=True)
            held_out = [[own.create_valid(val_x, y, params=shared)] for own, y in pairs]
        models, members = [], _members(len(x))
        least_gain = _LEAST_GAIN / (20 if data.family is Family.NUMBERS else 1)
        for number, member in enumerate(members):
            settings = shared | member | {"seed": (data.seed + number) % 2**31}
            for output, (own, val) in enumerate(zip(examples, held_out, strict=True)):
                most = _MOST_ROUNDS if given_rounds is None else next(given_rounds)
                stops = [lightgbm.early_stopping(_PATIENCE, verbose=False, min_delta=least_gain)]
                booster = lightgbm.train(
                    settings, own, most, val, keep_training_booster=True, callbacks=val and stops
                )
                rounds = max(booster.best_iteration, _FEWEST_ROUNDS) if val else most
                models.append((booster, rounds, output))
        forest, is_binary = (
            Forest.of(models),
            data.family is Family.CLASSES and data.num_classes == 2,
        )
        mixing = torch.tensor([[-0.5, 0.5]]) if is_binary else torch.eye(data.num_classes)
        return cls(
            **vars(features),
            forest=tuple(map(torch.from_numpy, (forest.splits, forest.values, forest.roots))),
            rounds=tuple(rounds for _, rounds, _ in models),
            mixing=mixing / len(members),
            offset=-class_shares(data.train_labels, data.num_classes).log(),
        )


def _sample_of(data: Training) -> Training:
    return replace(
        data,
        train=sampled(data.train, _MOST_LABELS),
        train_labels=sampled(data.train_labels, _MOST_LABELS),
        train_times=None if data.train_times is None else sampled(data.train_times, _MOST_LABELS),
        val=sampled(data.val, _MOST_VALIDATED),
        val_labels=sampled(data.val_labels, _MOST_VALIDATED),
    )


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


def _members(rows: int) -> list[dict[str, Any]]:
    """Each model's own settings. Trees grow with the rows; with few, more models cost nothing."""
    leaves, least = int(np.clip(rows**0.5 / 3.5, 4, 127)), int(np.clip(rows**0.25 / 1.5, 2, 20))
    greedy = {"num_leaves": leaves, "min_data_in_leaf": 2 * least, "feature_fraction": 0.4}
    random = {"num_leaves": 2 * leaves, "min_data_in_leaf": least, "feature_fraction": 0.6}
    return [greedy, random | {"extra_trees": True}] * (3 if rows < 500 else 1)
