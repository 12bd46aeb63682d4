"""The task of predicting a number for each node."""

from dataclasses import dataclass
from typing import Any

from ...data import Dataset
from ..base import Run
from ..node.fitting import NodeTask
from . import report
from .regressor import Regressor
from .scores import NumberScoring


@dataclass(frozen=True)
class Regression(NodeTask[Regressor]):
    """Predicts each node's number, with an interval. Its options are those of `NodeTask`."""

    trained_class, title, label_type = Regressor, "Regression", "numbers"
    scoring_class = NumberScoring

    @classmethod
    def report(cls, run: Run[Regressor], dataset: Dataset) -> dict[str, Any]:
        return report.sections(run, dataset)
