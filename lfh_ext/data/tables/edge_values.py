"""Reads the times, weights and split of edges."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .. import _cells
from ..options import WEIGHT_NAMES
from .assembly import Assembly
from .columns.dates import holds_dates, read_times
from .columns.labels import split_parts
from .columns.numeric import holds_numbers, read_numbers
from .table import Table, column_key

if TYPE_CHECKING:
    from .edges import AddedEdges


def usual_weights(table: Table, ends: Collection[str] = ()) -> str | None:
    """The column of numbers that has a usual name for weights, or is the third of three without a
    header."""
    taken = {*ends, *map(table.find, (*table.request.ignore, table.request.time or ""))}
    free = [name for name in table.columns if name not in taken and holds_numbers(table, name)]
    stems = {name: re.sub(r"^edge |s?( ?:.*)?$", "", column_key(name)) for name in free}
    found = [name for usual in WEIGHT_NAMES for name in free if stems[name] == usual]
    if not found and not table.has_header and len(table.columns) == 3:
        stamps = (name for name in free if _cells.matches(table.text(name), r"^1\d{9,12}$").all())
        found = [*set(free) - {*stamps} - {name for name in free if holds_dates(table, name)}]
    return next(iter(found), None)


def read_weights(table: Table, name: str) -> np.ndarray:
    """For links to predict, every edge needs one."""
    advice = "" if table.request.weight else f"; `ignore={name!r}` leaves these weights out"
    weights = read_numbers(table, name, advice)[0]
    if not table.request.labelled and (missing := np.isnan(weights)).any():
        raise table.fault(name, missing.argmax(), "is no weight; every edge needs one")
    return weights


def edge_values(added: Sequence["AddedEdges"], parts: Assembly) -> dict[str, Any]:
    """`Dataset`'s `edge_time` and `edge_split`, for those that some table has, in the order that
    the graph holds the edges. A repeated edge has its first time and its earliest part."""
    sizes = [pairs.shape[1] for pairs in parts.edges.values()]
    starts = dict(zip(parts.edges, np.cumsum([0, *sizes]), strict=False))
    found: dict[str, np.ndarray] = {}
    for table, sources, targets, relations, time, split, _ in added:
        columns = {"edge_time": read_times(table, time, "edge").astype(float)} if time else {}
        if split:
            columns["edge_split"] = np.where((part := split_parts(table, split)) < 0, np.nan, part)
        for key, rows in relations.items() if columns else ():
            places = starts[key] + parts.places(key, sources[rows], targets[rows])
            for name, values in columns.items():
                merged = found.setdefault(name, np.full(sum(sizes), np.nan))
                np.fmin.at(merged, places, values[rows])
    if "edge_split" in found:
        found["edge_split"] = np.nan_to_num(found["edge_split"], nan=-1).astype(np.int8)
    return {name: torch.from_numpy(values) for name, values in found.items()}
