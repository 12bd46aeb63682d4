"""The task of predicting a number for each node, and its sections of the report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._indices import sampled
from ...data import Dataset
from ..base import Run
from ..diagnostics.assessment import WORST_SHOWN, Assessment
from ..diagnostics.scoring import Answers
from ..node.fitting import NodeTask
from .regressor import Regressor
from .scores import NumberScoring, regression_scores

_MOST_POINTS, _MOST_RANGES, _FEWEST_IN_A_RANGE = 2000, 5, 20


@dataclass(frozen=True)
class Regression(NodeTask[Regressor]):
    """Predicts each node's number, with an interval. Its options are those of `NodeTask`."""

    trained_class, title, label_type = Regressor, "Regression", "numbers"
    scoring_class = NumberScoring

    @classmethod
    def report(cls, run: Run[Regressor], dataset: Dataset) -> dict[str, Any]:
        found = Assessment(NumberScoring(run.scored), run, dataset)
        values, answers, estimates = found.targets, found.answers, found.answers[0]
        errors = (estimates - values).abs()
        worst = errors.argsort(descending=True, stable=True)[:WORST_SHOWN]
        of_worst = (part[worst].tolist() for part in (values, *answers))
        everyone = torch.from_numpy(run.predictions.prediction)
        return found.sections() | {
            "errors_template": "numbers.html",
            "error_quantiles": np.quantile(errors, [0.5, 0.9]).tolist(),
            "scatter": [sampled(part, _MOST_POINTS).numpy() for part in (estimates, values)],
            "is_sampled": len(values) > _MOST_POINTS,
            "ranges": _ranges(values, answers),
            "worst": list(zip(found.graph.ids_of(found.nodes[worst]), *of_worst, strict=True)),
            "map": {
                "by": "prediction",
                "names": ["lowest third", "middle third", "highest third"],
                "nodes": run.trained.predicted_nodes(),
                "groups": everyone.argsort().argsort() * 3 // len(everyone),
            },
        }


def _ranges(values: Tensor, answers: Answers) -> list[tuple[Any, ...]]:
    """Equally full ranges of the prediction: their ends, size, bias and scores. Ranges of the true
    value would show a bias at both ends even for the best possible model."""
    count, rows = min(max(len(values) // _FEWEST_IN_A_RANGE, 1), _MOST_RANGES), []
    for places in answers[0].argsort(stable=True).tensor_split(count):
        true, own = values[places], [part[places] for part in answers]
        ends, bias = map(float, own[0].aminmax()), float((own[0] - true).mean())
        rows.append((*ends, len(places), bias, regression_scores(true, *own)))
    return rows
