"""A graph under construction, with nodes known by their type and id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csr_array, vstack

from ...graph import Graph, blocks
from .. import _cells
from ..hypergraph import distinct_pairs

EdgeKey = tuple[str, str, str]
"""Source type, name and target type."""


@dataclass
class Assembly:
    """New nodes follow the old ones of their type, sorted by id, and edges are sorted. So nothing
    depends on the order in which rows come.

    Attributes:
        weights: for the relations that have some, each edge's weight or NaN.
        whole: the types whose ids are whole numbers, so that 101.0 is 101.
        blanks: for each type with features, those of a node that no row describes.
        adds_weights: whether an edge that is given again adds its weight, or replaces the old one.
    """

    ids: dict[str, pa.Array] = field(default_factory=dict)
    features: dict[str, csr_array] = field(default_factory=dict)
    edges: dict[EdgeKey, np.ndarray] = field(default_factory=dict)
    whole: set[str] = field(default_factory=set)
    blanks: dict[str, csr_array] = field(default_factory=dict)
    weights: dict[EdgeKey, np.ndarray] = field(default_factory=dict)
    adds_weights: bool = True

    @classmethod
    def of(
        cls, graph: Graph, widths: Mapping[str, int], relations: Sequence[EdgeKey]
    ) -> "Assembly":
        """Takes apart a graph that `graph()` made."""
        is_as_wide = graph.features.shape[1] == sum(widths.values())
        if graph.ids is None or graph.edge_type is None or not is_as_wide:
            raise ValueError("the graph is not the one that this table encoding was made for")
        matrix, parts, left = blocks.as_matrix(graph.features), cls(adds_weights=False), 0
        for name, (first, end) in zip(graph.node_counts, pairwise(graph.starts), strict=True):
            parts.ids[name] = pa.array(graph.ids[first:end], _cells.TEXT)
            if name in widths:
                parts.features[name] = csr_array(matrix[first:end, left : left + widths[name]])
                left += widths[name]
        starts = dict(zip(graph.node_counts, graph.starts, strict=False))
        index, edge_types = graph.edge_index.cpu().numpy(), graph.edge_type.cpu().numpy()
        for number, key in enumerate(relations):
            corner, is_own = [[starts[key[0]]], [starts[key[2]]]], edge_types == number
            parts.edges[key] = index[:, is_own] - corner
            if graph.edge_weight is not None:
                parts.weights[key] = graph.edge_weight.cpu().numpy()[is_own]
        return parts

    def find(self, node_type: str, ids: pa.Array) -> np.ndarray:
        """Each id's number within its type, or -1."""
        known, ids = self.ids[node_type], self._spelt(node_type, ids)
        if len(known) <= len(ids):
            return _cells.places_in(ids, known).astype(np.int64)
        # Hashing the few and scanning the many is several times faster.
        distinct, codes = _cells.sorted_codes(ids)
        places, numbers = _cells.places_in(known, distinct), np.full(len(distinct), -1)
        numbers[places[places >= 0]] = np.flatnonzero(places >= 0)
        return numbers[codes]

    def count(self, node_type: str) -> int:
        return len(self.ids[node_type])

    def add(self, node_type: str, ids: pa.Array, are_distinct: bool = False) -> np.ndarray:
        """Each id's number within its type. Unknown ones become nodes."""
        if node_type not in self.ids and _cells.are_whole(ids):
            self.whole.add(node_type)
        ids = self._spelt(node_type, ids)
        if node_type not in self.ids:
            self.ids[node_type], numbers = _cells.sorted_codes(ids, are_distinct)
            return numbers
        numbers = self.find(node_type, ids)
        fresh, codes = _cells.sorted_codes(ids.filter(is_new := numbers < 0))
        numbers[is_new] = self.append(node_type, fresh)[codes]
        return numbers

    def _spelt(self, node_type: str, ids: pa.Array) -> pa.Array:
        return _cells.without_zero_fractions(ids) if node_type in self.whole else ids

    def append(self, node_type: str, ids: pa.Array) -> np.ndarray:
        known = self.ids.get(node_type, ids[:0])
        self.ids[node_type] = pa.concat_arrays([known, ids])
        return len(known) + np.arange(len(ids))

    def describe(self, node_type: str, numbers: np.ndarray, features: csr_array) -> None:
        """Gives these nodes, among them all the new ones, their features."""
        old = self.features.get(node_type)
        rows = np.arange(len(self.ids[node_type]))
        rows[numbers] = np.arange(len(numbers)) + (0 if old is None else old.shape[0])
        stacked = features if old is None else vstack([old, features], "csr")
        self.features[node_type] = stacked[rows]

    def unlink(self, relation: EdgeKey, sources: np.ndarray) -> None:
        if relation in self.edges:
            kept = ~np.isin(self.edges[relation][0], sources)
            self.edges[relation] = self.edges[relation][:, kept]
            if relation in self.weights:
                self.weights[relation] = self.weights[relation][kept]

    def link(
        self,
        relation: EdgeKey,
        sources: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> None:
        """A repeated edge is one, with the sum of its weights."""
        old, shape = self.edges.get(relation), [len(self.ids[end]) for end in relation[::2]]
        ends = (sources, targets) if old is None else np.hstack([old, [sources, targets]])
        self.edges[relation] = distinct_pairs(ends[0], ends[1], (shape[0], shape[1]))
        if weights is None and relation not in self.weights:
            return
        merged = np.full(self.edges[relation].shape[1], np.nan)
        if old is not None and relation in self.weights:
            merged[self.places(relation, *old)] = self.weights[relation]
        if weights is not None:
            places = self.places(relation, sources, targets)[is_given := ~np.isnan(weights)]
            merged[places] = np.nan_to_num(merged[places]) if self.adds_weights else 0
            np.add.at(merged, places, weights[is_given])
        self.weights[relation] = merged

    def places(self, relation: EdgeKey, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Of these edges among the relation's."""
        span, pairs = len(self.ids[relation[2]]), self.edges[relation]
        return np.searchsorted(pairs[0] * span + pairs[1], sources * span + targets)

    def mirror(self, relation: EdgeKey, other: EdgeKey) -> None:
        """Gives `other` the reverses that it lacks of a relation's edges, with their weights."""
        (sources, targets), weights = self.edges[relation], self.weights.get(relation)
        self.link(other, targets, sources)
        if weights is not None and other in self.weights:
            own = self.weights[other][places := self.places(other, targets, sources)]
            self.weights[other][places] = np.where(np.isnan(own), weights, own)

    def mirrors(self) -> list[tuple[EdgeKey, EdgeKey]]:
        """Each relation with the one that holds just its edges reversed, which may be itself."""
        return [
            (one, other)
            for (one, pairs), (other, others) in product(self.edges.items(), repeat=2)
            if one[::2] == other[::-2]
            and pairs.shape == others.shape
            and np.array_equal(pairs[::-1, np.lexsort(pairs)], others)
        ]

    @property
    def starts(self) -> dict[str, int]:
        return dict(zip(self.ids, accumulate(map(len, self.ids.values()), initial=0), strict=False))

    def graph(self, **others: Any) -> Graph:
        for name, known in self.features.items():
            if missing := len(self.ids[name]) - known.shape[0]:
                self.features[name] = vstack([known, self.blanks[name][[0] * missing]], "csr")
        starts, sizes = self.starts, [pairs.shape[1] for pairs in self.edges.values()]
        index = np.empty((2, sum(sizes)), np.int64)
        for (relation, pairs), end in zip(self.edges.items(), np.cumsum(sizes), strict=True):
            corner = [[starts[relation[0]]], [starts[relation[2]]]]
            np.add(pairs, corner, out=index[:, end - pairs.shape[1] : end])
        if self.weights:
            pairs_of = zip(self.edges, sizes, strict=True)
            weights = [self.weights.get(key, np.full(size, np.nan)) for key, size in pairs_of]
            others["edge_weight"] = torch.from_numpy(np.concatenate(weights))
        return Graph(
            {name: len(ids) for name, ids in self.ids.items()},
            blocks.diagonal([self.features.get(name, len(ids)) for name, ids in self.ids.items()]),
            torch.from_numpy(index),
            torch.from_numpy(np.arange(len(sizes)).repeat(sizes)),
            ids=_cells.numpy_of(pa.concat_arrays(list(self.ids.values()))),
            edge_type_names=tuple(name for _, name, _ in self.edges),
            **others,
        )
