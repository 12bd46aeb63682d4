"""Tells whether labels that are written as numbers are classes, or amounts to predict."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..graph import UNLABELLED, NodeSplit
from .dataset import Dataset
from .options import ReadRequest

_FEW_CLASSES, _MANY_CLASSES, _WELL_FILLED = 20, 100, 10


def are_shared(whole: np.ndarray) -> bool:
    """Whether rows share these whole numbers as they would share classes.

    Up to 20 values need two rows each on average, as do up to 100 that count from 0 or 1. More
    need ten. Beyond 100 that do not count, most of the values must have ten, since a few round
    prices can hold most of the rows.
    """
    values, counts = np.unique(whole, return_counts=True)
    is_counted = _are_counted(values)
    if len(values) <= (_WELL_FILLED if is_counted else 2):
        return True
    if len(values) <= (_MANY_CLASSES if is_counted else _FEW_CLASSES):
        return bool(counts.mean() >= 2)
    is_priced = len(values) > _MANY_CLASSES and not is_counted
    return bool((np.median if is_priced else np.mean)(counts) >= _WELL_FILLED)


def _are_counted(values: np.ndarray) -> bool:
    """Whether distinct, sorted numbers start at 0 or 1 and leave few out."""
    return not len(values) or bool(0 <= values[0] <= 1 and values[-1] < 1.5 * len(values))


def doubt_about(whole: np.ndarray) -> str:
    found = f"has {len(np.unique(whole)):,} different whole numbers in {len(whole):,} labels"
    ways = '`task="regression"` if they are amounts, or `task="node"` if they are classes'
    return f"{found}; give {ways}"


def labels_of_array(y: Any, split: NodeSplit | None, request: ReadRequest) -> dict[str, Tensor]:
    """An array of labels as `Graph` takes it: as `labels` or as `values`.

    Integers are classes, and floats are numbers if one has a fraction. NaN is no label. With a
    split, only the training and validation nodes decide.
    """
    y = np.asarray(y)
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if y.dtype.kind not in "biuf":
        raise ValueError(f"y holds {y.dtype} values; expected numbers")
    _refuse(y, np.isinf(y), "for no label, write NaN")
    if _type_of_array(y, split, request) == "numbers":
        if request.labelled:
            _check_numbers(y, request)
        return {"values": torch.from_numpy(y.astype(np.float64))}
    if y.dtype.kind == "f":
        y = np.nan_to_num(y, nan=UNLABELLED)
        way = "expected whole numbers" + '; `task="regression"` predicts numbers' * (y.ndim == 1)
        _refuse(y, (y != np.floor(y)) | (abs(y.astype(float)) >= 2**53), way)
    return {"labels": torch.from_numpy(np.require(y, np.int64, "W"))}


def _refuse(y: np.ndarray, bad: np.ndarray, advice: str) -> None:
    if bad.any():
        raise ValueError(f"y is {y[bad][0]} at node {bad.nonzero()[0][0]}; {advice}")


def _type_of_array(y: np.ndarray, split: NodeSplit | None, request: ReadRequest) -> str:
    if request.labelled and request.label_type:
        return request.label_type
    if y.dtype.kind != "f" or y.ndim != 1:
        return "classes"
    if not request.labelled:
        return "numbers" if ((y % 1 > 0) | (y < UNLABELLED)).any() else "classes"
    known = y if split is None else y[torch.cat(split[:2]).numpy()]
    known = known[~np.isnan(known)]
    if (known != np.floor(known)).any():
        return "numbers"
    known = known[known != UNLABELLED]
    if (known < 0).any() or not (_are_counted(np.unique(known)) or are_shared(known)):
        raise ValueError(f"y is of floats, and {doubt_about(known)}")
    return "classes"


def _check_numbers(y: np.ndarray, request: ReadRequest) -> None:
    if y.ndim != 1:
        raise ValueError(f"y has shape {list(y.shape)}; a regression needs one number for a node")
    # Among classes -1 is no label. As a number, it would be learned.
    if np.isnan(y).any() or np.unique(y[y < 0]).tolist() != [UNLABELLED]:
        return
    if y.dtype.kind != "f" or not request.label_type:
        way = 'give `task="regression"`' if y.dtype.kind == "f" else "save y as floats"
        ways = f"if it means no label, write NaN, and if it is a value, {way}"
        raise ValueError(f"the only negative number in y is -1; {ways}")
    request.note("-1 in y is read as a value; NaN is no label")


def check_label_type(dataset: Dataset, request: ReadRequest, source: str) -> Dataset:
    """For a source that itself says what its labels are."""
    label_type = request.labelled and request.label_type
    if label_type == "numbers" and dataset.graph.labels is not None:
        found, task, field = "classes, and a regression needs numbers", "node", "values"
    elif label_type == "classes" and dataset.graph.values is not None:
        found, task, field = "numbers, not classes", "regression", "labels"
    else:
        return dataset
    way = f'give `task="{task}"`, or a `Graph` with `{field}`'
    raise ValueError(f"the labels of {source} are {found}; {way}")
