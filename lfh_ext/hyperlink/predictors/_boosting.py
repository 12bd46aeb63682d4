"""LightGBM, with its models kept as text."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch

_FEWEST_OF_EACH_CLASS = 40
SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.06,
    "feature_fraction": 0.25,
    "min_data_in_leaf": 30,
    "lambda_l2": 10,
    "max_bin": 63,
    "bin_construct_sample_cnt": 30_000,
    # Each feature's sums are then taken by one thread, in one order.
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
ROUNDS = 250


class Lesson(NamedTuple):
    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


def train_trees(lessons: Iterable[Lesson], seed: int) -> np.ndarray:
    """The bytes of a model's text; none if there are too few examples."""
    import lightgbm

    parts = list(zip(*lessons, strict=True))
    features, labels, weights = map(np.concatenate, parts) if parts else [np.zeros(0)] * 3
    positives = int(labels.sum())
    if min(positives, len(labels) - positives) < _FEWEST_OF_EACH_CLASS:
        return np.zeros(0, np.uint8)
    settings = {
        "num_leaves": int(np.clip(np.sqrt(positives) / 3, 4, 48)),
        "seed": seed % 2**31,
        "num_threads": torch.get_num_threads(),
    } | SETTINGS
    examples = lightgbm.Dataset(features, labels, weight=weights / weights.mean())
    text = lightgbm.train(settings, examples, ROUNDS).model_to_string()
    return np.frombuffer(text.encode(), np.uint8)


class Trees:
    def __init__(self, text: np.ndarray) -> None:
        import lightgbm

        self._booster = lightgbm.Booster(model_str=text.tobytes().decode())

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(self._booster.predict(features, num_threads=torch.get_num_threads()))
