"""An ensemble of boosted trees and MLPs, for the log odds that an example is positive."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ...._boosting import Forest, repeatable
from .mlp import Arrays, Settings, mlp_outputs, train_mlps

FEWEST_OF_A_CLASS, FOLDS = 40, 4
_SETTINGS, _BATCH = Settings((128, 64, 1), 3e-3, 0.3, 0.15), 256
_FEWEST_STEPS, _MOST_STEPS, _POSITIVES_FOR_A_STEP = 120, 1500, 24
_ROUNDS = 200
_TREE_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.06,
    "extra_trees": True,
    "feature_fraction": 0.15,
    "min_data_in_leaf": 40,
    "lambda_l2": 10,
    "max_bin": 63,
    "bin_construct_sample_cnt": 30_000,
}


class TrainingSet(NamedTuple):
    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    """Log odds that are known already. The ensemble learns what to add to them."""
    keys: np.ndarray
    """Fingerprints, which keep a group that is in several backtests in one fold."""

    @classmethod
    def join(cls, parts: Iterable["TrainingSet"]) -> "TrainingSet | None":
        """None if there are too few positives or negatives to learn from."""
        if not (columns := list(zip(*parts, strict=True))):
            return None
        joined = cls(*map(np.concatenate, columns))
        return joined if np.bincount(joined.labels, None, 2).min() >= FEWEST_OF_A_CLASS else None

    @property
    def folds(self) -> np.ndarray:
        return (self.keys % FOLDS).astype(np.intp)


class Ensemble:
    def __init__(self, learned: Arrays) -> None:
        self.learned = learned
        self._forest = Forest(learned["splits"], learned["values"], learned["roots"])

    @classmethod
    def train(cls, examples: TrainingSet, rng: np.random.Generator) -> "Ensemble":
        """Each MLP has one fold of the examples left out."""
        import lightgbm

        features, labels, weights, offsets, _ = examples
        # The rarer label is drawn more often than it weighs, and the offsets make up for it.
        boost = np.sqrt(weights[~labels].sum() / weights[labels].sum())
        chances = weights * np.where(labels, boost, 1) * (examples.folds != np.c_[:FOLDS]) + 1e-12
        steps = int(np.clip(labels.sum() / _POSITIVES_FOR_A_STEP, _FEWEST_STEPS, _MOST_STEPS))
        batches = np.stack([rng.choice(len(p), (steps, _BATCH), p=p / p.sum()) for p in chances], 1)
        shifts, targets = (torch.tensor(x).float() for x in (offsets + np.log(boost), labels))

        def loss(outputs: Tensor, rows: Tensor) -> Tensor:
            return binary_cross_entropy_with_logits(outputs[..., 0] + shifts[rows], targets[rows])

        settings = _TREE_SETTINGS | repeatable(int(rng.integers(2**31)), len(labels))
        settings["num_leaves"] = int(np.clip(np.sqrt(labels.sum()) / 4, 4, 40))
        weights = weights / weights.mean()
        rows = lightgbm.Dataset(_rounded(features), labels, weight=weights, init_score=offsets)
        forest = Forest.of([(lightgbm.train(settings, rows, _ROUNDS), _ROUNDS, 0)])
        return cls(train_mlps(features, batches, loss, _SETTINGS, rng) | asdict(forest))

    def odds(self, features: np.ndarray) -> np.ndarray:
        of_mlps = mlp_outputs(features, self.learned).mean(axis=(0, 2))
        return (of_mlps + self._forest(_rounded(features))[:, 0]) / 2

    def out_of_fold_odds(self, features: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """The same for training examples, each from the MLP that never saw it."""
        return mlp_outputs(features, self.learned)[folds, np.arange(len(folds)), 0]


def _rounded(features: np.ndarray) -> np.ndarray:
    """Or a tree's split could fall between values that differ only by a CPU's rounding."""
    rounded = features * 4096
    return np.rint(rounded, out=rounded)
