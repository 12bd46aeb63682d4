"""PyTorch Geometric's `HeteroData`, `Data` and `HyperGraphData`."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...graph import UNLABELLED, Graph, NodeSplit
from ...graph.blocks import as_features, count_of
from ...incidence import Incidence
from .._input import listed
from ..dataset import Dataset
from ..hypergraph import NamedHypergraph
from ..label_types import labels_of_array
from ..options import WEIGHT_NAMES, ReadRequest
from . import by_node_type, by_relation

_MASKS = ("train_mask", "val_mask", "test_mask")
_READ = ("x", "y", "ids", "num_nodes", "class_names", "edge_index", "edge_type", "adj_t", "adj")
_OF_HYPEREDGES = ("edge_weight", "node_weight", "direction", "times")


def read_graph(data: Any, options: ReadRequest) -> Dataset:
    source = f"a {type(data).__name__}"
    if _is_hypergraph(data):
        options.refuse_column_options(source)
        return Dataset(read_hypergraph(data, options).to_graph())
    options.refuse_column_options(source, "weight", *["time"] * options.labelled)
    if hasattr(data, "node_items"):
        nodes, edges = dict(data.node_items()), dict(data.edge_items())
    else:
        nodes, edges = {"node": data}, {("node", "to", "node"): data}
    found = {key: pair for key, store in edges.items() if (pair := _edges(store, options))}
    indices = {key: index for key, (index, *_) in found.items()}
    parts = {}
    for name, store in nodes.items():
        ends = [index[i] for key, index in indices.items() for i in (0, 1) if key[2 * i] == name]
        parts[name] = _features(store) if "x" in store else _count(store, ends)
    if empty := [name for name, part in parts.items() if not count_of(name, part)]:
        options.note(f"types without nodes are left out: {listed(empty)}")
        nodes, parts = ({k: v for k, v in d.items() if k not in empty} for d in (nodes, parts))
        indices = {key: index for key, index in indices.items() if not {*key[::2]} & {*empty}}
    unused = {name for store in (*nodes.values(), *edges.values()) for name in store.keys()}  # noqa: SIM118
    for name in {options.time, options.weight} - {None, *unused}:
        raise ValueError(f"{source} has no attribute {name!r}, but {listed(sorted(unused))}")
    if unused := unused - {*_READ, *_MASKS, options.time, *(name for *_, name in found.values())}:
        options.note(f"attributes that are not used: {listed(sorted(unused))}")
    of_nodes: dict[str, Any] = {"labels": {}, "values": {}, "split": {}, "times": {}}
    for name, store in nodes.items():
        for part, given in _labels_and_split(store, options).items():
            of_nodes[part][name] = given
        if options.time and options.time in store:
            of_nodes["times"][name] = store[options.time].flatten()
    graph = Graph.from_types(
        parts,
        indices,
        ids={name: store["ids"] for name, store in nodes.items() if "ids" in store},
        class_names=getattr(data, "class_names", None),
        edge_weight={key: found[key][1] for key in indices if found[key][1] is not None},
        **of_nodes,
    )
    if "edge_type" in data and not hasattr(data, "node_items"):
        graph = replace(graph, edge_type=data["edge_type"].cpu(), edge_type_names=None)
    return Dataset(graph)


def _edges(store: Any, options: ReadRequest) -> tuple[Tensor, Tensor | None, str | None] | None:
    """The index, the weights and their attribute. `ToSparseTensor` moves them to `adj_t`, with
    targets as rows."""
    if "edge_index" in store:
        count = store["edge_index"].shape[1]
        for name in filter(None, (options.weight, "edge_weight", *WEIGHT_NAMES, "edge_attr")):
            fits = name in store and np.shape(store[name]) in ((count,), (count, 1))
            if fits or (name in store and name in (options.weight, "edge_weight")):
                return store["edge_index"], torch.as_tensor(store[name]).flatten(), name
        return store["edge_index"], None, None
    if (held := next((name for name in ("adj_t", "adj") if name in store), None)) is None:
        return None
    matrix = store[held]
    if not isinstance(matrix, Tensor):  # torch_sparse's own.
        matrix = matrix.to_torch_sparse_coo_tensor()
    entries = matrix.detach().cpu().to_sparse_coo().coalesce()
    index, values = entries.indices()[:2], entries.values()
    is_weighted = values.dim() == 1 and bool((values != 1).any())
    return index.flip(0) if held == "adj_t" else index, values if is_weighted else None, None


def read_hypergraph(data: Any, options: ReadRequest | None = None) -> NamedHypergraph:
    if not _is_hypergraph(data):
        raise TypeError(f"the data is a {type(data).__name__} without hyperedges")
    index = data["hyperedge_index" if "hyperedge_index" in data else "edge_index"].cpu()
    counts = _count(data, [index[0]]), len(data["edge_ids"]) if "edge_ids" in data else None
    inc = Incidence(index, *counts)
    return NamedHypergraph(
        inc,
        getattr(data, "ids", np.arange(inc.num_nodes)),
        getattr(data, "edge_ids", np.arange(inc.num_edges)),
        weight=getattr(data, "incidence_weight", None),
        features=_features(data) if "x" in data else None,
        class_names=getattr(data, "class_names", None),
        **_labels_and_split(data, options or ReadRequest(labelled=False)),
        **{name: data[name] for name in _OF_HYPEREDGES if name in data},
    )


def to_pyg(source: Graph | Dataset | NamedHypergraph) -> Any:
    """Convert to PyTorch Geometric.

    Args:
        source: a graph or a hypergraph.

    Returns:
        `HyperGraphData` for a hypergraph, `Data` for one type and relation, else `HeteroData`.
        Ids are kept as `ids`, and those of hyperedges as `edge_ids`.
    """
    from torch_geometric.data import Data, HeteroData
    from torch_geometric.data.hypergraph_data import HyperGraphData

    if isinstance(source, NamedHypergraph):
        data = HyperGraphData(edge_index=source.incidence.hyperedge_index)
        features = None if source.features is None else source.features.to_dense()
        _fill(data, source, slice(0, len(source.node_ids)), features, source.node_ids)
        data.edge_ids, data.incidence_weight = source.edge_ids, source.weight
        data.update({name: getattr(source, name) for name in (*_OF_HYPEREDGES, "class_names")})
        return data
    graph = source.graph if isinstance(source, Dataset) else source
    relations = dict(by_relation(graph))
    is_plain = len(graph.counts) == 1 and len(relations) <= 1
    data = Data() if is_plain else HeteroData()
    for name, nodes, features, ids in by_node_type(graph):
        _fill(data if is_plain else data[name], graph, nodes, features, ids)
    starts = dict(zip(graph.node_counts, graph.starts, strict=False))
    for key, places in relations.items():
        store, corner = data if is_plain else data[key], [[starts[key[0]]], [starts[key[2]]]]
        store.edge_index = graph.edge_index.cpu()[:, places] - torch.tensor(corner)
        if graph.edge_weight is not None and not graph.edge_weight[places].isnan().all():
            store.edge_weight = graph.edge_weight[places]
    data.class_names = graph.class_names or None
    return data


def _fill(
    store: Any, source: Graph | NamedHypergraph, nodes: slice, features: Tensor | None, ids: Any
) -> None:
    store.num_nodes, store.ids = len(ids), ids
    store.x = None if features is None else features.float()
    if source.labels is not None and (source.labels[nodes] != UNLABELLED).any():
        store.y = source.labels[nodes].long()
    elif source.values is not None and not source.values[nodes].isnan().all():
        store.y = source.values[nodes]
    if "y" in store:
        for name, part in zip(_MASKS, source.split or (), strict=False):
            store[name] = torch.isin(torch.arange(nodes.start, nodes.stop), part)


def _is_hypergraph(data: Any) -> bool:
    if not hasattr(data, "node_stores"):
        raise TypeError(f"the data is a {type(data).__name__}; expected one graph, as dataset[0]")
    is_subclass = any(base.__name__ == "HyperGraphData" for base in type(data).__mro__)
    return is_subclass or "hyperedge_index" in data


def _count(store: Any, ends: list[Tensor]) -> int:
    """Not `store.num_nodes`, which is wrong for a hypergraph with as many nodes as hyperedges."""
    if "num_nodes" in store:
        return int(store["num_nodes"])
    sizes = [len(store[name]) for name in ("x", "y", "ids", *_MASKS) if name in store]
    return sizes[0] if sizes else 1 + max((int(end.max()) for end in ends if len(end)), default=-1)


def _features(store: Any) -> Tensor:
    features = as_features(store["x"])
    return features[:, None] if features.dim() == 1 else features


def _labels_and_split(store: Any, options: ReadRequest) -> dict[str, Any]:
    """Of several stored splits, the first."""
    found: dict[str, Any] = {}
    if "train_mask" in store:
        masks = [store[name].cpu() if name in store else torch.zeros(1) for name in _MASKS]
        found["split"] = NodeSplit(*(m.reshape(len(m), -1)[:, 0].nonzero()[:, 0] for m in masks))
    if "y" in store:
        y = torch.as_tensor(store["y"]).detach().cpu()
        y = y.double() if y.is_floating_point() else y
        found |= labels_of_array(y, found.get("split"), options)
    return found
