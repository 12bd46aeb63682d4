"""How good a regressor's answers are."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ...graph import Graph
from ..diagnostics.scoring import Answers, Scores, Scoring
from .intervals import COVERAGE
from .regressor import Regressor


def regression_scores(values: Tensor, estimates: Tensor, lower: Tensor, upper: Tensor) -> Scores:
    """In the label's own unit. R2 is 0 where all `values` are alike."""
    error, variance = (estimates - values).square().mean(), values.var(correction=0)
    return {
        "r2": float(1 - error / variance) if values.max() > values.min() else 0.0,
        "rmse": float(error.sqrt()),
        "mae": float((estimates - values).abs().mean()),
        "coverage": float(((lower <= values) & (values <= upper)).double().mean()),
        "width": float((upper - lower).mean()),
    }


class NumberScoring(Scoring[Regressor]):
    """Its answers are the predictions, and their intervals' ends."""

    linear_name, simplest_name = "ridge regression", "the mean"

    def targets(self, graph: Graph, nodes: Tensor) -> Tensor:
        assert graph.values is not None
        return graph.values[nodes]

    def answers(self, logits: Tensor) -> Answers:
        return self.trained.estimates(logits)

    def simplest(self, count: int) -> Answers:
        return tuple(value.expand(count) for value in self._mean_and_bounds)

    def scores(self, targets: Tensor, answers: Answers) -> Scores:
        return regression_scores(targets, *answers)

    def losses(self, targets: Tensor, answers: Answers) -> Tensor:
        """The squared error over the targets' variance, so that a rise in it is a fall in R2."""
        variance = targets.var(correction=0) if targets.max() > targets.min() else None
        return (answers[0] - targets).square() / (variance or self.trained.deviation**2)

    @cached_property
    def _mean_and_bounds(self) -> Tensor:
        ends = np.quantile(self.trained.train_labels, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
        return self.trained.in_unit(torch.tensor([0, *ends]))
