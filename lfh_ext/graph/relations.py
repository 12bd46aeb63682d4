"""A graph's edges, relation by relation, in the forms that layers gather over."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from ..incidence import Incidence
from .core import Graph
from .limits import MOST_RELATIONS, check_limit
from .weights import WeightScale, are_unequal, merge_repeats


class Relation(NamedTuple):
    """The edges of one type from one type of node to another."""

    source: int
    target: int
    edge_type: int
    implied: bool
    """Whether the graph holds these edges the other way round."""

    def reversed(self) -> "Relation":
        return Relation(self.target, self.source, self.edge_type, not self.implied)


class Schema(NamedTuple):
    """What layers are built for: any graph of these types and relations."""

    num_types: int
    relations: tuple[Relation, ...]
    mirrors: tuple[tuple[int, int], ...] = ()
    """(r, s) where relation s holds the reverse of each edge of r."""
    scales: tuple[WeightScale | None, ...] = ()
    """For each relation, if some have weights."""

    def scale(self, relation: int) -> WeightScale | None:
        return self.scales[relation] if self.scales else None

    def into(self, node_type: int) -> list[int]:
        return [
            number for number, relation in enumerate(self.relations) if relation.target == node_type
        ]


@dataclass(frozen=True, eq=False)
class Relations:
    """Nodes are numbered type by type.

    Attributes:
        incidences: for each relation, a hyperedge for each target, which holds its sources. Both
            are numbered within their types.
        whole_degrees: of a subgraph's nodes, in the graph that it was cut from.
        weights: for each relation None, or each incidence's weight as given; NaN for none. Weights
            that are all equal are none. A weighted edge that is repeated is one, with their sum.
    """

    schema: Schema
    counts: tuple[int, ...]
    incidences: tuple[Incidence, ...]
    whole_degrees: Tensor | None = None
    weights: tuple[Tensor | None, ...] = ()
    _shares: dict[tuple[int, bool], Tensor] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", self.weights or (None,) * len(self.incidences))

    @classmethod
    def of(cls, graph: Graph, schema: Schema | None = None) -> "Relations":
        """Without a `schema`, the graph's relations, and the reverse of each that has a one-way
        edge. With one, its relations, whichever way round the graph gives their edges."""
        counts, pairs = graph.counts, dict(_edges_by_relation(graph))
        if is_new := schema is None:
            schema = _schema_of(pairs, counts)
        else:
            _conform(pairs, schema, counts)
        _lend_weights(pairs, schema, graph)
        given, weights, none = {}, {}, graph.edge_index.new_empty((3, 0), dtype=torch.long)
        for number, relation in enumerate(schema.relations):
            if relation.implied:
                continue
            edges = pairs.get(relation, none)
            index, weight = edges[:2], _weights_of(edges, graph)
            if are_unequal(weight) if is_new else schema.scale(number):
                index, weights[relation] = merge_repeats(index, weight, max(counts))
            given[relation] = Incidence(index, counts[relation.source], counts[relation.target])
        held = [k.reversed() if k.implied else k for k in schema.relations]
        if is_new and weights:
            scales = {relation: WeightScale.fit(weight) for relation, weight in weights.items()}
            schema = schema._replace(scales=tuple(map(scales.get, held)))
        incidences = (given[k.reversed()].T if k.implied else given[k] for k in schema.relations)
        used = (weights[k] if schema.scale(number) else None for number, k in enumerate(held))
        return cls(schema, tuple(counts), tuple(incidences), weights=tuple(used))

    @property
    def starts(self) -> list[int]:
        return [0, *accumulate(self.counts)]

    @property
    def num_nodes(self) -> int:
        return sum(self.counts)

    def to(self, device: torch.device | str) -> "Relations":
        moved = tuple(inc.to(device) for inc in self.incidences)
        weights = tuple(None if weight is None else weight.to(device) for weight in self.weights)
        degrees = self.degrees.to(device)
        return replace(self, incidences=moved, whole_degrees=degrees, weights=weights)

    def shares(self, relation: int, centred: bool = False) -> Tensor | None:
        """What each incidence counts for at its target; None for a relation without weights.

        Args:
            relation: its number.
            centred: give the weight's standard score over the target's degree. Otherwise a
                target's shares are positive, and add up to 1.
        """
        scale, weights = self.schema.scale(relation), self.weights[relation]
        if scale is None or weights is None:
            return None
        if (relation, centred) not in self._shares:
            inc = self.incidences[relation]
            parts = scale.scores(weights) if centred else scale.strengths(weights)
            totals = inc.edge_degrees(None if centred else parts)
            self._shares[relation, centred] = parts / totals[inc.hyperedge_index[1]]
        return self._shares[relation, centred]

    def split(self, nodes: Tensor) -> list[Tensor]:
        """Sorted node numbers, as each type's own numbers."""
        bounds = torch.searchsorted(nodes, nodes.new_tensor(self.starts[1:-1])).tolist()
        return [part - s for part, s in zip(nodes.tensor_split(bounds), self.starts, strict=False)]

    @cached_property
    @torch.inference_mode(False)
    def degrees(self) -> Tensor:
        """[N]: the edges into each node."""
        if self.whole_degrees is not None:
            return self.whole_degrees
        device = self.incidences[0].device if self.incidences else None
        degrees = torch.zeros(self.num_nodes, device=device)
        by_type = degrees.split(self.counts)
        for relation, inc in zip(self.schema.relations, self.incidences, strict=True):
            by_type[relation.target].add_(inc.edge_degrees())
        return degrees

    @cached_property
    @torch.inference_mode(False)
    def edge_index(self) -> Tensor:
        """[2, E]: sources and targets of all relations."""
        return self._joined([self.starts[relation.source] for relation in self.schema.relations])

    @cached_property
    @torch.inference_mode(False)
    def with_loops(self) -> Incidence:
        """[N, N]: node i is in hyperedge j if j is i or sends to i."""
        loops = torch.arange(self.num_nodes, device=self.degrees.device).expand(2, -1)
        return Incidence(torch.cat([self.edge_index.flip(0), loops], 1), *[self.num_nodes] * 2)

    @cached_property
    @torch.inference_mode(False)
    def by_sender(self) -> Incidence:
        """A hyperedge for each relation and source in turn, which holds its targets."""
        firsts = [0, *accumulate(inc.num_nodes for inc in self.incidences)]
        return Incidence(self._joined(firsts).flip(0), self.num_nodes, firsts[-1])

    def _joined(self, first_sources: Sequence[int]) -> Tensor:
        parts = [self.degrees.new_empty((2, 0), dtype=torch.long)]
        for relation, inc, first in zip(
            self.schema.relations, self.incidences, first_sources, strict=False
        ):
            parts.append(inc.hyperedge_index)
            parts[-1][0] += first
            parts[-1][1] += self.starts[relation.target]
        return torch.cat(parts, dim=1)


