"""The task of classifying nodes, and its sections of the report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._indices import commonest
from ...data import Dataset
from ...graph import Graph
from ..base import Run
from ..diagnostics.assessment import WORST_SHOWN, Assessment
from .classifier import Classifier
from .fitting import NodeTask
from .scores import ClassScoring

_CONFIDENCE_BANDS, _MOST_CLASSES_SHOWN = (0.5, 0.7, 0.9, 0.99), 20


@dataclass(frozen=True)
class NodeClassification(NodeTask[Classifier]):
    """Predicts each node's class, or several. Its options are those of `NodeTask`."""

    trained_class, title = Classifier, "Node classification"
    scoring_class = ClassScoring

    @classmethod
    def report(cls, run: Run[Classifier], dataset: Dataset) -> dict[str, Any]:
        trained, names = run.scored, list(map(str, run.scored.classes))
        found = Assessment(ClassScoring(trained), run, dataset)
        labels, chosen = found.targets, found.answers[0]
        confidence = trained.decision.confidence(found.logits, chosen)
        is_right = (chosen == labels).view(len(labels), -1).all(1)
        worst = confidence.masked_fill(is_right, -1).argsort(descending=True, stable=True)
        worst = worst[: min(WORST_SHOWN, int((~is_right).sum()))]
        of_worst = (
            found.graph.ids_of(found.nodes[worst]),
            _true_names(found.graph, found.nodes[worst]),
            (trained.names_of(chosen[place, None])[0] for place in worst.tolist()),
            confidence[worst].tolist(),
        )
        by_class = run.metrics["classes"][found.part]
        supports = torch.tensor([one["support"] for one in by_class])
        answers, groups = np.unique(run.predictions.prediction.astype(str), return_inverse=True)
        return found.sections() | {
            "errors_template": "classes.html",
            "share_right": float(is_right.float().mean()),
            "by_class": [by_class[place] for place in commonest(supports, 2 * _MOST_CLASSES_SHOWN)],
            **(_confusion(labels, chosen, names) if labels.dim() == 1 else {}),
            "calibration": _calibration(confidence, is_right),
            "worst": list(zip(*of_worst, strict=True)),
            "map": {
                "by": "prediction",
                "names": [str(answer) or "(none)" for answer in answers],
                "nodes": run.trained.predicted_nodes(),
                "groups": torch.from_numpy(groups),
            },
        }


def _true_names(graph: Graph, nodes: Tensor) -> list[str]:
    """From the graph, which also knows the classes that training lacked."""
    assert graph.labels is not None
    numbers = (row.nonzero()[:, 0] if row.dim() else row[None] for row in graph.labels[nodes])
    name = graph.class_names.__getitem__ if graph.class_names else str
    return [";".join(map(name, some.tolist())) for some in numbers]


def _confusion(labels: Tensor, chosen: Tensor, names: list[str]) -> dict[str, Any]:
    """The matrix of the commonest classes, with the rest as one; and the commonest mistake."""
    count, labels = len(names), labels.clamp(max=len(names))
    kept = commonest(labels.bincount(minlength=count)[:count], _MOST_CLASSES_SHOWN)
    place = torch.full((count + 1,), len(kept))
    place[kept] = torch.arange(len(kept))
    size = 1 + max(len(kept) - 1, int(place[labels].max()), int(place[chosen].max()))
    counts = (place[labels] * size + place[chosen]).bincount(minlength=size**2).view(size, size)
    shown = [*(names[k] for k in kept), "(others)"][:size]
    found: dict[str, Any] = {"confusion": {"names": shown, "counts": counts.tolist()}}
    if len(wrong := (labels * count + chosen)[labels != chosen]):
        pairs, sizes = wrong.unique(return_counts=True)
        true, given = divmod(int(pairs[sizes.argmax()]), count)
        pair = [*names, "a class that training lacked"][true], names[given]
        found["commonest_mistake"] = (*pair, int(sizes.max()), len(wrong))
    return found


def _calibration(confidence: Tensor, is_right: Tensor) -> list[tuple[Any, ...]]:
    """For each band of confidence: its ends, and its nodes' count, confidence and accuracy."""
    bands, rows = torch.bucketize(confidence, torch.tensor(_CONFIDENCE_BANDS)), []
    for band in bands.unique().tolist():
        own, ends = bands == band, (0, *_CONFIDENCE_BANDS, 1)[band : band + 2]
        means = (float(values[own].float().mean()) for values in (confidence, is_right))
        rows.append((*ends, int(own.sum()), *means))
    return rows
