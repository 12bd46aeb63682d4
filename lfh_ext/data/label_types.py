"""Tells whether labels that are written as numbers are classes, or amounts to predict."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..graph import UNLABELLED, Graph, NodeSplit
from .options import ReadRequest

EITHER_TASK = 'give `task="regression"` if they are amounts, or `task="node"` if they are classes'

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
    return (
        f"has {len(np.unique(whole)):,} different whole numbers in {len(whole):,} labels; "
        f"{EITHER_TASK}"
    )


def labels_of_array(y: Any, split: NodeSplit | None, request: ReadRequest) -> dict[str, Tensor]:
    """An array of labels as `Graph` takes it: as `labels` or as `values`.

    Integers are classes, and floats are numbers if one has a fraction. NaN is no label. With a
    split, only the training and validation nodes decide.
    """
    y = np.asarray(y)
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if y.dtype.kind not in "biuf":
        raise ValueError(f"y holds {y.dtype} values; expected numbers")
    if np.isinf(y).any():
        place = np.argwhere(np.isinf(y))[0]
        raise ValueError(f"y is {y[tuple(place)]} at node {place[0]}; for no label, write NaN")
    if request.labelled:
        label_type = request.label_type or _type_of_array(y, split)
    elif y.dtype.kind == "f" and y.ndim == 1 and ((y % 1 > 0) | (y < UNLABELLED)).any():
        return {"values": torch.from_numpy(y.astype(np.float64))}
    else:
        label_type = "classes"
    if label_type == "numbers":
        _check_numbers(y, request)
        return {"values": torch.from_numpy(y.astype(np.float64))}
    if y.dtype.kind == "f":
        y = np.nan_to_num(y, nan=UNLABELLED)
        if (odd := (y != np.floor(y)) | (abs(y.astype(float)) >= 2**53)).any():
            place = np.argwhere(odd)[0]
            way = '; `task="regression"` predicts numbers' * (y.ndim == 1)
            raise ValueError(
                f"y is {y[tuple(place)]} at node {place[0]}; expected whole numbers{way}"
            )
    return {"labels": torch.from_numpy(np.require(y, np.int64, "W"))}


def _type_of_array(y: np.ndarray, split: NodeSplit | None) -> str:
    if y.dtype.kind != "f" or y.ndim != 1:
        return "classes"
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
        raise ValueError(
            f"the only negative number in y is -1; if it means no label, write NaN, and if it is "
            f"a value, {way}"
        )
    request.note("-1 in y is read as a value; NaN is no label")


def check_label_type(graph: Graph, request: ReadRequest, source: str) -> None:
    """For a source that itself says what its labels are."""
    label_type = request.labelled and request.label_type
    if label_type == "numbers" and graph.labels is not None:
        raise ValueError(
            f"the labels of {source} are classes, and a regression needs numbers; give "
            '`task="node"`, or a `Graph` with `values`'
        )
    if label_type == "classes" and graph.values is not None:
        raise ValueError(
            f'the labels of {source} are numbers, not classes; give `task="regression"`, or a '
            "`Graph` with `labels`"
        )
