"""Reads a dataset of the Heterogeneous Graph Benchmark, from a folder or from inside a zip."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from scipy.sparse import csr_array, vstack

from ...graph import Graph, NodeSplit
from ...graph.blocks import class_matrix
from ...graph.limits import MOST_CLASSES, MOST_TYPES, check_limit
from .. import _cells
from .._input import as_utf8, check_size, faults_of, shown
from ..dataset import Dataset
from ..options import ReadRequest

Folder = Path | zipfile.Path
_VALUES_AT_ONCE = 1 << 21


class _File:
    """Lines of fields with tabs between them."""

    def __init__(self, text: bytes, width: int, least: int) -> None:
        self.numbers, lines = _cells.lines_of(text)
        fields = pc.split_pattern(lines, "\t")
        counts = _cells.numpy_of(fields.value_lengths())
        if (odd := (counts < least) | (counts > width)).any():
            raise self.fault(odd, f"it has {counts[odd][0]} fields; expected {width}, with tabs")
        self.values, self.starts = fields.flatten(), np.r_[0, counts.cumsum()[:-1]][: len(counts)]
        self.counts = counts

    def text(self, place: int, rows: Any = slice(None)) -> pa.Array:
        absent = self.counts[rows] <= place
        return self.values.take(pa.array(self.starts[rows] + place, mask=absent)).fill_null("")

    def parsed(self, cells: pa.Array, rows: np.ndarray, dtype: pa.DataType) -> np.ndarray:
        """`rows` holds each cell's line."""
        try:
            return _cells.numpy_of(cells.cast(dtype))
        except pa.ArrowInvalid:
            form = (
                r"^-?\d{1,18}$"
                if dtype == pa.int64()
                else r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
            )
            place = int(_cells.matches(cells, form).argmin())
            line = self.numbers[rows[place]]
            raise ValueError(f"line {line}: {shown(cells[place])} is not a number") from None

    def column(self, place: int, dtype: pa.DataType | None = None) -> np.ndarray:
        cells = pc.utf8_trim_whitespace(self.text(place))
        return self.parsed(cells, np.arange(len(cells)), dtype or pa.int64())

    def fault(self, where: np.ndarray, problem: str) -> ValueError:
        return ValueError(f"line {self.numbers[where.argmax()]}: {problem}")


@contextmanager
def _opened(folder: Folder, name: str, width: int, least: int) -> Iterator[_File]:
    path = folder / name
    with faults_of(path if isinstance(path, Path) else name):
        if not path.exists():
            raise ValueError("the file is missing")
        if isinstance(path, Path):
            check_size(path.stat().st_size)
        yield _File(as_utf8(path.read_bytes()), width, least)


def read_graph(folder: Path, request: ReadRequest) -> Dataset:
    homes = [*folder.glob("node.dat")] or [*folder.glob("*/node.dat")]
    if len(homes) != 1:
        raise ValueError(f"it holds {len(homes)} datasets of HGB; give the folder of one")
    return read_hgb(homes[0].parent)


