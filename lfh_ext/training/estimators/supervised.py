"""What the classifier and the regressor share: fitting to labels, from a column or from `y`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import Tags

from ..._io.files import Location
from ...graph import Graph
from ...tasks.node.finishing import Predictor
from ...tasks.node.fitting import NodeTask
from ..run_folder import RunFolder
from .base import Estimator, as_folder
from .inputs import GIVEN_APART, FittedColumns, as_labels, as_rows, column_of, with_labels


class OptionalY:
    """Comes before scikit-learn's mixins, whose tags say that `y` is required."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse, tags.target_tags.required = True, False  # X may hold the labels.
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class SupervisedEstimator(Estimator[Predictor]):
    """
    Attributes:
        time: a column of the rows' times. The earliest rows then train, and the latest test.
        weight: an edge table's column of weights.
        train_ratio, val_ratio: the shares of a new split, whatever split is stored.
        refit: once the scores are taken, fit the model again on all labels.
    """

    _task_class: ClassVar[type[NodeTask]]

    time: str | None = None
    weight: str | None = None
    train_ratio: float | None = None
    val_ratio: float | None = None
    refit: bool = False

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        out: Location | RunFolder | None = None,
        overwrite: bool = False,
    ) -> Self:
        """Trains, and returns the estimator. Rows without a label are part of the graph too.

        Args:
            y: a label or a missing value for each row, in place of a label column. A row's
                several classes come as a list.
            out: a folder for all that `lfh train` writes. A run that was cut short there resumes.
        """
        source, options, labels = as_rows(X), self._options(), None
        folder = as_folder(out, overwrite)
        if issparse(source):
            if y is None:
                raise ValueError("X is a sparse matrix, so the labels must come as y")
            source = self._graph_of(source, labels := as_labels(y, source.shape[0]))
        elif y is not None:
            source = with_labels(source, y, self.label)
            options = replace(options, label=GIVEN_APART)
        if isinstance(source, pd.DataFrame):
            labels = next((source[k] for k in column_of(source, options.label or "label")), None)
        task = self._task_class(self.train_ratio, self.val_ratio, bool(self.refit))
        layout = FittedColumns.of(X, self.label)
        return self._fit(
            task, source, options, layout, folder, lambda run, _: self._notes(run.trained, labels)
        )

    def _graph_of(self, rows: Any, labels: pd.Series) -> Graph:
        """Of a sparse matrix, with its labels."""
        raise NotImplementedError

    def _notes(self, trained: Predictor, labels: pd.Series | None) -> dict[str, Any]:
        """What is to be saved of the labels, as a DataFrame held them."""
        return {}
