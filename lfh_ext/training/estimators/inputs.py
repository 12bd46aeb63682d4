"""Turns the `X` and `y` that scikit-learn's users give into what the readers take."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array, issparse
from sklearn.utils.validation import check_array, column_or_1d

from ...data import column_key, is_frame
from ...graph import Graph

GIVEN_APART = "(y)"
"""The name of the label column where the labels come as `y`."""
_ROW = "row"


class FittedColumns(NamedTuple):
    """The columns of the `X` that was fitted, without its label column.

    Attributes:
        names: as the reader saw them; None for a sparse matrix.
        by_name: whether they are the user's names. Otherwise columns are known by position.
    """

    width: int
    names: list[str] | None
    by_name: bool

    @classmethod
    def of(cls, X: Any, label: str | None) -> "FittedColumns | None":
        """None for a path or a graph."""
        if issparse(rows := as_rows(X)):
            return cls(rows.shape[1], None, False)
        if not isinstance(rows, pd.DataFrame):
            return None
        names = list(map(str, rows.columns.drop(column_of(rows, label or "label"))))
        return cls(len(names), names, _has_names(X))

    def conform(self, X: Any, estimator: str) -> Any:
        """New rows in this layout. Without names, only their number can show a stray column."""
        rows = as_rows(X)
        if not (issparse(rows) or is_frame(rows)) or (self.by_name and _has_names(X)):
            return rows
        if rows.shape[1] != self.width:
            raise ValueError(
                f"X has {rows.shape[1]} features, but {estimator} is expecting {self.width} "
                "features as input"
            )
        if self.by_name and list(getattr(rows, "columns", ())) != self.names:
            warnings.warn("X has no column names, so those of training are assumed", stacklevel=4)
        if self.names is None:
            return csr_array(rows, dtype=np.float32)
        if issparse(rows):
            return pd.DataFrame(rows.toarray(), columns=self.names)
        return rows if _has_names(X) else rows.set_axis(self.names, axis=1)


def as_rows(X: Any) -> Any:
    """An array or a list as a DataFrame, and a sparse matrix as CSR. All else stays as it is."""
    if issparse(X):
        return csr_array(check_array(X, accept_sparse="csr", dtype=np.float32, input_name="X"))
    if is_frame(X):
        return (
            X if isinstance(X, pd.DataFrame) else pa.table(X).to_pandas(types_mapper=pd.ArrowDtype)
        )
    if _is_records(X):
        return pd.DataFrame(X)
    if isinstance(X, list | tuple) or hasattr(X, "__array__"):
        array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
        return pd.DataFrame(array).add_prefix("x")
    return X


def _is_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def _has_names(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return any(isinstance(name, str) for name in X.columns)
    return is_frame(X) or _is_records(X)


def column_of(frame: pd.DataFrame, name: str) -> list[Any]:
    """The frame's own key for the name, if it has one."""
    return [key for key in frame.columns if column_key(str(key)) == column_key(str(name))][:1]


def as_labels(y: Any, count: int) -> pd.Series:
    if hasattr(y, "__array__") and not isinstance(y, pd.Series | pd.Index | pd.Categorical):
        y = np.asarray(y)
        y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
    if getattr(y, "ndim", 1) != 1 or len(y) != count:
        shape = list(y.shape if hasattr(y, "shape") else [len(y)])
        raise ValueError(f"y has shape {shape}; expected [{count}], with lists for several labels")
    return pd.Series(y)


def with_labels(X: Any, y: Any, label: str | None) -> pd.DataFrame:
    """`y` takes the place of a label column, which would otherwise become a feature."""
    if not is_frame(X):
        raise TypeError(f"y goes with rows, not a {type(X).__name__}, which holds its own labels")
    labels = as_labels(y, len(X)).set_axis(X.index)
    frame = X.drop(columns=column_of(X, label or "label"))
    copies = [name for name, column in frame.items() if _is_copy(column, labels)]
    return frame.drop(columns=copies).assign(**{GIVEN_APART: labels})


def graph_of_rows(rows: Any) -> Graph:
    """A sparse matrix as nodes without edges. As a table, its zeros would all be stored."""
    return Graph.from_types({_ROW: rows}, {})


def check_every_row(X: Any, count: int) -> None:
    """Answers stand by position, so no row of a DataFrame may be passed over as a file's would."""
    if is_frame(X) and len(X) != count:
        raise ValueError(
            f"the table has {len(X):,} rows, of which {len(X) - count:,} are empty or repeat the "
            "header; drop them, or give each row an id"
        )


def _is_copy(column: pd.Series, labels: pd.Series) -> bool:
    """Whether it holds the labels wherever they are given, as in `fit(frame, frame.area)`."""
    given = labels.notna().to_numpy()
    own, theirs = (part.to_numpy(object)[given] for part in (column, labels))
    return all(map(_same, own, theirs))


def _same(cell: Any, label: Any) -> bool:
    return cell is label or (cell is not pd.NA and np.array_equal(cell, label))
