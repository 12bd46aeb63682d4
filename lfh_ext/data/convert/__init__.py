"""Conversion to and from other libraries' graphs. None of those libraries is a requirement."""

from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from ...graph import Graph

_MODULES = {"torch_geometric": "pyg", "networkx": "networkx", "dhg": "dhg", "xgi": "xgi"}


def converter_for(source: object) -> Any:
    """The module here that reads this object, if any. It has `read_hypergraph`, and `read_graph`
    where the library has pairwise graphs."""
    packages = (base.__module__.partition(".")[0] for base in type(source).__mro__)
    name = next(filter(None, map(_MODULES.get, packages)), None)
    return name and import_module(f".{name}", __name__)


def by_node_type(graph: Graph) -> Iterator[tuple[str, slice, Tensor | None, Any]]:
    """Each type's name, nodes, dense features without the columns that only others use, and ids."""
    entries = graph.features.cpu().to_sparse_coo().coalesce()
    rows, columns = entries.indices()
    for name, (first, end) in zip(graph.node_counts, pairwise(graph.starts), strict=True):
        is_own, features = (rows >= first) & (rows < end), None
        if is_own.any():
            kept = torch.ones(entries.shape[1], dtype=torch.bool)
            kept[columns[~is_own]] = False
            kept[columns[is_own]] = True
            place = rows[is_own] - first, (kept.cumsum(0) - 1)[columns[is_own]]
            features = torch.zeros(end - first, int(kept.sum()), dtype=entries.dtype)
            features[place] = entries.values()[is_own]
        yield name, slice(first, end), features, graph.ids_of(torch.arange(first, end))


def by_relation(graph: Graph) -> Iterator[tuple[tuple[str, str, str], Tensor]]:
    """Each (source type, relation, target type), and the places of its edges."""
    types, names = list(graph.node_counts), graph.edge_type_names
    ends = graph.node_type[graph.edge_index.long()].cpu()
    edge_types = 0 * ends[0] if graph.edge_type is None else graph.edge_type.cpu().long()
    codes, seen = (edge_types * len(types) + ends[0]) * len(types) + ends[1], set()
    for code in codes.unique():
        places = (codes == code).nonzero()[:, 0]
        number, (source, target) = int(edge_types[places[0]]), ends[:, places[0]].tolist()
        name = names[number] if names else "to" if graph.edge_type is None else f"type{number}"
        key = types[source], name, types[target]
        key = (key[0], f"{name}{number}", key[2]) if key in seen else key
        seen.add(key)
        yield key, places
