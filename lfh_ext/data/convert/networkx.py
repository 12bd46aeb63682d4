"""networkx graphs and their files. A hypergraph is bipartite, with `bipartite=1` on hyperedges."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import networkx
import numpy as np

from ...graph import Graph
from ...graph.limits import MOST_TYPES
from .._input import read_bytes
from ..dataset import Dataset
from ..hypergraph import NamedHypergraph
from ..options import ReadRequest
from ..records import Record, flat, from_records, node_attributes, to_records, weighted
from ..tables.building import attribute_table, read_attributes
from ..tables.edges import read_weights, usual_weights
from ..tables.roles import for_nodes
from . import by_node_type, by_relation

_SOURCE = "the networkx graph"
_BOOKKEEPING = ("node_type", "bipartite", "id")


def read_graph(network: Any, options: ReadRequest) -> Dataset:
    """A node's `node_type` or `type` is its type, an edge's `relation` or `type` its relation, and
    the nodes' other attributes are read as a table's columns."""
    nodes = dict(network.nodes(data=True))
    chosen = {name for _, name in options.columns()}
    usual = (name for name in ("node_type", "type", "bipartite") if name not in chosen)
    key = next((name for name in usual if all(name in data for data in nodes.values())), None)
    by_type: dict[str, list[tuple[Any, dict[str, Any]]]] = {}
    places = {}
    for node, data in nodes.items():
        records = by_type.setdefault(node_type := str(data[key]) if key else "node", [])
        places[node] = node_type, len(records)
        records.append((_id(node, data), _own(data, key)))
    if not 0 < len(by_type) <= MOST_TYPES:
        raise ValueError(f"{_SOURCE} has {len(by_type)} types of node; expected 1 to {MOST_TYPES}")
    tables = {name: attribute_table(_SOURCE, own, options) for name, own in by_type.items()}
    edges: dict[tuple[str, str, str], list[tuple[int, int, int]]] = {}
    given = list(network.edges(data=True))
    for place, (source, target, data) in enumerate(given):
        (first, i), (second, j) = places[source], places[target]
        relation = str(data.get("relation", data.get("type", "to")))
        edges.setdefault((first, relation, second), []).append((i, j, place))
    columns = {relation: np.array(listed).T for relation, listed in edges.items()}
    table = attribute_table(_SOURCE, enumerate(data for *_, data in given), options)
    parts, about = read_attributes(tables, for_nodes(options, tables, [table]), _SOURCE)
    name = table.require(options.weight) if options.weight else usual_weights(table)
    if unused := sorted(table.columns.keys() - {"relation", "type", "id", name}):
        options.note(f"attributes of edges that are not used: {', '.join(unused[:12])}")
    if name:
        weights = read_weights(replace(table, request=replace(options, labelled=True)), name)
        none = 1 if name == "weight" else np.nan  # As networkx itself takes it.
        parts["edge_weight"] = {
            relation: np.nan_to_num(weights[rows], nan=none)
            for relation, (*_, rows) in columns.items()
            if not np.isnan(weights[rows]).all()
        }
    indices = {relation: index[:2] for relation, index in columns.items()}
    return Dataset(Graph.from_types(edges=indices, **parts), **about)


def read_hypergraph(network: Any) -> NamedHypergraph:
    """In a graph that is not marked as bipartite, each edge is a group of two."""
    nodes = dict(network.nodes(data=True))
    records = {node: weighted(_id(node, data), _own(data)) for node, data in nodes.items()}
    if not all("bipartite" in data for data in nodes.values()):
        pairs = list(network.edges(data=True))
        edges = [weighted(number, data) for number, (*_, data) in enumerate(pairs)]
        members = [Record((records[n].key, i)) for i, pair in enumerate(pairs) for n in pair[:2]]
        return from_records(list(records.values()), edges, members)
    incidences = []
    for *ends, data in network.edges(data=True):
        node, edge = sorted(ends, key=lambda end: bool(nodes[end]["bipartite"]))
        if nodes[node]["bipartite"] or not nodes[edge]["bipartite"]:
            raise ValueError(f"{_SOURCE} joins {node!r} and {edge!r}, which are on the same side")
        rest = {name: value for name, value in data.items() if name != "direction"}
        key = records[node].key, records[edge].key
        incidences.append(weighted(key, rest, data.get("direction", 0)))
    sides = ([r for n, r in records.items() if bool(nodes[n]["bipartite"]) == s] for s in (0, 1))
    return from_records(next(sides), next(sides), incidences, metadata=dict(network.graph))


def to_networkx(source: Graph | Dataset | NamedHypergraph) -> Any:
    """Convert to networkx.

    Args:
        source: a graph or a hypergraph.

    Returns:
        A `MultiDiGraph` for a graph, and a bipartite `MultiGraph` for a hypergraph. Nodes are
        their ids; or (type, id), with an attribute `id`, where two types share an id.
    """
    if isinstance(source, NamedHypergraph):
        nodes, hyperedges, incidences = to_records(source)
        network = networkx.MultiGraph()
        network.graph.update(source.metadata)
        listed = [("node", r.key, flat(r) | {"bipartite": 0}) for r in nodes]
        listed += [("hyperedge", r.key, flat(r) | {"bipartite": 1}) for r in hyperedges]
        name_of = _add_nodes(network, listed)
        for record in incidences:
            ends = name_of["node", record.key[0]], name_of["hyperedge", record.key[1]]
            data = flat(record) | ({"direction": record.direction} if record.direction else {})
            network.add_edges_from([(*ends, data)])
        return network
    graph = source.graph if isinstance(source, Dataset) else source
    network, listed = networkx.MultiDiGraph(), []
    for node_type, rows, features, ids in by_node_type(graph):
        records = zip(ids.tolist(), node_attributes(graph, rows, features), strict=True)
        listed += [(node_type, given, data) for given, data in records]
    names, index = list(_add_nodes(network, listed).values()), graph.edge_index
    weights = np.full(index.shape[1], np.nan) if graph.edge_weight is None else graph.edge_weight
    for (_, relation, _), places in by_relation(graph):
        own = weights[places.numpy()].tolist()
        for a, b, weight in zip(*index[:, places].tolist(), own, strict=True):
            extras = {} if np.isnan(weight) else {"weight": weight}
            network.add_edge(names[a], names[b], relation=relation, **extras)
    return network


def _add_nodes(network: Any, nodes: list[tuple[str, Any, dict[str, Any]]]) -> dict[Any, Any]:
    """Gives each (type, id)'s name in the network."""
    is_shared, names = len({given for _, given, _ in nodes}) < len(nodes), {}
    for node_type, given, data in nodes:
        names[node_type, given] = name = (node_type, given) if is_shared else given
        data = data | {"node_type": node_type} | ({"id": given} if is_shared else {})
        network.add_nodes_from([(name, data)])
    return names


