"""The task of predicting a number for each node."""

from dataclasses import dataclass
from typing import Any

from ...data import Dataset
from ...graph import Graph
from ..base import Parts, Run
from ..node.fitting import NodeTask
from . import report
from .regressor import Regressor
from .scores import regression_scores


@dataclass(frozen=True)
class Regression(NodeTask[Regressor]):
    """Predicts each node's number, with an interval. Its options are those of `NodeTask`."""

    trained_class, title, label_type = Regressor, "Regression", "numbers"

    def metrics(self, trained: Regressor, graph: Graph, parts: Parts) -> dict[str, Any]:
        assert graph.values is not None
        return dict.fromkeys(parts) | {
            name: regression_scores(graph.values[nodes], *trained.estimates(logits))
            for name, (nodes, logits) in parts.items()
            if len(nodes)
        }

    @classmethod
    def report(cls, run: Run[Regressor], dataset: Dataset) -> dict[str, Any]:
        return report.sections(run, dataset)
