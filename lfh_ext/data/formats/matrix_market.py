"""Reads Matrix Market, through scipy: an incidence matrix, or a square one as a graph."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
import torch

from ...graph import Graph
from ...graph.limits import check_limit
from ...incidence import Incidence
from .._input import MOST_UNLISTED_NODES, read_text
from ..dataset import Dataset
from ..hypergraph import NamedHypergraph
from ..options import ReadRequest


def read_groups(path: Path, request: ReadRequest) -> NamedHypergraph:
    return _hypergraph(_matrix(path, request), request)


def read_graph(path: Path, request: ReadRequest) -> Dataset | NamedHypergraph:
    matrix = _matrix(path, request)
    if (count := matrix.shape[0]) != matrix.shape[1]:
        return _hypergraph(matrix, request)
    request.details.append("an adjacency matrix")
    edges, ids = {("node", "edge", "node"): np.stack(matrix.coords)}, 1 + np.arange(count)
    graph = Graph.from_types({"node": count}, edges, ids={"node": ids})
    return Dataset(replace(graph, edge_weight=_weights(matrix)))


def _hypergraph(matrix: scipy.sparse.coo_array, request: ReadRequest) -> NamedHypergraph:
    request.details.append("a row for each node and a column for each group")
    incidence = Incidence(np.stack(matrix.coords, dtype=np.int64), *matrix.shape)
    node_ids, edge_ids = (1 + np.arange(count) for count in matrix.shape)
    return NamedHypergraph(incidence, node_ids, edge_ids, weight=_weights(matrix))


def _weights(matrix: scipy.sparse.coo_array) -> torch.Tensor | None:
    return None if (matrix.data == 1).all() else torch.from_numpy(matrix.data.real.astype(float))


def _matrix(path: Path, request: ReadRequest) -> scipy.sparse.coo_array:
    # The Network Repository writes its banners with one %.
    content = re.sub(rb"^%M", b"%%M", read_text(path, request.encoding).strip(), count=1) + b"\n"
    try:
        rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
        if entries > len(content):
            raise ValueError(f"it announces {entries:,} entries, and holds fewer")
        check_limit(max(rows, columns), "rows or columns", MOST_UNLISTED_NODES)
        matrix = scipy.sparse.csc_array(scipy.io.mmread(io.BytesIO(content)))
    except (ValueError, OverflowError, IndexError) as error:
        raise ValueError(f"it is not valid Matrix Market: {error}") from None
    matrix.eliminate_zeros()
    return matrix.tocoo()