def _edges_by_relation(graph: Graph) -> Iterator[tuple[Relation, Tensor]]:
    """Each relation's [2, E]. Where there are weights, a third row holds each edge's place."""
    index, types, names = graph.edge_index.long(), len(graph.counts), [0]
    codes = graph.node_type[index[0]] * types + graph.node_type[index[1]]
    if graph.edge_type is not None:
        distinct = graph.edge_type.unique_consecutive().unique()
        codes += torch.searchsorted(distinct, graph.edge_type.contiguous()) * types**2
        names = distinct.tolist()
    known = codes.unique_consecutive().unique().tolist()
    check_limit(len(known), "relations", MOST_RELATIONS, "the graph")
    for code in known:
        name, ends = divmod(code, types**2)
        source, target = divmod(ends, types)
        firsts = index.new_tensor([[graph.starts[source]], [graph.starts[target]]])
        edges = index[:, is_own := codes == code] - firsts
        if graph.edge_weight is not None:
            edges = torch.cat([edges, is_own.nonzero().T])
        yield Relation(source, target, names[name], False), edges


def _weights_of(edges: Tensor, graph: Graph) -> Tensor:
    if graph.edge_weight is None:
        return torch.full((1,), torch.nan, device=edges.device).expand(edges.shape[1])
    return graph.edge_weight[edges[2]]


def _lend_weights(pairs: dict[Relation, Tensor], schema: Schema, graph: Graph) -> None:
    """A relation that is only another's reverse, and has no weights, takes that one's."""
    for numbers in schema.mirrors if graph.edge_weight is not None else ():
        one, other = (schema.relations[number] for number in numbers)
        if one in pairs and pairs[one].shape == pairs[other].shape:
            given, bare = (_weights_of(pairs[relation], graph) for relation in (one, other))
            if are_unequal(given) and bare.isnan().all():
                pairs[other] = _flipped(pairs[one])


def _schema_of(pairs: dict[Relation, Tensor], counts: list[int]) -> Schema:
    mirrors = {}
    for relation, index in pairs.items():
        # Its own type first, so that one which is its own reverse stays so.
        for other in sorted(pairs, key=lambda other: other.edge_type != relation.edge_type):
            is_opposite = other[:2] == (relation.target, relation.source)
            if is_opposite and not _absent(_flipped(index), pairs[other], max(counts)).numel():
                mirrors[relation] = other
                break
    relations = sorted(
        [*pairs, *(relation.reversed() for relation in pairs if relation not in mirrors)]
    )
    numbered = (
        (relations.index(relation), relations.index(other)) for relation, other in mirrors.items()
    )
    return Schema(len(counts), tuple(relations), tuple(numbered))


def _conform(pairs: dict[Relation, Tensor], schema: Schema, counts: list[int]) -> None:
    """Adds the reverse edges that the schema's relations count on."""
    moves = [(schema.relations[one], schema.relations[other]) for one, other in schema.mirrors]
    for relation in pairs.keys() - {*schema.relations}:
        opposite = relation.reversed()._replace(implied=False)
        if opposite in schema.relations:
            moves.insert(0, (relation, opposite))
        else:
            warnings.warn(
                f"training saw no edges of {relation}, so they are not read", stacklevel=4
            )
    for relation, other in moves:
        if relation in pairs:
            held = pairs.get(other, pairs[relation][:, :0])
            absent = _absent(_flipped(pairs[relation]), held, max(counts))
            pairs[other] = torch.cat([held, absent], dim=1)


def _flipped(edges: Tensor) -> Tensor:
    return edges[[1, 0, 2][: len(edges)]]


def _absent(edges: Tensor, among: Tensor, span: int) -> Tensor:
    return edges[:, ~torch.isin(edges[0] * span + edges[1], among[0] * span + among[1])]
