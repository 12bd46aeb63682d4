"""Reads the zips of HGB and of GTN, as they are downloaded. No pickle can run code here."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from ...graph import UNLABELLED, Graph
from .. import named
from .._input import open_archive
from ..options import ReadRequest
from . import pickles
from .hgb import read_hgb
from .npz import Arrays, sparse_arrays, star_arrays


def read_graph(path: Path, request: ReadRequest) -> Graph:
    with open_archive(path) as archive:
        names = [name.rpartition("/") for name in archive.namelist()]
        homes = {file: zipfile.Path(archive, folder + slash) for folder, slash, file in names}
        if "edges.pkl" in homes:
            return _read_gtn(homes["edges.pkl"], named.type_names_of(path))
        if "node.dat" in homes:
            return read_hgb(homes["node.dat"])
        raise ValueError("it holds neither HGB's node.dat nor GTN's edges.pkl; unpack it first")


def _read_gtn(folder: zipfile.Path, names: Sequence[str]) -> Graph:
    """Its four matrices are those of `star_arrays`, among types of these names."""
    loaded: dict[str, Any] = {}
    for file, convert in (
        ("edges.pkl", lambda matrices: [_entries(matrix) for matrix in matrices]),
        ("node_features.pkl", scipy.sparse.csr_array),
        ("labels.pkl", lambda parts: [np.array(part, np.int64).reshape(-1, 2) for part in parts]),
    ):
        if not (folder / file).exists():
            raise ValueError(f"{file} is missing")
        try:
            loaded[file] = convert(pickles.load((folder / file).read_bytes()))
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"{file} cannot be read: {error}") from None
    edges, features, parts = loaded.values()
    count = features.shape[0]
    nodes = np.concatenate([*(pairs.ravel() for pairs in edges), *(p[:, 0] for p in parts), [0]])
    if len(edges) != 4 or len(parts) != 3 or not 0 <= nodes.min() <= nodes.max() < count:
        raise ValueError(f"expected four matrices and three sets of labels, on {count:,} nodes")
    types, labels = np.zeros(count, np.int64), np.full(count, UNLABELLED)
    types[edges[0][1]], types[edges[2][1]] = 1, 2
    for part in parts:
        labels[part[:, 0]] = part[:, 1]
    in_order = types[np.sort(np.unique(types, return_index=True)[1])]
    ranks = np.zeros(3, np.int64)
    ranks[in_order] = np.arange(len(in_order))
    arrays = sparse_arrays(features) | star_arrays(names, edges)
    arrays |= {f"{n}_idx": p[:, 0] for n, p in zip(("train", "val", "test"), parts, strict=True)}
    arrays.update(y=labels, node_type=ranks[types], node_type_names=np.array(names)[in_order])
    return Arrays(arrays).graph(ReadRequest())


def _entries(matrix: Any) -> np.ndarray:
    """[2, E]: the rows and columns of its values, in order."""
    pairs = np.stack(matrix.nonzero(), dtype=np.int64)
    return pairs[:, np.lexsort(pairs[::-1])]
