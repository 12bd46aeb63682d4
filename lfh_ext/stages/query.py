"""The nodes that a stage is asked about, and what it may read of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from ..encoding import Encoder, Inputs
from ..encoding.inputs import Features
from ..encoding.scaling import Matrix, type_rows
from ..graph import Graph
from ..graph.links import Links
from ..sampling import sample_members

_ROWS_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class Query:
    """Some nodes of one predicted type, in the training graph or in one that has changed since.

    Attributes:
        rows: the nodes' numbers within their type, sorted.
        known: for each type, where its nodes of the training graph now stand within it, or -1.
        cache: for `remembered`; all queries of one graph may share it.
    """

    graph: Graph
    encoder: Encoder
    inputs: Inputs
    node_type: int
    rows: Tensor
    known: list[Tensor]
    cache: dict[Any, Any] = field(default_factory=dict)

    @property
    def nodes(self) -> Tensor:
        """Their numbers in the graph."""
        return self.rows + self.graph.starts[self.node_type]

    @property
    def paths(self) -> Tensor:
        """[n, P], their meta-path features."""
        return self.inputs.paths[self.node_type][self.rows].float()

    @property
    def features(self) -> Features:
        """Their own scaled features."""
        return self.inputs.features[self.node_type].index_select(0, self.rows)

    @property
    def raw_features(self) -> Matrix:
        """Their own features, in the graph's columns."""
        if "raw features" not in self.cache:
            self.cache["raw features"] = type_rows(self.graph, self.node_type)
        return self.cache["raw features"][self.rows.numpy()]

    @property
    def originals(self) -> Tensor:
        """[n], each one's number within its type in the training graph, or -1."""
        return self._originals(self.node_type)[self.rows]

    def links(self, relation: int, centred: bool = False) -> Links:
        """Their links in a relation into their type. The other ends have their numbers in the
        training graph, or -1. Weights are `WeightScale.strengths`, or if `centred` its `scores`,
        and 1 in a relation without any."""
        rows, nodes, given = Links.of(self.inputs.relations, relation, self.rows)
        weights, schema = torch.ones(len(rows)), self.encoder.schema
        if scale := schema.scale(relation):
            weights = scale.scores(given) if centred else scale.strengths(given)
        return Links(rows, self._originals(schema.kinds[relation].source)[nodes], weights)

    def _originals(self, node_type: int) -> Tensor:
        now, numbers = self.known[node_type], torch.full((self.graph.counts[node_type],), -1)
        return numbers.index_copy_(0, now[now >= 0], (now >= 0).nonzero()[:, 0])

    def take(self, places: Tensor | slice) -> "Query":
        return replace(self, rows=self.rows[places])

    def are_among(self, rows: Tensor) -> Tensor:
        """[n]: whether each node is one of these rows of the training graph."""
        return torch.isin(self.rows, self.known[self.node_type][rows])

    def in_place(self, node_type: int, values: Tensor) -> Tensor:
        """A type's `values` in the training graph, for this graph. A new node has zeros."""
        now, shape = self.known[node_type], (self.graph.counts[node_type], values.shape[1])
        return values.new_zeros(shape).index_copy_(0, now[now >= 0], values[now >= 0])

    def neighbours(self, values: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Of a query of one node: their numbers in the graph, and their rows of `values`, which
        has an entry for each relation into the type."""
        relations, nodes, rows = self.inputs.relations, [self.rows[:0]], [values[0][:0]]
        for number, theirs in zip(relations.schema.into(self.node_type), values, strict=False):
            found = sample_members(relations.incidences[number], self.rows).nodes
            nodes.append(found + relations.starts[relations.schema.kinds[number].source])
            rows.append(theirs[found])
        return torch.cat(nodes), torch.cat(rows)

    def projected(self, projection: Tensor) -> Tensor:
        """[n, r]: the meta-path features under [P + 1, r], whose last row is an offset."""
        paths, offset = self.inputs.paths[self.node_type], projection[-1]
        chunks = self.rows.split(_ROWS_AT_ONCE)
        return torch.cat([offset.addmm(paths[rows].float(), projection[:-1]) for rows in chunks])

    def remembered(
        self, key: Any, compute: Callable[["Query"], tuple[Tensor, ...]]
    ) -> tuple[Tensor, ...]:
        """`compute(self)`, which gives a row for each node; or those rows of an earlier result."""
        rows, results = self.cache.get(key, (self.rows[:0], ()))
        if len(rows) and bool(torch.isin(self.rows, rows).all()):
            places = torch.searchsorted(rows, self.rows)
            return results if torch.equal(rows, self.rows) else tuple(r[places] for r in results)
        results = compute(self)
        if len(self.rows) > len(rows):
            self.cache[key] = self.rows, results
        return results
