"""The nodes that a stage is asked about, and what it may read of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..encoding import Encoder, Inputs
from ..encoding.frozen import FrozenGraph
from ..encoding.inputs import Features, times, times_row_by_row
from ..encoding.new_nodes import NewNodes
from ..encoding.scaling import Matrix
from ..graph import Graph
from ..graph.links import Links

Value = TypeVar("Value")

_ROWS_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class Query:
    """Some nodes of one predicted type: of a graph, or new ones that read it. That graph is the
    training graph, or one that has changed since.

    A stage's `fit` may read all of it. So that one row is quick to answer, its `__call__` reads
    neither `graph`, `inputs` nor `known`, other than within `kept`.

    Attributes:
        starts: of each type, in the numbering in which nodes are named to the user.
        rows: the nodes' sorted numbers within their type; with `new`, their places among those.
        cache: for `remembered`; all queries of one type and source may share it.
    """

    frozen: FrozenGraph
    starts: Sequence[int]
    node_type: int
    rows: Tensor
    new: NewNodes | None = None
    cache: dict[Any, Any] = field(default_factory=dict)

    @property
    def encoder(self) -> Encoder:
        return self.frozen.encoder

    @property
    def graph(self) -> Graph:
        return self.frozen.graph

    @property
    def inputs(self) -> Inputs:
        """Of the whole graph."""
        return self.frozen.inputs

    @property
    def known(self) -> list[Tensor]:
        """For each type, where its nodes of the training graph now stand within it, or -1."""
        return self.frozen.known

    @property
    def nodes(self) -> Tensor:
        """Their numbers for the user."""
        rows = self.rows if self.new is None else self.new.numbers[self.node_type][self.rows]
        return rows + self.starts[self.node_type]

    @property
    def paths(self) -> Tensor:
        """[n, P], their meta-path features."""
        return (self.new or self.frozen).inputs.paths[self.node_type][self.rows].float()

    @property
    def features(self) -> Features:
        """Their own scaled features."""
        if self.new is None:
            return self.frozen.features(self.node_type).index_select(0, self.rows)
        features = self.new.inputs.features[self.node_type]
        return features if self._is_all else features.index_select(0, self.rows)

    @property
    def raw_features(self) -> Matrix:
        """Their own features, in the graph's columns."""
        if self.new is None:
            return self.frozen.raw_features(self.node_type)[self.rows.numpy()]
        features = self.new.batches[self.node_type].features
        return features if self._is_all else features[self.rows.numpy()]

    @property
    def originals(self) -> Tensor:
        """[n], each one's number within its type in the training graph, or -1."""
        return self.frozen.originals(self.node_type)[self.stand_ins]

    @property
    def stand_ins(self) -> Tensor:
        """[n], the node of `graph` that each one is or stands in for, within its type; or -1."""
        if self.new is None:
            return self.rows
        return self.new.batches[self.node_type].originals[self.rows]

    def take(self, places: Tensor | slice) -> "Query":
        return replace(self, rows=self.rows[places])

    def are_among(self, rows: Tensor) -> Tensor:
        """[n]: whether each node is one of these sorted rows of the training graph."""
        originals = self.originals
        return torch.searchsorted(rows, originals, right=True) > torch.searchsorted(rows, originals)

    def links(self, relation: int, centred: bool = False) -> Links:
        """Their links in a relation into their type. The other ends have their numbers in the
        training graph, or -1. Weights are `WeightScale.strengths`, or if `centred` its `scores`,
        and 1 in a relation without any."""
        (rows, nodes, given), schema = self._links(relation), self.encoder.schema
        weights = torch.ones(len(rows))
        if scale := schema.scale(relation):
            weights = scale.scores(given) if centred else scale.strengths(given)
        return Links(rows, self.frozen.originals(schema.relations[relation].source)[nodes], weights)

    def graph_links(self, relation: int) -> Links:
        """Their links to nodes of `graph`, which have its numbers. Each has the weight 1."""
        links = self._links(relation)
        links = links.where(links.nodes >= 0)
        return links._replace(weights=torch.ones(len(links.rows)))

    def in_place(self, node_type: int, values: Tensor) -> Tensor:
        """A type's `values` in the training graph, for `graph`. A node that is new has zeros."""
        if self.frozen.moved is None and len(values) == self.graph.counts[node_type]:
            return values
        now, shape = self.known[node_type], (self.graph.counts[node_type], values.shape[1])
        return values.new_zeros(shape).index_copy_(0, now[now >= 0], values[now >= 0])

    def neighbours(self, values: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Of a query of one node: their numbers for the user, and their rows of `values`, which
        has an entry for each relation into the type."""
        schema, nodes, rows = self.encoder.schema, [self.rows[:0]], [values[0][:0]]
        for number, theirs in zip(schema.into(self.node_type), values, strict=False):
            found = self.graph_links(number).nodes
            nodes.append(found + self.starts[schema.relations[number].source])
            rows.append(theirs[found])
        return torch.cat(nodes), torch.cat(rows)

    def projected(self, projection: Tensor) -> Tensor:
        """[n, r]: the meta-path features under [P + 1, r], whose last row is an offset."""
        chunks = (replace(self, rows=rows).paths for rows in self.rows.split(_ROWS_AT_ONCE))
        return torch.cat(
            [self.times(paths, projection[:-1]).add_(projection[-1]) for paths in chunks]
        )

    def times(self, rows: Features, matrix: Tensor) -> Tensor:
        """`rows @ matrix`. For a new node it has the same bits whichever others are asked."""
        return (times if self.new is None else times_row_by_row)(rows, matrix)

    def kept(self, stage: object, name: str, compute: Callable[[], Value]) -> Value:
        """`compute()`, which depends on a stage and the graph alone. The stage keeps the latest."""
        graph, value = vars(stage).get(key := f"kept {name}", (None, None))
        if graph is not self.frozen:
            vars(stage)[key] = _, value = self.frozen, compute()
        return value

    def remembered(
        self, key: Any, compute: Callable[["Query"], tuple[Tensor, ...]]
    ) -> tuple[Tensor, ...]:
        """`compute(self)`, which gives a row for each node; or those rows of an earlier result."""
        rows, results = self.cache.get(key, (self.rows[:0], ()))
        if len(rows):
            places = torch.searchsorted(rows, self.rows).clamp_(max=len(rows) - 1)
            if torch.equal(rows[places], self.rows):
                return (
                    results if torch.equal(rows, self.rows) else tuple(r[places] for r in results)
                )
        results = compute(self)
        if len(self.rows) > len(rows):
            self.cache[key] = self.rows, results
        return results

    def _links(self, relation: int) -> Links:
        """From nodes of `graph`; -1 for a new node that stands in for none."""
        if self.new is None:
            return Links.of(self.frozen.relations, relation, self.rows)
        links, source = self.new.links(relation), self.encoder.schema.relations[relation].source
        links, count = links if self._is_all else links.take(self.rows), self.graph.counts[source]
        if not self.new.batches[source].size:
            return links
        originals = self.new.batches[source].originals[(links.nodes - count).clamp(min=0)]
        return links._replace(nodes=originals.where(links.nodes >= count, links.nodes))

    @cached_property
    def _is_all(self) -> bool:
        """Whether they are all the `new` nodes of their type, in turn."""
        count = self.new.counts[self.node_type] if self.new else -1
        return len(self.rows) == count and torch.equal(self.rows, torch.arange(count))
