"""The task of classifying nodes."""

from dataclasses import dataclass
from typing import Any

from ...data import Dataset
from ...graph import Graph
from ..base import Parts, Run
from . import report
from .classifier import Classifier
from .fitting import NodeTask, with_known_classes
from .scores import classification_scores


@dataclass(frozen=True)
class NodeClassification(NodeTask[Classifier]):
    """Predicts each node's class, or several. Its options are those of `NodeTask`."""

    trained_class, title = Classifier, "Node classification"

    def metrics(self, trained: Classifier, graph: Graph, parts: Parts) -> dict[str, Any]:
        scores = {
            name: classification_scores(trained.decision, logits, trained.labels_of(graph, nodes))
            for name, (nodes, logits) in parts.items()
            if len(nodes)
        }
        return dict.fromkeys(parts) | scores | {"temperature": trained.decision.temperature}

    @classmethod
    def report(cls, run: Run[Classifier], dataset: Dataset) -> dict[str, Any]:
        return report.sections(run, with_known_classes(dataset, run.split))
