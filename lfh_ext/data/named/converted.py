"""Benchmarks that their authors publish as loose files, which become one .npz when downloaded."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ...graph import UNLABELLED
from ..formats import pickles
from ..formats.npz import sparse_arrays, star_arrays
from ..hypergraph import distinct_pairs

Arrays = dict[str, Any]


class Download(NamedTuple):
    """
    Attributes:
        folder: on GitHub, at a fixed commit.
        convert: from the files, in their order, to the arrays of an .npz.
        counts: the nodes, features, classes, and incidences or edges that it is known to have.
    """

    folder: str
    files: Sequence[str]
    convert: Callable[..., Arrays]
    counts: tuple[int, int, int, int]
    notice: str = ""


def counts_of(arrays: Arrays) -> tuple[int, ...]:
    index = arrays["hyperedge_index" if "hyperedge_index" in arrays else "edge_index"]
    classes = np.setdiff1d(arrays["y"], UNLABELLED)
    return *arrays["x_shape"].tolist(), len(classes), index.shape[1]


def _hypergraph(features: Any, labels: Any, nodes: np.ndarray, edges: np.ndarray) -> Arrays:
    edges = np.unique(edges, return_inverse=True)[1]
    index = distinct_pairs(edges, nodes, (edges.max() + 1, features.shape[0]))[::-1]
    y = np.unique(labels, return_inverse=True)[1]
    return _csr(features) | {"y": y, "hyperedge_index": index}


def _csr(features: Any) -> Arrays:
    return sparse_arrays(scipy.sparse.csr_array(features, dtype=np.float32))


def _hypergcn(features: Path, labels: Path, groups: Path, split: Path | None = None) -> Arrays:
    """Without a split, the nodes that are in no hyperedge are left out."""
    x, y, members = (pickles.load(path.read_bytes()) for path in (features, labels, groups))
    nodes = np.array([node for group in members.values() for node in group])
    edges = np.arange(len(members)).repeat([*map(len, members.values())])
    if split is None:
        kept, nodes = np.unique(nodes, return_inverse=True)
        return _hypergraph(scipy.sparse.csr_array(x)[kept], np.array(y)[kept], nodes, edges)
    parts = pickles.load(split.read_bytes())
    stored = {f"{name}_idx": np.array(parts[name]) for name in ("train", "test")}
    return _hypergraph(x, y, nodes, edges) | stored


def _legcn(content: Path, pairs: Path) -> Arrays:
    """A row of (id, features, class) for each node, and then for each hyperedge."""
    rows, (nodes, edges) = np.loadtxt(content), np.loadtxt(pairs, np.int64).T
    order = rows[:, 0].argsort()
    nodes = order[np.searchsorted(rows[order, 0], nodes)]
    rows = rows[: nodes.max() + 1]
    return _hypergraph(rows[:, 1:-1], rows[:, -1], nodes, edges)


def _house(members: Path) -> Arrays:
    """It has no features. As in AllSet, each is the class, one-hot, under noise of deviation 1."""
    import pandas as pd

    seats = pd.read_csv(members, encoding="latin-1")
    _, firsts, nodes = np.unique(seats["new_id"], return_index=True, return_inverse=True)
    labels = np.unique(seats["party"].to_numpy()[firsts], return_inverse=True)[1]
    features = np.random.default_rng(0).normal(np.eye(100)[labels])
    committees = seats.groupby(["session", "committee"]).ngroup().to_numpy()
    return _hypergraph(features, labels, nodes, committees)


def _heco(labels: Path, authors: Path, references: Path, *split: Path) -> Arrays:
    y, pairs = np.load(labels), [np.loadtxt(path, np.int64).T for path in (authors, references)]
    counts = [len(y), *(int(part[1].max()) + 1 for part in pairs)]
    pairs[0][1] += counts[0]
    pairs[1][1] += counts[0] + counts[1]
    parts = zip(("train", "val", "test"), split, strict=True)
    types = np.arange(3).repeat(counts)
    arrays = star_arrays(["paper", "author", "reference"], [w for p in pairs for w in (p, p[::-1])])
    arrays |= {"y": np.r_[y, np.full(sum(counts[1:]), UNLABELLED)], "node_type": types}
    return arrays | _csr((sum(counts), 0)) | {f"{name}_idx": np.load(file) for name, file in parts}


_HYPERGCN, _LEGCN = "malllabiisc/HyperGCN/blob/de04938/data", "ycq091044/LEGCN/blob/d03f474/data"
_PICKLES = ("features.pickle", "labels.pickle", "hypergraph.pickle", "splits/1.pickle")
SOURCES = {
    "cora_coauthorship": Download(
        f"{_HYPERGCN}/coauthorship/cora", _PICKLES, _hypergcn, (2708, 1433, 7, 4585)
    ),
    "cora_cocitation": Download(
        f"{_HYPERGCN}/cocitation/cora", _PICKLES, _hypergcn, (2708, 1433, 7, 4786)
    ),
    "pubmed_cocitation": Download(
        f"{_HYPERGCN}/cocitation/pubmed", _PICKLES[:3], _hypergcn, (3840, 500, 3, 34_629)
    ),
    "ntu2012": Download(
        f"{_LEGCN}/NTU2012", ("NTU2012.content", "NTU2012.edges"), _legcn, (2012, 100, 67, 10_060)
    ),
    "news20": Download(
        f"{_LEGCN}/20newsW100",
        ("20newsW100.content", "20newsW100.edges"),
        _legcn,
        (16_242, 100, 4, 65_451),
    ),
    "house": Download(
        "PhilChodrow/HypergraphModularity/blob/7696316/data/congress-committees",
        ("house_committees.csv",),
        _house,
        (1290, 100, 2, 11_843),
        "the features of house are its labels under noise, as the field's benchmark has them",
    ),
    "aminer": Download(
        "liun-online/HeCo/blob/b90100c/data/aminer",
        ("labels.npy", "pa.txt", "pr.txt", "train_60.npy", "val_60.npy", "test_60.npy"),
        _heco,
        (55_783, 0, 4, 153_676),
    ),
}