def _id(node: Any, data: dict[str, Any]) -> Any:
    return data["id"] if "id" in data and node == (data.get("node_type"), data["id"]) else node


def _own(data: dict[str, Any], type_key: str | None = None) -> dict[str, Any]:
    return {name: value for name, value in data.items() if name not in (*_BOOKKEEPING, type_key)}


def _parse_gml(stream: io.BytesIO) -> Any:
    """networkx writes a node's name as its label, and others leave labels out or repeat them."""
    network = networkx.parse_gml(stream.read().decode("utf-8-sig"), label=None)
    names = networkx.get_node_attributes(network, "label")
    if len(set(names.values())) < len(network):
        return network
    for node in network:
        del network.nodes[node]["label"]
    return networkx.relabel_nodes(network, names)


def _read_file(title: str, read: Callable[[io.BytesIO], Any], path: Path, _: ReadRequest) -> Any:
    content = read_bytes(path)
    if b"<hyperedge" in content:
        way = "which networkx does not read; save it as HIF"
        raise ValueError(f"it has GraphML's hyperedges, {way}")
    try:
        network = read(io.BytesIO(content))
    except Exception as error:  # networkx raises whatever a damaged file leads it to.
        raise ValueError(f"it is not valid {title}: {error}") from None
    for _, attributes in network.nodes(data=True):
        for name in ("viz", "graphics"):  # How it was drawn.
            attributes.pop(name, None)
    return network


read_graphml_graph = partial(_read_file, "GraphML", networkx.read_graphml)
read_gexf_graph = partial(_read_file, "GEXF", networkx.read_gexf)
read_gml_graph = partial(_read_file, "GML", _parse_gml)
