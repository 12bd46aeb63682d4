"""A hypergraph as records of nodes, hyperedges and incidences, as HIF, XGI and networkx hold it."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..graph import UNLABELLED, Graph
from ..incidence import Incidence
from .hypergraph import NamedHypergraph


class Record(NamedTuple):
    """`key` is an id, or (node, hyperedge) for an incidence."""

    key: Any
    weight: float | None = None
    attributes: dict[str, Any] | None = None
    direction: int = 0


def from_records(
    nodes: Sequence[Record], edges: Sequence[Record], incidences: Sequence[Record], **others: Any
) -> NamedHypergraph:
    """Ids are numbered as they first come. Records of one id are merged; incidences never are."""
    fields: dict[str, Any] = {}
    index = []
    for side, (name, listed) in enumerate((("node", nodes), ("edge", edges))):
        ends = [record.key[side] for record in incidences]
        ids = list(dict.fromkeys([*(record.key for record in listed), *ends]))
        numbers = dict(zip(ids, range(len(ids)), strict=True))
        index.append(np.fromiter(map(numbers.__getitem__, ends), np.int64))
        places = [numbers[record.key] for record in listed]
        weight, attributes = _columns(places, listed, len(ids))
        fields |= {f"{name}_ids": ids, f"{name}_weight": weight, f"{name}_attributes": attributes}
    weight, attributes = _columns(range(len(incidences)), incidences, len(incidences))
    directions = torch.tensor([record.direction for record in incidences], dtype=torch.int8)
    return NamedHypergraph(
        Incidence(np.stack(index), len(fields["node_ids"]), len(fields["edge_ids"])),
        weight=weight,
        incidence_attributes=attributes,
        direction=directions if directions.any() else None,
        **fields,
        **others,
    )


def _columns(places: Iterable[int], records: Sequence[Record], count: int) -> tuple[Any, Any]:
    """Where some have a weight, the others weigh 1."""
    weights: dict[int, float] = {}
    attributes: dict[int, dict[str, Any]] = {}
    for place, record in zip(places, records, strict=True):
        if record.weight is not None:
            weights[place] = record.weight
        if record.attributes:
            attributes.setdefault(place, {}).update(record.attributes)
    weight = np.ones(count)
    weight[list(weights)] = list(weights.values())
    return torch.from_numpy(weight) if weights else None, attributes


def weighted(key: Any, attributes: dict[str, Any], direction: int = 0) -> Record:
    """From a library that keeps the weight among the attributes."""
    weight = attributes.get("weight")
    if not isinstance(weight, int | float | np.number):
        return Record(key, None, attributes, direction)
    others = {name: value for name, value in attributes.items() if name != "weight"}
    return Record(key, float(weight), others, direction)


def flat(record: Record) -> dict[str, Any]:
    """The reverse of `weighted`."""
    return (record.attributes or {}) | ({} if record.weight is None else {"weight": record.weight})


def to_records(hypergraph: NamedHypergraph) -> tuple[list[Record], list[Record], list[Record]]:
    """Features, labels, split and times become the attributes x, label, split and time."""
    h = hypergraph
    nodes, edges = h.incidence.hyperedge_index.cpu().numpy()
    keys = list(zip(h.node_ids[nodes].tolist(), h.edge_ids[edges].tolist(), strict=True))
    of_nodes = node_attributes(h, slice(0, len(h.node_ids)), h.features)
    of_edges = [{} if t is None else {"time": t} for t in _listed(h.times, len(h.edge_ids))]
    # A time that came from an attribute is still there, as it was written.
    of_edges = [given | h.edge_attributes.get(edge, {}) for edge, given in enumerate(of_edges)]
    of_nodes = [given | h.node_attributes.get(node, {}) for node, given in enumerate(of_nodes)]
    of_incidences = map(h.incidence_attributes.get, range(len(keys)))
    directions = _listed(h.direction, len(keys), 0)
    return (
        list(map(Record, h.node_ids.tolist(), _listed(h.node_weight, len(of_nodes)), of_nodes)),
        list(map(Record, h.edge_ids.tolist(), _listed(h.edge_weight, len(of_edges)), of_edges)),
        list(map(Record, keys, _listed(h.weight, len(keys)), of_incidences, directions)),
    )


def node_attributes(
    source: Graph | NamedHypergraph, nodes: slice, features: Tensor | None
) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = [{} for _ in range(nodes.start, nodes.stop)]
    if features is not None and features.shape[1]:
        for record, row in zip(records, features.to_dense().tolist(), strict=True):
            record["x"] = row
    if source.labels is not None:
        names = source.class_names or range(2**62)
        for record, label in zip(records, source.labels[nodes].tolist(), strict=True):
            if isinstance(label, list) and 1 in label:
                record["label"] = [names[place] for place, has in enumerate(label) if has == 1]
            elif isinstance(label, int) and label != UNLABELLED:
                record["label"] = names[label]
    for record, value in zip(records, _listed(source.values, 0)[nodes], strict=False):
        record.update({} if np.isnan(value) else {"label": value})
    for name, part in source.split._asdict().items() if source.split else ():
        for node in part[(part >= nodes.start) & (part < nodes.stop)].tolist():
            records[node - nodes.start]["split"] = name
    return records


def _listed(values: Any, count: int, fill: Any = None) -> list[Any]:
    return [fill] * count if values is None else values.tolist()
