"""Turns further rows into new nodes beside a model's graph, without a pass over that."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ..._indices import looked_up
from ...encoding.batches import NodeBatch
from ...encoding.frozen import FrozenGraph
from ...encoding.new_nodes import NewNodes
from ...graph import Graph
from ...graph.extended import ExtendedGraph
from ...graph.links import Links, reverse_of
from ...graph.relations import Relation, Schema
from ...graph.weights import merge_repeats
from .. import _cells
from ..options import ReadRequest
from .assembly import Assembly, EdgeKey
from .encoding import TableEncoding
from .new_rows import NewTables

_LEAST_SHARE_OF_RARE_VALUES = 0.02
"""Of a relation's links, those to a node that has no other. Below it, a model has not learned what
such a node means, and an unknown one is left out."""


@dataclass
class _Additions(Assembly):
    """Holds the new nodes and edges alone, under the numbers that they would have in the graph."""

    frozen: FrozenGraph = field(kw_only=True)
    given: dict[EdgeKey, list[Links]] = field(default_factory=dict)
    """Edges as they came, from `rows` to `nodes`."""

    def find(self, node_type: str, ids: pa.Array) -> np.ndarray:
        graph, numbers = self.frozen.graph, np.full(len(ids), -1)
        if node_type in graph.node_counts:
            lookup = self.frozen.once(("ids", node_type), partial(_lookup, graph, node_type))
            numbers = lookup.places(self._spelt(node_type, ids))
        if len(self.ids[node_type]) and (is_new := numbers < 0).any():
            found = super().find(node_type, ids.filter(is_new))
            numbers[is_new] = np.where(found < 0, -1, found + graph.node_counts.get(node_type, 0))
        return numbers

    def append(self, node_type: str, ids: pa.Array) -> np.ndarray:
        return super().append(node_type, ids) + self.frozen.graph.node_counts.get(node_type, 0)

    def count(self, node_type: str) -> int:
        return len(self.ids[node_type]) + self.frozen.graph.node_counts.get(node_type, 0)

    def unlink(self, relation: EdgeKey, sources: np.ndarray) -> None:
        """The graph's edges are not here."""

    def link(
        self,
        relation: EdgeKey,
        sources: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> None:
        self.edges.setdefault(relation, np.empty((2, 0), int))
        parts = sources, targets, np.full(len(sources), np.nan) if weights is None else weights
        self.given.setdefault(relation, []).append(Links(*map(torch.tensor, parts)))


def rows_as_nodes(
    encoding: TableEncoding, frozen: FrozenGraph, source: Any, request: ReadRequest
) -> tuple[NewNodes, Graph, Tensor]:
    """Read further rows as training's were read.

    A row whose id is in the graph is that node if nothing of it has changed, and otherwise a new
    one that stands in for it.

    Returns:
        The new nodes; the graph that `TableEncoding.extend` gives, which is built when it is first
        read; and each row's node in that.
    """
    tables, old = NewTables.read(encoding, source, request), frozen.graph
    rows = _Rows(tables, frozen, replacing=True) if tables.may_be_of(old) else None
    if rows is None or any(map(len, rows.numbers)):
        rows = _Rows(tables, frozen, replacing=False)
    ids = [_cells.numpy_of(rows.parts.ids[name]) for name in old.node_counts]
    graph = ExtendedGraph.of(old, ids, partial(_whole, tables, old, rows.replacing))
    nodes = torch.from_numpy(rows.added.asked) + graph.starts[rows.main]
    tables.announce(rows.added, old, graph, nodes)
    return NewNodes.of(frozen, rows.batches(), rows.numbers), graph, nodes


class _Rows:
    """What some tables say of each type's nodes.

    Attributes:
        numbers: for each type, those that are new or changed, sorted.
    """

    def __init__(self, tables: NewTables, frozen: FrozenGraph, replacing: bool) -> None:
        self._encoding, self._frozen, self.replacing = tables.encoding, frozen, replacing
        self._names, self._counts = list(frozen.graph.node_counts), frozen.graph.counts
        self.main = self._names.index(self._encoding.main_type)
        self._columns = {(t.type, *link) for t in self._encoding.tables for link in t.links}
        self._with_tables = {self._names.index(table.type) for table in self._encoding.tables}
        self.parts = _Additions(
            {name: pa.array([], _cells.TEXT) for name in self._names},
            edges=dict.fromkeys(self._encoding.relations, np.empty((2, 0), int)),
            frozen=frozen,
        )
        self.added = tables.add_to(self.parts, frozen.graph, replacing)
        self.numbers = [self._sent(node_type) for node_type in range(len(self._names))]
        links: list[list[Links]] = [[] for _ in frozen.encoder.schema.relations]
        for relation, read in self._links():
            links[relation].append(read)
        self._batches = [self._batch(node_type, links) for node_type in range(len(self._names))]

    def batches(self) -> list[NodeBatch]:
        """A link to a changed row of another table leads to it; one to a changed row that is
        answered for, to the node as it was."""
        for number, (source, target, *_) in enumerate(self._frozen.encoder.schema.relations):
            links, sent = self._batches[target].links[number], self.numbers[source]
            if len(links.rows) and len(sent):
                places, is_sent = looked_up(sent, links.nodes)
                if source == self.main:
                    is_sent &= links.nodes >= self._counts[source]
                nodes = (self._counts[source] + places).where(is_sent, links.nodes)
                self._batches[target].links[number] = links._replace(nodes=nodes)
        return self._batches

    def _sent(self, node_type: int) -> Tensor:
        """The nodes that have a row; or in a type without a table, those that are new."""
        if (name := self._names[node_type]) in self.added.described:
            return torch.from_numpy(np.sort(self.added.described[name][0]))
        return torch.arange(self._counts[node_type], self.parts.count(name))

    def _links(self) -> Iterator[tuple[int, Links]]:
        """Each edge as its ends read it, in each relation that holds it; first as it was given."""
        schema, found = self._frozen.encoder.schema, []
        for key, parts in self.parts.given.items():
            if (number := self._relation(key)) is None:
                continue
            sources, targets, weights = Links.joined(parts)
            if schema.scale(number):
                span = self.parts.count(key[2])
                (sources, targets), weights = merge_repeats(
                    torch.stack([sources, targets]), weights, span
                )
            else:
                weights = torch.full_like(weights, torch.nan)
            ends = Links(targets, sources, weights), Links(sources, targets, weights)
            read = [self._read(key, edges, by_source) for by_source, edges in enumerate(ends)]
            for other, is_mirror, is_reversed in _holders(schema, number):
                found.append((is_mirror, other, read[is_reversed]))
        return (one[1:] for one in sorted(found, key=lambda one: one[0]))

    def _relation(self, key: EdgeKey) -> int | None:
        """None for a link column that held no link in training."""
        source, target = map(self._names.index, key[::2])
        relations = self._frozen.encoder.schema.relations
        relation = Relation(source, target, self._encoding.relations.index(key), False)
        return relations.index(relation) if relation in relations else None

    def _read(self, key: EdgeKey, edges: Links, by_source: int) -> Links:
        """The edges that their `rows` read, with those as places in `numbers`.

        A row that is answered for reads all its edges to other types. Otherwise a link column
        belongs to its source alone. And only a row of its own table that names a new one reads it.
        """
        reader, other = map(self._names.index, key[::2] if by_source else key[::-2])
        if not (len(edges.rows) and len(self.numbers[reader])):
            return Links.none()
        places, is_read = looked_up(self.numbers[reader], edges.rows)
        is_old = edges.nodes < self._counts[other]
        is_loop = (edges.rows == edges.nodes) & (reader == other)
        if reader != self.main or other == self.main:
            if key in self._columns and not by_source:
                is_read &= is_loop
            if other == self.main and not (by_source and reader == other):
                is_read &= (is_old | is_loop) & (reader in self._with_tables)
        if other not in self._with_tables and not self._counts_unknown(key, other):
            is_read &= is_old
        return edges._replace(rows=places).where(is_read)

    def _counts_unknown(self, key: EdgeKey, node_type: int) -> bool:
        """A new node that no table describes leads only back to its row, as do training's nodes of
        one link. It has no message to pass."""

        def are_common() -> bool:
            incidence = self._frozen.relations.incidences[self._relation(key) or 0]
            is_source = self._names[node_type] == key[0]
            degrees = (incidence if is_source else incidence.T).node_degrees()
            return int((degrees == 1).sum()) >= _LEAST_SHARE_OF_RARE_VALUES * incidence.nnz

        passes_messages = self._frozen.encoder.reads_all
        return not passes_messages and self._frozen.once(("rare", key, node_type), are_common)

    def _batch(self, node_type: int, sent: list[list[Links]]) -> NodeBatch:
        """It leaves those nodes out of `numbers` that are as they were."""
        frozen, numbers = self._frozen, self.numbers[node_type]
        if not len(numbers):
            return NodeBatch.none(frozen, node_type)
        originals = numbers.where(numbers < self._counts[node_type], -1)
        known, into = originals[originals >= 0], frozen.encoder.schema.into(node_type)
        before = NodeBatch.of(frozen, node_type, known) if len(known) else None
        if before is not None:
            for relation in {*into}.difference(self._replaced(node_type)):
                sent[relation].append(before.links[relation])
        links = {relation: Links.joined(sent[relation], distinct=True) for relation in into}
        batch = NodeBatch(self._features(node_type), originals, links)
        if before is None:
            return batch
        differences = batch.features[: before.size] != before.features
        is_changed = torch.ones(len(numbers), dtype=torch.bool)
        is_changed[: before.size] = torch.from_numpy(np.diff(differences.indptr) > 0)
        for r in into:
            is_changed[_differing_rows(links[r], before.links[r])] = True
        self.numbers[node_type] = numbers[is_changed]
        return batch.take(is_changed.nonzero()[:, 0])

    def _replaced(self, node_type: int) -> set[int | None]:
        """The relations into a type that its own link columns give in full."""
        own = (self._relation(key) for key in self._columns if key[0] == self._names[node_type])
        return {reverse_of(self._frozen.encoder.schema, r) for r in own if r is not None}

    def _features(self, node_type: int) -> csr_array:
        """In the graph's columns."""
        name = self._names[node_type]
        shape = len(self.numbers[node_type]), self._frozen.encoder.num_features
        if name not in self.added.described:
            return csr_array(shape)
        given, own = self.added.described[name]
        left = min(
            (span.start for span in self._encoding.feature_columns(name).values()), default=0
        )
        rows = csr_array((own.data.astype(float), own.indices + left, own.indptr), shape)
        return rows[given.argsort()]


def _holders(schema: Schema, relation: int) -> Iterator[tuple[int, bool, bool]]:
    """The relations that hold a given one's edges; whether as its mirror, and whether reversed."""
    for given, is_mirror in ((relation, False), (dict(schema.mirrors).get(relation), True)):
        if given is not None:
            yield given, is_mirror, is_mirror
            if (twin := reverse_of(schema, given)) is not None and schema.relations[twin].implied:
                yield twin, is_mirror, not is_mirror


def _differing_rows(first: Links, second: Links) -> Tensor:
    """The rows that have a link in one alone, or one of two weights."""
    rows = []
    for one, other in ((first, second), (second, first)):
        values = [torch.stack([torch.ones(len(w)), w.nan_to_num(0)], 1) for *_, w in (one, other)]
        is_same = torch.isclose(values[0], other.sums_at(one, values[1]), rtol=1e-9, atol=0)
        rows.append(one.rows[~is_same.all(1)])
    return torch.cat(rows)


def _lookup(graph: Graph, node_type: str) -> _cells.Lookup:
    start = graph.starts[list(graph.node_counts).index(node_type)]
    ids = graph.ids_of(start + torch.arange(graph.node_counts[node_type]))
    return _cells.Lookup(pa.array(ids, _cells.TEXT))


def _whole(tables: NewTables, old: Graph, replacing: bool) -> Graph:
    return tables.put_into(old, replacing)[0].graph
