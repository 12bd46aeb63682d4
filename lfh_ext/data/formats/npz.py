"""Reads NumPy arrays, laid out as docs/formats.md describes: an .npz, or a folder of .npy files."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..._indices import check_integers, check_nodes
from ..._io.files import Location
from ...graph import Graph, NodeSplit
from ...graph.blocks import as_features
from ...graph.limits import MOST_TYPES, check_limit
from ...incidence import Incidence
from .._input import MOST_UNLISTED_NODES, faults_of, listed
from ..dataset import Dataset
from ..hypergraph import NamedHypergraph
from ..label_types import labels_of_array
from ..options import ReadRequest

MOST_BYTES = 16 * 2**30
"""Of the arrays that are read, once unpacked."""
MOST_FEATURES = 2**22

_FEATURES = ("x_data", "x_indices", "x_indptr", "x_shape")
_SPLIT = ("train_idx", "val_idx", "test_idx")
_STRUCTURE = ("node_type", "edge_index", "edge_type", "hyperedge_index")
_NAMES = ("node_type_names", "edge_type_names", "class_names")
_WANTED = (*_FEATURES, *_SPLIT, *_STRUCTURE, *_NAMES, "x", "y", "times", "incidence_weight")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, TokenError)


def read_npz(path: Location, labelled: bool = True) -> Graph:
    """Read a graph from NumPy arrays. Any fault in them raises a ValueError.

    Args:
        path: an .npz, or a folder of .npy files.
        labelled: whether to read labels and a split, and so to require `y`.

    Returns:
        The graph, with row numbers as ids.
    """
    with faults_of(path):
        return read_graph(Path(path), ReadRequest(labelled=labelled)).graph


def read_graph(path: Path, request: ReadRequest) -> Dataset:
    request.refuse_column_options(path, "weight", *["time"] * request.labelled)
    arrays = _load(path, request)
    if request.labelled:
        arrays.require("y")
    else:
        arrays = Arrays({name: arrays[name] for name in arrays.keys() - {"y", *_SPLIT}})
    if "hyperedge_index" in arrays and "edge_index" not in arrays:
        hypergraph = arrays.hypergraph(request)
        times = arrays.node_times(hypergraph.incidence.num_nodes, request)
        graph = hypergraph.to_graph(times=None if times is None else {"node": times})
    else:
        graph = arrays.graph(request)
    are_dates = graph.times is not None and arrays[request.time or "time"].dtype.kind == "M"
    return Dataset(graph, times_are_dates=are_dates)


def read_groups(path: Path, request: ReadRequest) -> NamedHypergraph:
    return _load(path, request).hypergraph(replace(request, labelled=False))


def sparse_arrays(features: Any) -> dict[str, np.ndarray]:
    """A CSR matrix as an .npz holds it."""
    return {name: np.array(getattr(features, name.removeprefix("x_"))) for name in _FEATURES}


def star_arrays(names: Sequence[str], edges: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Of four relations: from the first of three types to the second, back, to the third, back."""
    ends = ((0, 1), (1, 0), (0, 2), (2, 0))
    return {
        "node_type_names": np.array(names),
        "edge_index": np.hstack(edges),
        "edge_type": np.arange(4).repeat([pairs.shape[1] for pairs in edges]),
        "edge_type_names": np.array([f"{names[a]}-{names[b]}" for a, b in ends]),
    }


def _load(path: Path, request: ReadRequest) -> "Arrays":
    wanted = {*_WANTED, request.time or "time", request.weight or "edge_weight"}
    arrays, size, place = Arrays(), 0, "the file is damaged, or is not an .npz archive"
    try:
        with nullcontext() if path.is_dir() else zipfile.ZipFile(path) as archive:
            files = archive.namelist() if archive else [file.name for file in path.glob("*.npy")]
            read = [file for file in files if file.endswith(".npy") and file[:-4] in wanted]
            size = sum(archive.getinfo(file).file_size for file in read) if archive else 0
            for file in read if size <= MOST_BYTES else []:
                place = f"array {file[:-4]} cannot be read"
                if archive:
                    with archive.open(file) as stream:
                        arrays[file[:-4]] = np.lib.format.read_array(stream, allow_pickle=False)
                else:  # Copy on write: torch wants writable memory, and the file must not change.
                    arrays[file[:-4]] = np.lib.format.open_memmap(path / file, mode="c")
    except (*_DAMAGE, MemoryError) as error:
        raise ValueError(f"{place} ({error})") from None
    if size > MOST_BYTES:
        raise ValueError(
            f"its arrays unpack to {size:,} bytes; the limit is {MOST_BYTES:,}. "
            "Unzip it and give the folder, whose arrays are mapped"
        )
    if unused := sorted(file.removesuffix(".npy") for file in {*files} - {*read}):
        request.note(f"arrays that are not used: {listed(unused)}")
    return arrays


