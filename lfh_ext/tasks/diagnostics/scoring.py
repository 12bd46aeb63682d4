"""How a task scores answers, and how much of a score is luck."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic

import numpy as np
import torch
from torch import Tensor

from ...graph import Graph
from ..base import Parts
from ..node.finishing import Predictor

_RESAMPLES, _FEWEST_RESAMPLED, _MOST_RESAMPLED, _MOST_CELLS = 100, 1000, 5000, 10**5

Scores = dict[str, float]
Answers = tuple[Tensor, ...]
"""Each has a row for each node: labels and probabilities, or predictions and their bounds."""


@dataclass(frozen=True)
class Scoring(ABC, Generic[Predictor]):
    """Scores the answers of a model, or of a baseline that is calibrated in the same way.

    Attributes:
        linear_name, simplest_name: of the baselines.
    """

    linear_name: ClassVar[str]
    simplest_name: ClassVar[str]

    trained: Predictor

    def targets(self, graph: Graph, nodes: Tensor) -> Tensor:
        """The nodes' labels, as `scores` takes them."""
        return self.trained.labels_of(graph, nodes)

    def metrics(self, graph: Graph, parts: Parts) -> dict[str, Any]:
        """The scores of each part, or None for an empty one. A subclass may add further facts."""
        return dict.fromkeys(parts) | {
            name: self.scores(self.targets(graph, nodes), self.answers(logits))
            for name, (nodes, logits) in parts.items()
            if len(nodes)
        }

    @abstractmethod
    def answers(self, logits: Tensor) -> Answers:
        """After the model's calibration."""

    @abstractmethod
    def simplest(self, count: int) -> Answers:
        """One answer for `count` nodes, from the training labels alone."""

    @abstractmethod
    def scores(self, targets: Tensor, answers: Answers) -> Scores:
        """The headline first, and without those that the targets leave undefined."""

    @abstractmethod
    def losses(self, targets: Tensor, answers: Answers) -> Tensor:
        """[n]: a smooth measure of each answer's error."""


class Bootstrap:
    """Draws rows with repeats. Of many it draws fewer, and scales the errors to all of them.

    Args:
        scores_at: a model's scores on the rows at some places.
        count, width: the rows, and the numbers that each holds.
    """

    def __init__(self, scores_at: Callable[[Tensor], Scores], count: int, width: int = 1) -> None:
        size = min(count, _MOST_RESAMPLED, max(_FEWEST_RESAMPLED, _MOST_CELLS // width))
        shape = (_RESAMPLES if size * width <= _MOST_CELLS else _RESAMPLES // 4, size)
        self._places = torch.randint(count, shape, generator=torch.Generator().manual_seed(0))
        self._scale, self._ours = (size / count) ** 0.5, list(map(scores_at, self._places))

    def standard_errors(self, baseline_at: Callable[[Tensor], Scores] | None = None) -> Scores:
        """Of the model's scores, or of their differences from a baseline's on the same rows."""
        values = defaultdict(list)
        for places, ours in zip(self._places, self._ours, strict=True):
            theirs = dict.fromkeys(ours, 0.0) if baseline_at is None else baseline_at(places)
            for name in filter(theirs.__contains__, ours):
                values[name].append(ours[name] - theirs[name])
        return {name: float(np.std(found)) * self._scale for name, found in values.items()}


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
