"""An ensemble of boosted trees and MLPs, for the log odds that an example is positive."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from .mlp import Arrays, Settings, mlp_outputs, train_mlps
from .trees import Trees, train_trees

FEWEST_OF_A_CLASS, FOLDS = 40, 4
_SETTINGS, _BATCH = Settings((128, 64, 1), 3e-3, 0.3, 0.15), 256
_FEWEST_STEPS, _MOST_STEPS, _POSITIVES_FOR_A_STEP = 120, 1500, 24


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
        self.learned, self._trees = learned, Trees(learned["trees"])

    @classmethod
    def train(cls, examples: TrainingSet, rng: np.random.Generator) -> "Ensemble":
        """Each MLP has one fold of the examples left out."""
        features, labels, weights, offsets, _ = examples
        # The rarer label is drawn more often than it weighs, and the offsets make up for it.
        boost = np.sqrt(weights[~labels].sum() / weights[labels].sum())
        chances = weights * np.where(labels, boost, 1) * (examples.folds != np.c_[:FOLDS]) + 1e-12
        steps = int(np.clip(labels.sum() / _POSITIVES_FOR_A_STEP, _FEWEST_STEPS, _MOST_STEPS))
        batches = np.stack([rng.choice(len(p), (steps, _BATCH), p=p / p.sum()) for p in chances], 1)
        shifts, targets = (torch.tensor(x).float() for x in (offsets + np.log(boost), labels))

        def loss(outputs: Tensor, rows: Tensor) -> Tensor:
            return binary_cross_entropy_with_logits(outputs[..., 0] + shifts[rows], targets[rows])

        trees = train_trees(features, labels, weights, offsets, int(rng.integers(2**31)))
        return cls(train_mlps(features, batches, loss, _SETTINGS, rng) | {"trees": trees})

    def odds(self, features: np.ndarray) -> np.ndarray:
        return (mlp_outputs(features, self.learned).mean(axis=(0, 2)) + self._trees(features)) / 2

    def out_of_fold_odds(self, features: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """The same for training examples, each from the MLP that never saw it."""
        return mlp_outputs(features, self.learned)[folds, np.arange(len(folds)), 0]