def read_hgb(folder: Folder) -> Dataset:
    """Ids are the files' own. label.dat trains and validates, and label.dat.test tests."""
    info = _info(folder)
    with _opened(folder, "node.dat", 4, 3) as file:
        ids, node_types = file.column(0), file.column(2)
        order = np.lexsort((ids, node_types))
        known = pa.array(ids[order])
        numbers = _cells.places_in(pa.array(ids), known)
        if (repeated := order[numbers] != np.arange(len(ids))).any():
            raise file.fault(repeated, f"id {ids[repeated][0]} is repeated")
        if not 0 < len(types := np.unique(node_types)) <= MOST_TYPES:
            raise ValueError(f"it has {len(types)} types of node; expected 1 to {MOST_TYPES}")
        titles = _names(info, types, "node.dat", "node type")
        features = [_features(file, order[node_types[order] == number]) for number in types]

    def nodes_in(file: _File, place: int) -> np.ndarray:
        given = file.column(place)
        if ((found := _cells.places_in(pa.array(given), known)) < 0).any():
            raise file.fault(found < 0, f"node {given[found < 0][0]} is not in node.dat")
        return found.astype(np.int64)

    with _opened(folder, "link.dat", 4, 3) as file:
        edge_index = np.stack([nodes_in(file, 0), nodes_in(file, 1)])
        relations, edge_type = np.unique(file.column(2), return_inverse=True)
        weights = (
            torch.from_numpy(file.column(3, pa.float64())) if (file.counts == 4).all() else None
        )

    pairs = [np.empty((2, 0), np.int64)] * 2
    for part, name in enumerate(("label.dat", "label.dat.test")):
        if (folder / name).exists():
            with _opened(folder, name, 4, 3) as file:
                rows, cells = _cells.split_cells(file.text(3), ",")
                classes = file.parsed(cells, rows, pa.int64())
                pairs[part] = np.stack([nodes_in(file, 0)[rows], classes])
    changes = _labels(np.hstack(pairs), len(ids))
    if changes:
        train, test = (torch.from_numpy(np.unique(part[0])) for part in pairs)
        changes["split"] = NodeSplit(train, train[:0], test)
    with faults_of(folder if isinstance(folder, Path) else "its files"):
        graph = replace(
            Graph.from_types(dict(zip(titles, features, strict=True)), {}),
            edge_index=torch.from_numpy(edge_index),
            edge_type=torch.from_numpy(edge_type),
            edge_type_names=_names(info, relations, "link.dat", "link type"),
            ids=ids[order],
            edge_weight=weights,
            **changes,
        )
    return Dataset(graph)


def _features(file: _File, rows: np.ndarray) -> csr_array | int:
    if not (file.counts[rows] == 4).any():
        return len(rows)
    width, blocks = file.text(3, rows[:1])[0].as_py().count(",") + 1, []
    for part in np.array_split(rows, min(len(rows), 1 + len(rows) * width // _VALUES_AT_ONCE)):
        lists = pc.split_pattern(file.text(3, part), ",")
        odd = (_cells.numpy_of(lists.value_lengths()) != width) | (file.counts[part] < 4)
        if odd.any():
            line = file.numbers[part[odd.argmax()]]
            raise ValueError(
                f"line {line}: its features are not as many as its type's first node's"
            )
        cells = lists.flatten()
        # Most values are 0, and comparing is far cheaper than parsing.
        places = np.flatnonzero(_cells.numpy_of(pc.not_equal(cells, pa.scalar("0", _cells.TEXT))))
        given = pc.utf8_trim_whitespace(cells.take(places))
        values = file.parsed(given, part[places // width], pa.float32())
        blocks.append(csr_array((values, np.divmod(places, width)), (len(part), width)))
        blocks[-1].eliminate_zeros()
    return vstack(blocks, "csr")


def _labels(pairs: np.ndarray, count: int) -> dict[str, Any]:
    """`pairs` are nodes and their classes, which keep the files' numbers as their names."""
    nodes, (classes, codes) = pairs[0], np.unique(pairs[1], return_inverse=True)
    if not len(nodes):
        return {}
    check_limit(len(classes), "classes", MOST_CLASSES, "label.dat")
    labels = class_matrix(nodes, codes, count, len(classes))
    return {"labels": torch.from_numpy(labels), "class_names": tuple(map(str, classes))}


def _info(folder: Folder) -> Any:
    """info.dat only names things, and differs between datasets, so it is optional."""
    try:
        return json.loads((folder / "info.dat").read_bytes())
    except (OSError, KeyError, ValueError):
        return {}


def _names(info: Any, numbers: np.ndarray, *keys: str) -> tuple[str, ...]:
    """The numbers themselves, unless info.dat gives each a name of its own."""
    try:
        for key in keys:
            info = info[key]
        found = [info[str(number)] for number in numbers]
        names = tuple(str(name["meaning"] if isinstance(name, dict) else name) for name in found)
    except (KeyError, TypeError):
        names = ()
    return names if len(set(names)) == len(numbers) else tuple(map(str, numbers))
