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
from .._input import as_utf8, check_size, faults_of
from ..options import ReadRequest

Folder = Path | zipfile.Path
_VALUES_AT_ONCE = 1 << 21


class _File:
    """Lines of three or four fields with tabs between them."""

    def __init__(self, text: bytes) -> None:
        self.numbers, lines = _cells.lines_of(text)
        fields = pc.split_pattern(lines, "\t")
        self.counts = counts = _cells.numpy_of(fields.value_lengths())
        self.refuse((counts < 3) | (counts > 4), "it has {} fields; expected 4, with tabs", counts)
        self.values, self.starts = fields.flatten(), counts.cumsum() - counts

    def text(self, place: int, rows: Any = slice(None)) -> pa.Array:
        absent = self.counts[rows] <= place
        return self.values.take(pa.array(self.starts[rows] + place, mask=absent)).fill_null("")

    def column(self, place: int, dtype: str = "int64") -> np.ndarray:
        return _cells.numbers_in(pc.utf8_trim_whitespace(self.text(place)), self.numbers, dtype)

    def refuse(self, bad: np.ndarray, problem: str, values: np.ndarray) -> None:
        _cells.refuse_lines(bad, self.numbers, f": {problem}", values)


@contextmanager
def _opened(folder: Folder, name: str) -> Iterator[_File]:
    path = folder / name
    with faults_of(path if isinstance(path, Path) else name):
        if not path.exists():
            raise ValueError("the file is missing")
        if isinstance(path, Path):
            check_size(path.stat().st_size)
        yield _File(as_utf8(path.read_bytes()))


def read_graph(folder: Path, request: ReadRequest) -> Graph:
    homes = [*folder.glob("node.dat")] or [*folder.glob("*/node.dat")]
    if len(homes) != 1:
        raise ValueError(f"it holds {len(homes)} datasets of HGB; give the folder of one")
    return read_hgb(homes[0].parent)


def read_hgb(folder: Folder) -> Graph:
    """Ids and classes keep their numbers. label.dat trains and validates; label.dat.test tests."""
    with _opened(folder, "node.dat") as file:
        ids, node_types = file.column(0), file.column(2)
        order = np.lexsort((ids, node_types))
        known = pa.array(ids[order])
        numbers = _cells.places_in(pa.array(ids), known)
        file.refuse(order[numbers] != np.arange(len(ids)), "id {} is repeated", ids)
        if not 0 < len(types := np.unique(node_types)) <= MOST_TYPES:
            raise ValueError(f"it has {len(types)} types of node; expected 1 to {MOST_TYPES}")
        titles = _names(folder, types, "node.dat", "node type")
        features = [_features(file, order[node_types[order] == number]) for number in types]

    def nodes_in(file: _File, place: int) -> np.ndarray:
        found = _cells.places_in(pa.array(given := file.column(place)), known)
        file.refuse(found < 0, "node {} is not in node.dat", given)
        return found.astype(np.int64)

    with _opened(folder, "link.dat") as file:
        edge_index = np.stack([nodes_in(file, 0), nodes_in(file, 1)])
        relations, edge_type = np.unique(file.column(2), return_inverse=True)
        weights = torch.from_numpy(file.column(3, "float64")) if (file.counts == 4).all() else None

    pairs = [np.empty((2, 0), np.int64)] * 2
    for part, name in enumerate(("label.dat", "label.dat.test")):
        if (folder / name).exists():
            with _opened(folder, name) as file:
                rows, cells = _cells.split_cells(file.text(3), ",")
                classes = _cells.numbers_in(cells, file.numbers[rows])
                pairs[part] = np.stack([nodes_in(file, 0)[rows], classes])
    changes: dict[str, Any] = {}
    if len((labelled := np.hstack(pairs))[0]):
        classes, codes = np.unique(labelled[1], return_inverse=True)
        check_limit(len(classes), "classes", MOST_CLASSES, "label.dat")
        labels = torch.from_numpy(class_matrix(labelled[0], codes, len(ids), len(classes)))
        train, test = (torch.from_numpy(np.unique(part[0])) for part in pairs)
        split = NodeSplit(train, train[:0], test)
        changes = {"labels": labels, "class_names": tuple(map(str, classes)), "split": split}
    with faults_of(folder if isinstance(folder, Path) else "its files"):
        return replace(
            Graph.from_types(dict(zip(titles, features, strict=True)), {}),
            edge_index=torch.from_numpy(edge_index),
            edge_type=torch.from_numpy(edge_type),
            edge_type_names=_names(folder, relations, "link.dat", "link type"),
            ids=ids[order],
            edge_weight=weights,
            **changes,
        )


def _features(file: _File, rows: np.ndarray) -> csr_array | int:
    if not (file.counts[rows] == 4).any():
        return len(rows)
    width, blocks = file.text(3, rows[:1])[0].as_py().count(",") + 1, []
    for part in np.array_split(rows, min(len(rows), 1 + len(rows) * width // _VALUES_AT_ONCE)):
        lists = pc.split_pattern(file.text(3, part), ",")
        odd = (_cells.numpy_of(lists.value_lengths()) != width) | (file.counts[part] < 4)
        problem = ": its features are not as many as its type's first node's"
        _cells.refuse_lines(odd, lines := file.numbers[part], problem)
        cells = lists.flatten()
        # Most values are 0, and comparing is far cheaper than parsing.
        places = np.flatnonzero(_cells.numpy_of(pc.not_equal(cells, pa.scalar("0", _cells.TEXT))))
        given = pc.utf8_trim_whitespace(cells.take(places))
        values = _cells.numbers_in(given, lines[places // width], "float32")
        blocks.append(csr_array((values, np.divmod(places, width)), (len(part), width)))
        blocks[-1].eliminate_zeros()
    return vstack(blocks, "csr")


def _names(folder: Folder, numbers: np.ndarray, *keys: str) -> tuple[str, ...]:
    """The numbers themselves, unless info.dat gives each a name of its own. It differs between
    datasets, and is optional."""
    try:
        info = json.loads((folder / "info.dat").read_bytes())
        for key in keys:
            info = info[key]
        found = [info[str(number)] for number in numbers]
        names = tuple(str(name["meaning"] if isinstance(name, dict) else name) for name in found)
    except (OSError, KeyError, TypeError, ValueError):
        names = ()
    return names if len(set(names)) == len(numbers) else tuple(map(str, numbers))
