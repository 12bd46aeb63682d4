"""The task of classifying nodes."""

from dataclasses import dataclass
from typing import Any

from ...data import Dataset
from ..base import Run
from . import report
from .classifier import Classifier
from .fitting import NodeTask
from .scores import ClassScoring


@dataclass(frozen=True)
class NodeClassification(NodeTask[Classifier]):
    """Predicts each node's class, or several. Its options are those of `NodeTask`."""

    trained_class, title = Classifier, "Node classification"
    scoring_class = ClassScoring

    @classmethod
    def report(cls, run: Run[Classifier], dataset: Dataset) -> dict[str, Any]:
        return report.sections(run, dataset)
