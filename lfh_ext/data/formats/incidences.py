"""Reads bare lists of incidences: Matrix Market, hMETIS and GMT."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import scipy.io
import scipy.sparse
import torch

from ...graph import Graph
from ...graph.limits import check_limit
from ...incidence import Incidence
from .. import _cells
from .._input import MOST_UNLISTED_NODES, read_text
from ..hypergraph import NamedHypergraph, memberships
from ..options import ReadRequest


def read_groups(path: Path, request: ReadRequest) -> NamedHypergraph:
    return _hypergraph(_matrix(path, request), request)


def read_graph(path: Path, request: ReadRequest) -> Graph | NamedHypergraph:
    """A square matrix is an adjacency matrix."""
    matrix = _matrix(path, request)
    if (count := matrix.shape[0]) != matrix.shape[1]:
        return _hypergraph(matrix, request)
    request.details.append("an adjacency matrix")
    edges, ids = {("node", "edge", "node"): np.stack(matrix.coords)}, 1 + np.arange(count)
    graph = Graph.from_types({"node": count}, edges, ids={"node": ids})
    return replace(graph, edge_weight=_weights(matrix))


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


def read_hmetis_groups(path: Path, request: ReadRequest) -> NamedHypergraph:
    """A line of counts, a line for each hyperedge, and then any weights of nodes."""
    numbers, lines = _cells.lines_of(read_text(path, request.encoding))
    kept = ~_cells.matches(lines, "^%")
    numbers, (rows, cells) = numbers[kept], _cells.split_cells(lines.filter(kept), " ")
    values = _cells.numbers_in(cells, numbers[rows])
    edges, nodes, code, *_ = values[rows == 0].tolist() + [0] * 3
    if not 2 <= (rows == 0).sum() <= 3 or code not in (0, 1, 10, 11) or min(edges, nodes) < 1:
        raise ValueError("expected a first line with the counts of hyperedges and of nodes")
    check_limit(nodes, "nodes", MOST_UNLISTED_NODES)
    if len(numbers) != (expected := 1 + edges + nodes * (code >= 10)):
        raise ValueError(f"it has {len(numbers):,} lines, and its first announces {expected:,}")
    is_member = (rows >= 1) & (rows <= edges)
    is_weight = is_member & np.r_[False, np.diff(rows) > 0] & (code % 10 == 1)
    is_member &= ~is_weight
    outside = is_member & ((values < 1) | (values > nodes))
    problem = f": there is no node {{}}; they run from 1 to {nodes:,}"
    _cells.refuse_lines(outside, numbers[rows], problem, values)
    incidence = memberships(values[is_member] - 1, rows[is_member] - 1, nodes, edges)
    found = NamedHypergraph(incidence, 1 + np.arange(nodes), 1 + np.arange(edges))
    weights = {"edge_weight": values[is_weight], "node_weight": values[rows > edges]}
    return replace(found, **{k: torch.from_numpy(w).double() for k, w in weights.items() if len(w)})  # type: ignore[arg-type]


def read_gmt_groups(path: Path, request: ReadRequest) -> NamedHypergraph:
    """Gene sets: on each line a name, a description and the members, with tabs between them."""
    numbers, lines = _cells.lines_of(read_text(path, request.encoding), trim=False)
    if not len(lines):
        raise ValueError("it is empty")
    cells = pc.split_pattern(lines, "\t")
    short = _cells.numpy_of(cells.value_lengths()) < 2
    _cells.refuse_lines(short, numbers, " has no tab after the name of its set")
    groups, members = _cells.flattened(pc.list_slice(cells, 2))
    # Enrichr writes a weight after each gene.
    names, nodes = _cells.sorted_codes(pc.replace_substring_regex(members, r",\d*\.\d+$", ""))
    sets = _cells.numpy_of(pc.utf8_trim_whitespace(pc.list_element(cells, 0)))
    request.note("the descriptions of the sets are not used")
    incidence = memberships(nodes, groups, len(names), len(lines))
    return NamedHypergraph(incidence, _cells.numpy_of(names), sets)
