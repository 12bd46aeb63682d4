"""A trained classifier of nodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..._indices import sampled
from ..._io.tables import Columns
from ...engine.head import LogitHead
from ...graph import Graph
from ...graph.limits import MOST_CLASSES
from ...models import LFH
from ...stages.family import Family, class_shares
from ..trained import Nodes, State
from .decision import Decision, leave_one_out_evidence
from .predictor import NodePredictor, PropagatingHead

_MOST_LEFT_OUT, _MOST_LOOKED_AT = 300, 100_000
_MOST_PROBABILITY_COLUMNS, _MOST_PROBABILITIES = 1000, 2**26
"""Beyond these classes, or these cells for the training graph, answers have no such columns."""


class NodeHead(PropagatingHead, LogitHead):
    """The head of a classifier."""


class Predictions(NamedTuple):
    """The first columns of predictions.csv. Several labels are joined by `;`."""

    id: np.ndarray
    type: np.ndarray
    prediction: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class Classifier(NodePredictor):
    """Gives nodes their classes.

    Attributes:
        classes: what each column of the logits stands for: the user's text, or a number.
        decision: what turns logits into labels and calibrated confidence.
    """

    task_name, head_class = "node", NodeHead

    classes: np.ndarray
    decision: Decision

    @classmethod
    def label_fields(
        cls, graph: Graph, train: Tensor, known: Tensor, earlier: Self | None = None
    ) -> tuple[dict[str, Any], int]:
        assert graph.labels is not None
        labels = graph.labels[train].long()
        if graph.is_multilabel:
            numbers = torch.arange(labels.shape[1])
        else:
            numbers, labels = labels.unique(return_inverse=True)
        if (count := len(numbers)) > MOST_CLASSES:
            raise ValueError(f"the labels hold {count:,} classes; the limit is {MOST_CLASSES:,}")
        classes, log_shares = _names(graph, numbers), class_shares(labels, count).log()
        decision = Decision(1.0, log_shares.tolist())
        if earlier is not None:
            was_known = torch.from_numpy(np.isin(classes, earlier.classes))
            decision = earlier.decision.refitted(labels, log_shares, was_known)
        return {"classes": classes, "train_labels": labels, "decision": decision}, count

    def labels_of(self, graph: Graph, nodes: Tensor) -> Tensor:
        """Columns of the logits. Classes that the model does not know come after those."""
        assert graph.labels is not None
        if graph.is_multilabel:
            return graph.labels[nodes].long()
        numbers, places = graph.labels[nodes].long().unique(return_inverse=True)
        known = {name: column for column, name in enumerate(self.classes.tolist())}
        names = enumerate(_names(graph, numbers).tolist(), len(known))
        return numbers.new_tensor([known.get(name, after) for after, name in names])[places]

    def can_give(self, labels: Tensor) -> Tensor:
        if labels.dim() == 2:
            return ~labels[:, ~self.train_labels.any(0).bool()].any(1).bool()
        return labels < len(self.classes)

    def calibrated(self, logits: Tensor, labels: Tensor, others: Tensor) -> Self:
        is_usable = self.can_give(labels)
        logits, labels = logits[is_usable], labels[is_usable]
        given, log_shares = self.train_labels, torch.tensor(self.decision.log_shares)
        at_least_one = bool(given.dim() == 1 or given.any(1).all())
        sizes = given.bincount(minlength=len(log_shares)).float() if given.dim() == 1 else None
        facts = (log_shares, at_least_one, self._evidence(), sizes)
        return self.changed(decision=Decision.fit(logits, labels, *facts, others))

    def _evidence(self) -> float:
        """That the labels can be learned, from a sample of the first predicted type's."""
        node_type, graph = self.model.encoder.focus[0], self.graph
        is_own = graph.node_type[self.train_nodes] == node_type
        own = sampled(is_own.nonzero()[:, 0], _MOST_LOOKED_AT)
        own = own[_class_by_class(self.train_labels[own])[:_MOST_LEFT_OUT]]
        labels, rows = self.train_labels[own], self.train_nodes[own] - graph.starts[node_type]
        targets = Family.of(labels).targets(labels, len(self.classes))
        return leave_one_out_evidence(self.inputs.paths[node_type][rows].float(), targets)

    def probabilities(self, nodes: Nodes = None) -> Tensor:
        """[len(nodes), classes], calibrated."""
        return self.decision.probabilities(self.logits(self._predictable(nodes)))

    def task_state(self) -> State:
        settings, arrays = super().task_state()
        return settings | {"decision": self.decision._asdict()}, arrays | {"classes": self.classes}

    @classmethod
    def fields_from(
        cls, model: LFH, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> dict[str, Any]:
        own = {"classes": arrays["classes"], "decision": Decision(**settings["decision"])}
        return super().fields_from(model, settings, arrays) | own

    def answers_from(self, nodes: Tensor, logits: Tensor) -> Columns:
        """The predictions, and each class's probability."""
        columns, encoder = super().answers_from(nodes, logits), self.model.encoder
        rows = sum(list(encoder.node_counts.values())[one] for one in encoder.focus)
        if len(self.classes) > min(_MOST_PROBABILITY_COLUMNS, _MOST_PROBABILITIES / rows):
            return columns
        chances = zip(self.classes, self.decision.probabilities(logits).numpy().T, strict=True)
        return columns | {f"probability_{name}": column for name, column in chances}

    def predictions_from(self, nodes: Tensor, logits: Tensor) -> Predictions:
        chosen, confidence = self.decision(logits)
        names, types = self.names_of(chosen), self.graph.type_names_of(nodes)
        return Predictions(self.graph.ids_of(nodes), types, names, confidence.numpy())

    def names_of(self, chosen: Tensor) -> np.ndarray:
        """The user's names for classes [n], or joined by `;` for rows of 0 and 1."""
        if chosen.dim() == 1:
            return self.classes[chosen.numpy()]
        sets, place = np.unique(chosen.numpy().astype(bool), axis=0, return_inverse=True)
        return np.array([";".join(map(str, self.classes[row])) for row in sets], object)[
            place.ravel()
        ]


def _class_by_class(labels: Tensor) -> Tensor:
    """A random order in which the classes take turns, so that its start holds the rare ones."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    if labels.dim() == 2:
        return order
    classes, by_class = labels[order].sort(stable=True)
    ranks = torch.arange(len(order)) - torch.searchsorted(classes, classes)
    return order[by_class][ranks.argsort(stable=True)]


def _names(graph: Graph, classes: Tensor) -> np.ndarray:
    numbers = classes.numpy()
    return numbers if graph.class_names is None else np.array(graph.class_names, object)[numbers]
