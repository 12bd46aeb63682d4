"""Numbers for the rows of a table, or the nodes of a graph."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.sparse import issparse
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from ...data import read_graph
from ...graph import Graph
from ...tasks.regression.regressor import Regressor
from ...tasks.regression.task import Regression
from .inputs import as_labels, as_rows, graph_of_rows
from .supervised import OptionalY, SupervisedEstimator


@dataclass(eq=False, repr=False, kw_only=True)
class LFHRegressor(OptionalY, RegressorMixin, SupervisedEstimator[Regressor]):
    """Predicts a number for each row of a table or node of a graph, with an interval.

    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(400, random_state=0)
    >>> LFHRegressor(epochs=30).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.6
    True

    Attributes:
        trained_, metrics_: after `fit`, the `Regressor`, and what metrics.json holds.
    """

    _trained_class, _task_class = Regressor, Regression

    def predict(self, X: Any = None) -> np.ndarray:
        """A number for each row, in the label's own unit."""
        trained, nodes = self._asked(X)
        return trained.predict(nodes).prediction

    def predict_interval(self, X: Any = None) -> np.ndarray:
        """[rows, 2]: the lower and upper ends of intervals that hold nine labels in ten."""
        trained, nodes = self._asked(X)
        return np.stack(trained.predict(nodes)[-2:], axis=1)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The (weighted) R2 of the labelled rows. Without `y`, X holds the labels."""
        trained, nodes = self._asked(X)
        values = np.full(len(nodes), np.nan)
        if y is not None:
            values = _numbers(as_labels(y, len(nodes)))
        elif not issparse(rows := as_rows(X)):
            read = read_graph(rows, replace(self._options(), label_type="numbers"))
            assert read.graph.values is not None
            values = read.graph.values[nodes if read.rows is None else read.rows].numpy()
        if not (labelled := ~np.isnan(values)).any():
            raise ValueError("no row has a label, so there is nothing to score")
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        predictions = trained.predict(nodes).prediction[labelled]
        return float(r2_score(values[labelled], predictions, sample_weight=weights))

    def _graph_of(self, rows: Any, labels: pd.Series) -> Graph:
        return replace(graph_of_rows(rows), values=torch.tensor(_numbers(labels)))


def _numbers(labels: pd.Series) -> np.ndarray:
    return pd.to_numeric(labels).to_numpy(float, na_value=np.nan)
