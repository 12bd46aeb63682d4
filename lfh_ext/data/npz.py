"""Reads a graph from NumPy's .npz format, laid out as docs/command.md describes."""

import zipfile
import zlib
from collections import Counter
from os import PathLike
from pathlib import Path
from tokenize import TokenError

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..graph import UNLABELLED, Graph, Split, check_integers, check_nodes

MOST_BYTES = 16 * 2**30
"""Of the arrays that are read, once unpacked."""
MOST_FEATURES = 2**22
MOST_TYPES = 64

_FEATURES = ("x_data", "x_indices", "x_indptr", "x_shape")
_SPLIT = ("train_idx", "val_idx", "test_idx")
_STRUCTURE = ("node_type", "node_type_names", "edge_index", "edge_type", "hyperedge_index")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, TokenError)

Arrays = dict[str, np.ndarray]


def read_npz(path: str | PathLike[str]) -> Graph:
    """The file's graph, with row numbers as ids. Any fault in it raises a ValueError."""
    try:
        return _graph(_load(Path(path)))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None


def _load(path: Path) -> Arrays:
    wanted = {f"{name}.npy" for name in (*_FEATURES, *_SPLIT, *_STRUCTURE, "y")}
    arrays, place = {}, "the file is damaged, or is not an .npz archive"
    try:
        with zipfile.ZipFile(path) as archive:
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
        raise ValueError(f"its arrays unpack to {size:,} bytes; the limit is {MOST_BYTES:,}")
    return arrays


def _graph(arrays: Arrays) -> Graph:
    is_hypergraph = "hyperedge_index" in arrays and "edge_index" not in arrays
    required = (*_FEATURES, "y", *(() if is_hypergraph else ("node_type", "edge_index")))
    if missing := [name for name in required if name not in arrays]:
        raise ValueError(f"missing array {', '.join(missing)}")
    features = _features(arrays)
    num_nodes = features.shape[0]
    labels, split = _integers(arrays, "y", (num_nodes,)), _split(arrays, num_nodes)
    if is_hypergraph:
        return _star_graph(features, _integers(arrays, "hyperedge_index", (2, None)), labels, split)

    edge_index = _integers(arrays, "edge_index", (2, None))
    check_nodes("edge_index", edge_index, num_nodes)
    has_types = "edge_type" in arrays
    node_type = _integers(arrays, "node_type", (num_nodes,))
    rows = node_type.argsort(stable=True)
    numbers = rows.argsort()
    return Graph(
        _node_counts(arrays, node_type),
        _sparse_tensor(features[rows.numpy()]),
        numbers[edge_index],
        _integers(arrays, "edge_type", (edge_index.shape[1],)) if has_types else None,
        labels[rows],
        split and Split(*(numbers[part] for part in split)),
        rows.numpy(),
    )


def _integers(arrays: Arrays, name: str, shape: tuple[int | None, ...]) -> Tensor:
    """Whole numbers saved as floats count, as do the floats of `np.array([])`."""
    array = arrays[name]
    whole = array.dtype.kind == "f" and (abs(array) < 2**53).all() and (array % 1 == 0).all()
    if array.dtype.kind not in "iu" and not whole:
        raise ValueError(f"{name} holds {array.dtype} values; expected whole numbers")
    tensor = torch.from_numpy(array.astype(np.int64))
    check_integers(name, tensor, shape)
    return tensor


def _features(arrays: Arrays) -> scipy.sparse.csr_array:
    shape = tuple(_integers(arrays, "x_shape", (2,)).tolist())
    if shape[0] < 1 or not 0 < shape[1] <= MOST_FEATURES:
        raise ValueError(
            f"x_shape is {list(shape)}; expected nodes, and 1 to {MOST_FEATURES:,} features"
        )
    if arrays["x_data"].dtype.kind not in "biuf":
        raise ValueError(f"x_data holds {arrays['x_data'].dtype} values; expected numbers")
    structure = [_integers(arrays, name, (None,)).numpy() for name in ("x_indices", "x_indptr")]
    if (structure[1][1:] < structure[1][:-1]).any():  # scipy misses this where there are no values.
        raise ValueError("x_indptr decreases somewhere, so the features are not a CSR matrix")
    try:
        features = scipy.sparse.csr_array((arrays["x_data"].astype(np.float64), *structure), shape)
        features.check_format()
    except ValueError as error:
        raise ValueError(f"{', '.join(_FEATURES)} do not form a CSR matrix: {error}") from None
    if features.nnz != len(arrays["x_data"]):
        raise ValueError(
            f"x_indptr ends at {features.nnz}, but x_data has {len(arrays['x_data'])} values"
        )
    return features


def _sparse_tensor(matrix: scipy.sparse.sparray) -> Tensor:
    entries = matrix.tocoo()
    index = torch.from_numpy(np.stack(entries.coords)).long()
    values = torch.from_numpy(entries.data)
    return torch.sparse_coo_tensor(index, values, entries.shape, check_invariants=False).coalesce()


def _split(arrays: Arrays, num_nodes: int) -> Split | None:
    parts = {name: _integers(arrays, name, (None,)) for name in _SPLIT if name in arrays}
    for name, nodes in parts.items():
        check_nodes(name, nodes, num_nodes)
    if not any(len(nodes) for nodes in parts.values()):
        return None
    if not len(parts.get("train_idx", [])):
        raise ValueError("train_idx is missing or empty, though val_idx or test_idx is given")
    return Split(*(parts.get(name, torch.empty(0, dtype=torch.long)) for name in _SPLIT))


def _node_counts(arrays: Arrays, node_type: Tensor) -> dict[str, int]:
    types, counts = (part.tolist() for part in node_type.unique(return_counts=True))
    if len(types) > MOST_TYPES:
        raise ValueError(f"node_type holds {len(types)} types; the limit is {MOST_TYPES}")
    if "node_type_names" not in arrays:
        return dict(zip(map(str, types), counts, strict=True))
    names = arrays["node_type_names"].astype(str).ravel().tolist()
    if unnamed := [kind for kind in types if not 0 <= kind < len(names)]:
        raise ValueError(
            f"node_type holds {unnamed[0]}, but node_type_names has {len(names)} names"
        )
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"node_type_names holds {name!r} twice")
    return {names[kind]: count for kind, count in zip(types, counts, strict=True)}


def _star_graph(
    features: scipy.sparse.csr_array, index: Tensor, labels: Tensor, split: Split | None
) -> Graph:
    """Each given hyperedge becomes a node without features, linked to its members."""
    num_nodes = features.shape[0]
    check_nodes("hyperedge_index", index[0], num_nodes)
    given, edges = index[1].unique(return_inverse=True)
    features.resize((num_nodes + len(given), features.shape[1]))
    return Graph(
        {"node": num_nodes} | ({"hyperedge": len(given)} if len(given) else {}),
        _sparse_tensor(features),
        torch.stack([index[0], num_nodes + edges]),
        labels=torch.cat([labels, torch.full_like(given, UNLABELLED)]),
        split=split,
    )
