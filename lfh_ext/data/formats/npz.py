"""Reads NumPy arrays, laid out as docs/formats.md describes: an .npz, or a folder of .npy files."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable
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

Arrays = dict[str, np.ndarray]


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
        _require(arrays, "y")
    else:
        arrays = {name: array for name, array in arrays.items() if name not in ("y", *_SPLIT)}
    if "hyperedge_index" in arrays and "edge_index" not in arrays:
        hypergraph = _hypergraph(arrays, request)
        times = _node_times(arrays, hypergraph.incidence.num_nodes, request)
        graph = hypergraph.to_graph(times=None if times is None else {"node": times})
    else:
        graph = graph_of_arrays(arrays, request)
    are_dates = graph.times is not None and arrays[request.time or "time"].dtype.kind == "M"
    return Dataset(graph, times_are_dates=are_dates)


def read_groups(path: Path, request: ReadRequest) -> NamedHypergraph:
    return _hypergraph(_load(path, request), replace(request, labelled=False))


def _note_unused(names: Iterable[str], wanted: set[str], request: ReadRequest) -> None:
    if unused := sorted(name.removesuffix(".npy") for name in set(names) - wanted):
        request.notices.append(f"arrays that are not used: {listed(unused)}")


def _load(path: Path, request: ReadRequest) -> Arrays:
    wanted = {
        f"{name}.npy"
        for name in (*_WANTED, request.time or "time", request.weight or "edge_weight")
    }
    arrays: Arrays = {}
    size, place = 0, "the file is damaged, or is not an .npz archive"
    try:
        if path.is_dir():
            _note_unused((file.name for file in path.glob("*.npy")), wanted, request)
            for file in (file for file in path.iterdir() if file.name in wanted):
                place = f"array {file.stem} cannot be read"
                # Copy on write: torch wants writable memory, and the file must stay as it is.
                arrays[file.stem] = np.lib.format.open_memmap(file, mode="c")
            return arrays
        with zipfile.ZipFile(path) as archive:
            _note_unused(archive.namelist(), wanted, request)
            members = [member for member in archive.infolist() if member.filename in wanted]
            size = sum(member.file_size for member in members)
            for member in members if size <= MOST_BYTES else []:
                name = member.filename.removesuffix(".npy")
                place = f"array {name} cannot be read"
                with archive.open(member) as stream:
                    arrays[name] = np.lib.format.read_array(stream, allow_pickle=False)
    except (*_DAMAGE, MemoryError) as error:
        raise ValueError(f"{place} ({error})") from None
    if size > MOST_BYTES:
        raise ValueError(
            f"its arrays unpack to {size:,} bytes; the limit is {MOST_BYTES:,}. "
            "Unzip it and give the folder, whose arrays are mapped"
        )
    return arrays


def _require(arrays: Arrays, *names: str) -> None:
    if missing := [name for name in names if name not in arrays]:
        raise ValueError(f"missing array {', '.join(missing)}")


def _feature_names(arrays: Arrays) -> tuple[str, ...]:
    return ("x",) if "x" in arrays and "x_data" not in arrays else _FEATURES


def graph_of_arrays(arrays: Arrays, request: ReadRequest | None = None) -> Graph:
    request = request or ReadRequest()
    _require(arrays, "edge_index")
    if not {"x", *_FEATURES} & set(arrays):
        sizes = [len(np.atleast_1d(arrays[name])) for name in ("node_type", "y") if name in arrays]
        edges = _integers(arrays, "edge_index", (2, None))
        count = sizes[0] if sizes else 1 + int(edges.max()) if edges.numel() else 0
        check_limit(count, "nodes", MOST_UNLISTED_NODES)
        arrays = arrays | {"x": np.zeros((count, 0), np.float32)}
    features = _features(arrays)
    num_nodes = features.shape[0]
    split = _split(arrays, num_nodes)
    of_nodes: dict[str, Any] = _labels(arrays, num_nodes, split, request)
    if (times := _node_times(arrays, num_nodes, request)) is not None:
        of_nodes["times"] = times
    edge_index = _integers(arrays, "edge_index", (2, None))
    check_nodes("edge_index", edge_index, num_nodes)
    has_types = "edge_type" in arrays
    if "node_type" not in arrays:
        arrays = arrays | {
            "node_type": np.zeros(num_nodes, int),
            "node_type_names": np.array(["node"]),
        }
    node_type = _integers(arrays, "node_type", (num_nodes,))
    rows = node_type.argsort(stable=True)
    if (node_type.diff() < 0).any():  # Otherwise nothing moves, and a mapped file is not copied.
        numbers = rows.argsort()
        features, edge_index = features[rows.numpy()], numbers[edge_index]
        of_nodes = {name: part[rows] for name, part in of_nodes.items()}
        split = split and NodeSplit(*(numbers[part] for part in split))
    return Graph(
        _node_counts(arrays, node_type),
        as_features(features),
        edge_index,
        _integers(arrays, "edge_type", (edge_index.shape[1],)) if has_types else None,
        split=split,
        ids=rows.numpy(),
        edge_weight=_weights(arrays, request.weight, "edge_weight", edge_index.shape[1]),
        **of_nodes,
        class_names=_names(arrays, "class_names"),
        edge_type_names=_names(arrays, "edge_type_names"),
    )


def _hypergraph(arrays: Arrays, request: ReadRequest) -> NamedHypergraph:
    _require(arrays, "hyperedge_index")
    nodes, edges = _integers(arrays, "hyperedge_index", (2, None))
    features = _features(arrays) if {"x", *_FEATURES} & set(arrays) else None
    if features is None:
        count = max(
            int(nodes.max()) + 1 if len(nodes) else 0, len(np.atleast_1d(arrays.get("y", ())))
        )
    else:
        count = features.shape[0]
    check_nodes("hyperedge_index", nodes, count)
    given, edges = edges.unique(return_inverse=True)
    times = arrays.get("times")
    if times is not None:
        last = int(given.max()) if len(given) else -1
        if times.dtype.kind not in "iuf" or times.ndim != 1 or len(times) <= last:
            raise ValueError(f"times has shape {list(times.shape)}; expected {last + 1} numbers")
        times = times[given.numpy()]
    split = _split(arrays, count)
    if "edge_weight" in arrays and not request.weight:
        request.notices.append("edge_weight is not used; a hypergraph has incidence_weight")
    return NamedHypergraph(
        Incidence(torch.stack([nodes, edges]), count, len(given)),
        np.arange(count),
        given.numpy(),
        times,
        _weights(arrays, request.weight, "incidence_weight", len(nodes)),
        features=None if features is None else as_features(features),
        split=split,
        class_names=_names(arrays, "class_names"),
        **_labels(arrays, count, split, request),
    )


def _integers(arrays: Arrays, name: str, shape: tuple[int | None, ...]) -> Tensor:
    """Whole numbers saved as floats count, as do the floats of `np.array([])`."""
    array = arrays[name]
    whole = (
        array.dtype.kind == "f"
        and (abs(array) < np.float64(2**53)).all()
        and (array % 1 == 0).all()
    )
    if array.dtype.kind not in "iu" and not whole:
        raise ValueError(f"{name} holds {array.dtype} values; expected whole numbers")
    tensor = torch.from_numpy(np.require(array, np.int64, "W"))
    check_integers(name, tensor, shape)
    return tensor


def _labels(
    arrays: Arrays, count: int, split: NodeSplit | None, request: ReadRequest
) -> dict[str, Any]:
    if (y := arrays.get("y")) is None:
        return {}
    if y.shape[:1] != (count,) or y.ndim > 2:
        raise ValueError(f"y has shape {list(y.shape)}; expected [{count}] or [{count}, classes]")
    found = labels_of_array(y, split, request)
    if y.ndim == 2 and y.shape[1] != 1 and not (y == 1).any():
        raise ValueError(f"y has shape {list(y.shape)}, a column for each class, but no 1")
    return found


def _node_times(arrays: Arrays, count: int, request: ReadRequest) -> Tensor | None:
    """The array that `time=` names; or else `time`, unless a split is stored."""
    name = request.time or "time"
    if not request.time and (
        np.size(arrays.get(name, ())) != count or "train_idx" in arrays or not request.labelled
    ):
        request.notices.extend(["the array 'time' is not used"] * (name in arrays))
        return None
    request.details.append(f"times in {name!r}")
    return _numbers(arrays, name, count, "iufM")


def _weights(arrays: Arrays, given: str | None, usual: str, count: int) -> Tensor | None:
    return _numbers(arrays, given or usual, count) if given or usual in arrays else None


def _numbers(arrays: Arrays, name: str, count: int, types: str = "biuf") -> Tensor:
    """A date counts milliseconds from 1970."""
    _require(arrays, name)
    array = arrays[name][:, 0] if arrays[name].shape[1:] == (1,) else arrays[name]
    if array.dtype.kind not in types or array.shape != (count,):
        raise ValueError(
            f"{name} holds {array.dtype} values in the shape {list(array.shape)}; "
            f"expected {count} numbers"
        )
    if array.dtype.kind == "M":
        array = (array.astype("datetime64[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "ms")
    return torch.from_numpy(array.astype(np.float64))


def _names(arrays: Arrays, name: str) -> tuple[str, ...] | None:
    return tuple(arrays[name].astype(str).ravel().tolist()) if name in arrays else None


def _features(arrays: Arrays) -> Any:
    names = _feature_names(arrays)
    _require(arrays, *names)
    values, dense = arrays[names[0]], names != _FEATURES
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{names[0]} holds {values.dtype} values; expected numbers")
    shape = values.shape if dense else tuple(_integers(arrays, "x_shape", (2,)).tolist())
    if len(shape) != 2 or shape[0] < 1 or not 0 <= shape[1] <= MOST_FEATURES:
        raise ValueError(
            f"{'the shape of x' if dense else 'x_shape'} is {list(shape)}; expected nodes, and "
            f"up to {MOST_FEATURES:,} features"
        )
    if not (dense and values.dtype == np.float16):
        values = values.astype(np.float32 if np.can_cast(values, np.float32) else float, copy=False)
    if dense:
        return values
    structure = [_integers(arrays, name, (None,)).numpy() for name in ("x_indices", "x_indptr")]
    if (structure[1][1:] < structure[1][:-1]).any():  # scipy misses this where there are no values.
        raise ValueError("x_indptr decreases somewhere, so the features are not a CSR matrix")
    try:
        features = scipy.sparse.csr_array((values, *structure), shape)
        features.check_format()
    except ValueError as error:
        raise ValueError(f"{', '.join(_FEATURES)} do not form a CSR matrix: {error}") from None
    if features.nnz != len(values):
        raise ValueError(f"x_indptr ends at {features.nnz}, but x_data has {len(values)} values")
    return features


def _split(arrays: Arrays, num_nodes: int) -> NodeSplit | None:
    parts = {name: _integers(arrays, name, (None,)) for name in _SPLIT if name in arrays}
    for name, nodes in parts.items():
        check_nodes(name, nodes, num_nodes)
    if not any(len(nodes) for nodes in parts.values()):
        return None
    if not len(parts.get("train_idx", [])):
        raise ValueError("train_idx is missing or empty, though val_idx or test_idx is given")
    return NodeSplit(*(parts.get(name, torch.empty(0, dtype=torch.long)) for name in _SPLIT))


def _node_counts(arrays: Arrays, node_type: Tensor) -> dict[str, int]:
    types, counts = (part.tolist() for part in node_type.unique(return_counts=True))
    check_limit(len(types), "types", MOST_TYPES, "node_type")
    names = _names(arrays, "node_type_names")
    if names is None:
        return dict(zip(map(str, types), counts, strict=True))
    if unnamed := [number for number in types if not 0 <= number < len(names)]:
        raise ValueError(
            f"node_type holds {unnamed[0]}, but node_type_names has {len(names)} names"
        )
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"node_type_names holds {name!r} twice")
    return {names[number]: count for number, count in zip(types, counts, strict=True)}
