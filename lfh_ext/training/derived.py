"""Features that a type took from its neighbours, and that would so betray hidden links."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, vstack

from .._blocks import as_features
from ..encoding.scaling import type_rows
from ..graph import Graph

_LEAST_SHARE = 0.9
"""Of a type's nodes, for which a rule must hold."""
_NODES_LOOKED_AT, _TOLERANCE = 2000, 0.01


class Derived(NamedTuple):
    kind: int
    source: int
    rule: str
    """"mean" or "sum"; or "union", where only which columns are filled agrees."""
    shift: int
    """How far the type's columns lie beyond the source's, where each has its own."""


def derived_types(graph: Graph) -> tuple[Derived, ...]:
    rows, adjacency = _rows(graph), _adjacency(graph)
    found: dict[int, Derived] = {}
    # Where two types could each come from the other, the one with the fuller rows does.
    for kind in sorted(range(len(rows)), key=lambda t: -rows[t].nnz / graph.counts[t]):
        sample = slice(None, None, -(-graph.counts[kind] // _NODES_LOOKED_AT))
        sources = [t for t, part in enumerate(rows) if part.nnz and t != kind and t not in found]
        if not rows[kind].nnz or kind in (one.source for one in found.values()):
            continue
        options = (
            Derived(kind, source, rule, _shift(rows[kind], rows[source]))
            for rule in ("mean", "sum", "union")
            for source in sources
        )
        for option in options:
            links = _links(graph, adjacency, option)[sample]
            if _follows(rows[kind][sample], _made(option, links, rows[option.source]), option.rule):
                found[kind] = option
                break
    return tuple(found.values())


def rebuilt(graph: Graph, derived: Sequence[Derived]) -> Graph:
    """With those features made afresh from the graph's own edges."""
    if not derived:
        return graph
    rows, adjacency = _rows(graph), _adjacency(graph)
    for one in derived:
        rows[one.kind] = _made(one, _links(graph, adjacency, one), rows[one.source])
    return replace(graph, features=as_features(vstack(rows, "csr")))


def _made(derived: Derived, links: csr_array, rows: csr_array) -> csr_array:
    if derived.rule == "mean":
        links = diags_array(1 / links.sum(axis=1).clip(min=1)) @ links
    made = csr_array((links @ abs(rows)).sign() if derived.rule == "union" else links @ rows)
    columns = (made.indices + derived.shift) % made.shape[1]
    return csr_array((made.data, columns, made.indptr), made.shape)


def _follows(own: csr_array, made: csr_array, rule: str) -> bool:
    sizes = np.diff(own.indptr)
    telling = sizes > 0
    if rule == "union":
        telling &= sizes < len(np.unique(own.indices))  # A full row matches anything.
        own = abs(own).sign()
    errors, lengths = (part.power(2).sum(axis=1) for part in (own - made, own))
    holds = errors <= _TOLERANCE**2 * lengths
    return bool(telling.any() and holds[telling].mean() >= _LEAST_SHARE)


def _shift(own: csr_array, source: csr_array) -> int:
    (first, last), (begin, end) = ((m.indices.min(), m.indices.max()) for m in (own, source))
    return int(first) - int(begin) if first > end or last < begin else 0


def _rows(graph: Graph) -> list[csr_array]:
    return [type_rows(graph, kind) for kind in range(len(graph.counts))]


def _adjacency(graph: Graph) -> csr_array:
    ends = torch.cat([graph.edge_index, graph.edge_index.flip(0)], dim=1).numpy()
    return csr_array((np.ones(ends.shape[1]), tuple(ends)), (graph.num_nodes,) * 2).sign()


def _links(graph: Graph, adjacency: csr_array, derived: Derived) -> csr_array:
    own, theirs = (slice(*graph.starts[kind : kind + 2]) for kind in derived[:2])
    return adjacency[own, theirs]