class Arrays(dict[str, np.ndarray]):
    """By their names. Each method checks those that it reads."""

    def __missing__(self, name: str) -> np.ndarray:
        raise ValueError(f"missing array {name}")

    def require(self, *names: str) -> None:
        if missing := [name for name in names if name not in self]:
            self.__missing__(", ".join(missing))

    def graph(self, request: ReadRequest) -> Graph:
        edge_index, features = self.integers("edge_index", 2, None), self.features()
        if features is None:
            count = self.length("node_type" if "node_type" in self else "y") or _span(edge_index)
            check_limit(count, "nodes", MOST_UNLISTED_NODES)
            features = Arrays(x=np.zeros((count, 0), np.float32)).features()
        count, edges = features.shape[0], edge_index.shape[1]
        split = self.split(count)
        of_nodes = self.labels(count, split, request) | {"times": self.node_times(count, request)}
        check_nodes("edge_index", edge_index, count)
        if "node_type" not in self:
            self.update(node_type=np.zeros(count, int), node_type_names=np.array(["node"]))
        node_type = self.integers("node_type", count)
        rows = node_type.argsort(stable=True)
        if (node_type.diff() < 0).any():  # Otherwise a mapped file need not be copied.
            numbers = rows.argsort()
            features, edge_index = features[rows.numpy()], numbers[edge_index]
            of_nodes = {name: part[rows] for name, part in of_nodes.items() if part is not None}
            split = split and NodeSplit(*(numbers[part] for part in split))
        return Graph(
            self.node_counts(node_type),
            as_features(features),
            edge_index,
            self.integers("edge_type", edges) if "edge_type" in self else None,
            split=split,
            ids=rows.numpy(),
            class_names=self.names("class_names"),
            edge_type_names=self.names("edge_type_names"),
            edge_weight=self.weights(request.weight, "edge_weight", edges),
            **of_nodes,
        )

    def hypergraph(self, request: ReadRequest) -> NamedHypergraph:
        (nodes, edges), features = self.integers("hyperedge_index", 2, None), self.features()
        count = max(_span(nodes), self.length("y")) if features is None else features.shape[0]
        check_nodes("hyperedge_index", nodes, count)
        given, edges = edges.unique(return_inverse=True)
        if (times := self.get("times")) is not None:
            if times.dtype.kind not in "iuf" or times.ndim != 1 or len(times) < _span(given):
                shape = list(times.shape)
                raise ValueError(f"times has shape {shape}; expected {_span(given)} numbers")
            times = times[given.numpy()]
        notice = "edge_weight is not used; a hypergraph has incidence_weight"
        request.note(notice, "edge_weight" in self and not request.weight)
        return NamedHypergraph(
            Incidence(torch.stack([nodes, edges]), count, len(given)),
            np.arange(count),
            given.numpy(),
            times,
            self.weights(request.weight, "incidence_weight", len(nodes)),
            None if features is None else as_features(features),
            split=(split := self.split(count)),
            class_names=self.names("class_names"),
            **self.labels(count, split, request),
        )

    def length(self, name: str) -> int:
        return len(np.atleast_1d(self.get(name, ())))

    def names(self, name: str) -> tuple[str, ...] | None:
        return tuple(self[name].astype(str).ravel().tolist()) if name in self else None

    def integers(self, name: str, *shape: int | None) -> Tensor:
        """Whole numbers saved as floats count, as do the floats of `np.array([])`."""
        array = self[name]
        are_exact = array.dtype.kind == "f" and (abs(array) < np.float64(2**53)).all()
        if array.dtype.kind not in "iu" and not (are_exact and (array % 1 == 0).all()):
            raise ValueError(f"{name} holds {array.dtype} values; expected whole numbers")
        tensor = torch.from_numpy(np.require(array, np.int64, "W"))
        check_integers(name, tensor, shape)
        return tensor

    def numbers(self, name: str, count: int, types: str = "biuf") -> Tensor:
        """A date counts milliseconds from 1970."""
        array = self[name][:, 0] if self[name].shape[1:] == (1,) else self[name]
        if array.dtype.kind not in types or array.shape != (count,):
            found = f"{array.dtype} values in the shape {list(array.shape)}"
            raise ValueError(f"{name} holds {found}; expected {count} numbers")
        if array.dtype.kind == "M":
            array = (array.astype("M8[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "ms")
        return torch.from_numpy(array.astype(np.float64))

    def weights(self, given: str | None, usual: str, count: int) -> Tensor | None:
        return self.numbers(given or usual, count) if given or usual in self else None

    def labels(self, count: int, split: NodeSplit | None, request: ReadRequest) -> dict[str, Any]:
        if (y := self.get("y")) is None:
            return {}
        found = f"y has shape {list(y.shape)}"
        if y.shape[:1] != (count,) or y.ndim > 2:
            raise ValueError(f"{found}; expected [{count}] or [{count}, classes]")
        labels = labels_of_array(y, split, request)
        if y.ndim == 2 and y.shape[1] != 1 and not (y == 1).any():
            raise ValueError(f"{found}, a column for each class, but no 1")
        return labels

    def node_times(self, count: int, request: ReadRequest) -> Tensor | None:
        """The array that `time=` names; or else `time`, unless a split is stored."""
        name = request.time or "time"
        is_usual = request.labelled and "train_idx" not in self and self.length(name) == count
        if not request.time and not is_usual:
            request.note("the array 'time' is not used", name in self)
            return None
        request.details.append(f"times in {name!r}")
        return self.numbers(name, count, "iufM")

    def features(self) -> Any:
        """A dense or a CSR matrix, or None."""
        if not self.keys() & {"x", *_FEATURES}:
            return None
        dense = "x" in self and "x_data" not in self
        self.require(*(names := ("x",) if dense else _FEATURES))
        if (values := self[names[0]]).dtype.kind not in "biuf":
            raise ValueError(f"{names[0]} holds {values.dtype} values; expected numbers")
        shape = values.shape if dense else tuple(self.integers("x_shape", 2).tolist())
        if len(shape) != 2 or shape[0] < 1 or not 0 <= shape[1] <= MOST_FEATURES:
            found = f"{'the shape of x' if dense else 'x_shape'} is {list(shape)}"
            raise ValueError(f"{found}; expected nodes, and up to {MOST_FEATURES:,} features")
        if not (dense and values.dtype == np.float16):
            values = np.asanyarray(values, np.float32 if np.can_cast(values, np.float32) else float)
        if dense:
            return values
        columns, offsets = (self.integers(name, None).numpy() for name in _FEATURES[1:3])
        if (offsets[1:] < offsets[:-1]).any():  # scipy misses this where there are no values.
            raise ValueError("x_indptr decreases somewhere, so the features are not a CSR matrix")
        try:
            features = scipy.sparse.csr_array((values, columns, offsets), shape)
            features.check_format()
        except ValueError as error:
            raise ValueError(f"{', '.join(_FEATURES)} do not form a CSR matrix: {error}") from None
        if (end := features.nnz) != len(values):
            raise ValueError(f"x_indptr ends at {end}, but x_data has {len(values)} values")
        return features

    def split(self, count: int) -> NodeSplit | None:
        parts = [self.integers(n, None) if n in self else torch.arange(0) for n in _SPLIT]
        for name, nodes in zip(_SPLIT, parts, strict=True):
            check_nodes(name, nodes, count)
        if any(map(len, parts)) and not len(parts[0]):
            raise ValueError("train_idx is missing or empty, though val_idx or test_idx is given")
        return NodeSplit(*parts) if len(parts[0]) else None

    def node_counts(self, node_type: Tensor) -> dict[str, int]:
        types, counts = (part.tolist() for part in node_type.unique(return_counts=True))
        check_limit(len(types), "types", MOST_TYPES, "node_type")
        if (names := self.names("node_type_names")) is None:
            return dict(zip(map(str, types), counts, strict=True))
        if unnamed := [number for number in types if not 0 <= number < len(names)]:
            known = f"node_type_names has {len(names)} names"
            raise ValueError(f"node_type holds {unnamed[0]}, but {known}")
        name, uses = Counter(names).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"node_type_names holds {name!r} twice")
        return {names[number]: count for number, count in zip(types, counts, strict=True)}


def _span(numbers: Tensor) -> int:
    return 1 + int(numbers.max()) if numbers.numel() else 0
