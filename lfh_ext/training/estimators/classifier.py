"""Labels for the rows of a table, or the nodes of a graph."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array, issparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_array, check_consistent_length
from torch import Tensor

from ...data import as_texts, label_places, read_graph
from ...graph import Graph
from ...tasks.node.classifier import Classifier
from ...tasks.node.task import NodeClassification
from .inputs import (
    GIVEN_APART,
    as_rows,
    graph_of_rows,
    with_labels,
)
from .labels import form_of, values_of
from .supervised import OptionalY, SupervisedEstimator


@dataclass(eq=False, repr=False, kw_only=True)
class LFHClassifier(OptionalY, ClassifierMixin, SupervisedEstimator[Classifier]):
    """Predicts a label, or several, for each row of a table or node of a graph.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> LFHClassifier(epochs=30).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    True

    Attributes:
        trained_, metrics_: after `fit`, the `Classifier`, and what metrics.json holds.
    """

    _trained_class, _task_class = Classifier, NodeClassification

    @property
    def classes_(self) -> np.ndarray:
        """The columns of `predict_proba`, sorted as scikit-learn expects."""
        return np.asarray(self._values())[self._order()]

    def predict(self, X: Any = None) -> Any:
        """A label for each row, in the dtype that `fit` was given. Several come as they were given:
        in lists, joined as text, or for a graph as 0 and 1 [nodes, classes]."""
        trained, nodes = self._asked(X)
        logits, values = trained.logits(nodes), self._values()
        chosen, form = trained.decision(logits)[0].numpy(), trained.notes.get("labels", {})
        if chosen.ndim == 1 and not form.get("lists"):
            return values.take(chosen)
        if form:
            return np.fromiter(
                (values[np.flatnonzero(r) if r.ndim else [r]].tolist() for r in chosen), object
            )
        if trained.table is None:
            return chosen[:, self._order()]
        joined, mark = (
            trained.predictions_from(nodes, logits).prediction,
            trained.table.separators[0],
        )
        if mark in (";", " "):
            return joined
        return pd.Series(joined).str.replace(";", mark).to_numpy(object)

    def predict_proba(self, X: Any = None) -> np.ndarray:
        """[rows, classes], calibrated on the validation rows."""
        trained, nodes = self._asked(X)
        return trained.probabilities(nodes).numpy()[:, self._order()]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The (weighted) share of labelled rows that are exactly right. Without `y`, X holds the
        labels."""
        trained, nodes = self._asked(X)
        rows, columns = self._truth(as_rows(X), y, nodes)
        if not len(rows):
            raise ValueError("no row has a label, so there is nothing to score")
        count, chosen = len(trained.classes), trained.decision(trained.logits(nodes))[0].numpy()
        columns = columns % (count + 1)  # The last is for unknown ones.
        given = np.nonzero(chosen) if chosen.ndim == 2 else (np.arange(len(chosen)), chosen)
        true, found = (
            csr_array((np.ones(len(places[0]), bool), places), (len(nodes), count + 1))
            for places in ((rows, columns), given)
        )
        is_right, weights = (true != found).sum(axis=1) == 0, np.ones(len(nodes))
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
            check_consistent_length(is_right, weights)
        labelled = np.unique(rows)
        return float(np.average(is_right[labelled], weights=weights[labelled]))

    def _graph_of(self, rows: Any, labels: pd.Series) -> Graph:
        if any(map(pd.api.types.is_list_like, labels)):
            raise ValueError(
                "with a sparse X, y must hold one label a row; use a Graph for several"
            )
        codes, classes = pd.factorize(labels, sort=True)
        names = tuple(as_texts(pd.Series(classes)).tolist())
        return replace(graph_of_rows(rows), labels=torch.tensor(codes), class_names=names)

    def _notes(self, trained: Classifier, labels: pd.Series | None) -> dict[str, Any]:
        several = trained.train_labels.dim() == 2
        return {"labels": {} if labels is None else form_of(labels, trained.classes, several)}

    def _truth(self, X: Any, y: Any, nodes: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """For each true label, the place of its row, and its column of the logits or -1."""
        encoding, classes = self._trained.table, list(map(str, self._trained.classes))
        if y is not None:
            frame = pd.DataFrame({"row": np.arange(len(nodes)) + 0.5})  # So that no row is empty.
            return label_places(with_labels(frame, y, None), GIVEN_APART, classes, encoding)
        if encoding is not None:
            return label_places(X, self.label or "label", classes, encoding)
        graph = (
            None
            if issparse(X)
            else read_graph(X, replace(self._options(), label_type="classes")).graph
        )
        if graph is None or graph.labels is None:
            return np.zeros(0, int), np.zeros(0, int)
        labels = graph.labels[nodes].numpy()
        rows, *columns = np.nonzero(labels > 0 if labels.ndim == 2 else labels >= 0)
        numbers = columns[0] if columns else labels[rows]
        names = np.array(graph.class_names)[numbers] if graph.class_names else numbers
        return rows, pd.Index(classes).get_indexer(names.astype(str))

    def _values(self) -> Any:
        return values_of(self._trained.notes.get("labels", {}), self._trained.classes)

    def _order(self) -> np.ndarray:
        values = np.asarray(self._values())
        is_mixed = len(set(map(type, values))) > 1
        return np.argsort(values.astype(str) if is_mixed else values, kind="stable")
