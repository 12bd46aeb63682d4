"""How a task scores answers, and how much of a score is luck."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...graph import Graph
from ..node.predictor import NodePredictor

_RESAMPLES, _FEWEST_RESAMPLED, _MOST_RESAMPLED, _MOST_CELLS = 100, 1000, 5000, 10**5

Predictor = TypeVar("Predictor", bound=NodePredictor)
Scores = dict[str, float]
Answers = tuple[Tensor, ...]
"""Each has a row for each node: labels and probabilities, or predictions and their bounds."""


@dataclass(frozen=True)
class Scoring(ABC, Generic[Predictor]):
    """Scores the answers of a model, or of a baseline that is calibrated in the same way.

    Attributes:
        headline: the score that decides which of two models is ahead.
        linear_name, simplest_name: of the baselines.
    """

    headline: ClassVar[str]
    linear_name: ClassVar[str]
    simplest_name: ClassVar[str]

    trained: Predictor

    def targets(self, graph: Graph, nodes: Tensor) -> Tensor:
        """The nodes' labels, as `scores` takes them."""
        return self.trained.labels_of(graph, nodes)

    @abstractmethod
    def answers(self, logits: Tensor) -> Answers:
        """After the model's calibration."""

    @abstractmethod
    def simplest(self, count: int) -> Answers:
        """One answer for `count` nodes, from the training labels alone."""

    @abstractmethod
    def scores(self, targets: Tensor, answers: Answers) -> Scores:
        """Without those that the targets leave undefined."""

    @abstractmethod
    def losses(self, targets: Tensor, answers: Answers) -> Tensor:
        """[n]: a smooth measure of each answer's error."""


class Bootstrap:
    """Draws rows with repeats. Of many it draws fewer, and scales the errors to all of them.

    Args:
        count, width: the rows, and the numbers that each holds.

    Attributes:
        places: [resamples, size].
    """

    def __init__(self, count: int, width: int = 1) -> None:
        size = min(count, _MOST_RESAMPLED, max(_FEWEST_RESAMPLED, _MOST_CELLS // width))
        shape = (_RESAMPLES if size * width <= _MOST_CELLS else _RESAMPLES // 4, size)
        self.places = torch.randint(count, shape, generator=torch.Generator().manual_seed(0))
        self._scale = (size / count) ** 0.5

    def standard_errors(self, samples: list[Scores]) -> Scores:
        """From the scores of each of the `places`."""
        names = dict.fromkeys(name for sample in samples for name in sample)
        values = {name: [sample[name] for sample in samples if name in sample] for name in names}
        return {name: float(np.std(found)) * self._scale for name, found in values.items()}


def differences(ours: Scores, theirs: Scores) -> Scores:
    return {name: score - theirs[name] for name, score in ours.items() if name in theirs}


def ranking_quality(is_true: np.ndarray, scores: np.ndarray) -> Scores:
    """scikit-learn's AUC and average precision, or neither if all rows are alike. Only values are
    sorted, with no checks, since a report asks for these thousands of times."""
    true = np.sort(scores[is_true])
    if len(true) in (0, len(scores)):
        return {}
    ordered = np.sort(scores)
    below, up_to = ordered.searchsorted(true), ordered.searchsorted(true, "right")
    precisions = (len(true) - true.searchsorted(true)) / (len(scores) - below)
    return {
        "auc": float(((below + up_to).mean() - len(true)) / 2 / (len(scores) - len(true))),
        "average_precision": float(precisions.mean()),
    }
