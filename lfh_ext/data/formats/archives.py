"""Reads benchmarks as they are downloaded: the zips of HGB and of GTN, and LINQS' files."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from ...graph import UNLABELLED, Graph
from .. import _cells, named
from .._input import open_archive
from ..options import ReadRequest
from ..tables.columns.numeric import read_numbers
from ..tables.sources import read_table
from . import pickles
from .hgb import read_hgb
from .npz import Arrays, sparse_arrays, star_arrays


def read_graph(path: Path, request: ReadRequest) -> Graph:
    with open_archive(path) as archive:
        names = [name.rpartition("/") for name in archive.namelist()]
        homes = {file: zipfile.Path(archive, folder + slash) for folder, slash, file in names}
        if "edges.pkl" in homes:
            return _read_gtn(homes["edges.pkl"], named.gtn_type_names(path))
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


def read_linqs_graph(path: Path, request: ReadRequest) -> Graph:
    """The citation datasets, such as Cora: NAME.content and NAME.cites."""
    found = sorted(path.glob("*.content")) if path.is_dir() else [path.with_suffix(".content")]
    if len(found) != 1:
        raise ValueError(f"it holds {len(found)} datasets; give the .content file of one")
    bare = replace(request, header=False, format="csv", details=[])
    papers, cites = (read_table(found[0].with_suffix(end), bare) for end in (".content", ".cites"))
    if len(papers.columns) < 2 or len(cites.columns) != 2:
        raise ValueError("expected id, features and class in .content, and two ids in .cites")
    first, *words, last = papers.columns
    features = np.zeros((len(papers), len(words)), np.float32)
    for place, name in enumerate(words):
        features[:, place] = read_numbers(papers, name)[0]
    cited, citing = (_cells.places_in(cites.text(name), papers.text(first)) for name in "12")
    if unknown := (~(is_known := (cited >= 0) & (citing >= 0))).sum():
        request.note(f"{unknown:,} citations name no paper, and are left out")
    names, classes = _cells.sorted_codes(papers.text(last))
    return Graph.from_types(
        {"paper": features},
        {("paper", "cites", "paper"): np.stack([citing, cited])[:, is_known]},
        labels={"paper": classes},
        ids={"paper": _cells.numpy_of(papers.text(first))},
        class_names=names.to_pylist(),
    )
