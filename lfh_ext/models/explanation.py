"""The learned hypergraph as an output."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._io.tables import Columns
from ..graph import Graph
from ..incidence import Incidence
from ..nn import Hypergraph
from ..sampling import places


@dataclass(frozen=True, eq=False)
class LearnedHypergraph:
    """Hyperedges of the stages or of the last layer, by master and then by type.

    Nodes have the graph's numbers.

    Attributes:
        type_names: what each type of hyperedge reconstructs; for a layer, each candidate set's
            node types, joined by `+`.
        master, type: [M].
        incidence, coefficient: each hyperedge's master, at 1, and members (Eq. 7).
        attending, attention: the hyperedges that each node read, and their weights [nnz, heads].
        num_candidates: how many the members were chosen from, in all.
    """

    graph: Graph
    type_names: tuple[str, ...]
    master: Tensor
    type: Tensor
    incidence: Incidence
    coefficient: Tensor
    attending: Incidence
    attention: Tensor
    num_candidates: int

    def members(self) -> Columns:
        """A row for each member, under the user's ids. A master is not listed as its own."""
        nodes, edges = self.incidence.hyperedge_index
        order = _by_group(edges, self.coefficient)
        order = order[(nodes != self.master[edges])[order]]
        return {
            **self._hyperedge_columns(edges[order]),
            **self._node_columns("member", "member_type", nodes[order]),
            "coefficient": self.coefficient[order].numpy(),
        }

    def attention_table(self) -> Columns:
        """A row for each node and hyperedge that it read, with the mean weight of the heads."""
        (nodes, edges), weights = self.attending.hyperedge_index, self.attention.mean(1)
        order = _by_group(nodes, weights)
        return {
            **self._node_columns("id", "type", nodes[order]),
            **self._hyperedge_columns(edges[order]),
            "attention": weights[order].numpy(),
        }

    def explain(self, node: int) -> Columns:
        """A row for each member of each hyperedge that a node read, the weightiest of both first.

        A member's `weight` is its hyperedge's attention times its share of that hyperedge's mean
        (Eq. 8). Masters are listed among the members, so the weights sum to 1.
        """
        members, edges, (attention, coefficient, weight) = self.read_by(node)
        return {
            **self._hyperedge_columns(edges),
            "attention": attention.numpy(),
            **self._node_columns("member", "member_type", members),
            "coefficient": coefficient.numpy(),
            "weight": weight.numpy(),
        }

    def read_by(self, node: int) -> tuple[Tensor, Tensor, Tensor]:
        """The rows of `explain`: members, hyperedges, and [3, n] attention, coefficient, weight."""
        readers, read = self.attending.hyperedge_index
        attention = torch.zeros(len(self.master))
        attention[read[readers == node]] = self.attention[readers == node].mean(1)
        nodes, edges = self.incidence.hyperedge_index
        totals = torch.zeros_like(attention).index_add(0, edges, self.coefficient)
        weight = attention[edges] * self.coefficient / totals[edges]
        held = weight.nonzero()[:, 0]
        order = held[_by_group(edges[held], weight[held])]
        order = order[attention[edges[order]].argsort(descending=True, stable=True)]
        values = torch.stack([attention[edges], self.coefficient, weight])
        return nodes[order], edges[order], values[:, order]

    def membership_codes(self) -> Tensor:
        """A number for each (master, type, member), to compare two hypergraphs by."""
        nodes, edges = self.incidence.hyperedge_index
        hyperedges = self.master[edges] * len(self.type_names) + self.type[edges]
        return (hyperedges * self.graph.num_nodes + nodes)[nodes != self.master[edges]]

    def _hyperedge_columns(self, edges: Tensor) -> Columns:
        return {
            "hyperedge": edges.numpy(),
            "hyperedge_type": np.array(self.type_names, object)[self.type[edges].numpy()],
            **self._node_columns("master", "master_type", self.master[edges]),
        }

    def _node_columns(self, id_name: str, type_name: str, nodes: Tensor) -> Columns:
        return {id_name: self.graph.ids_of(nodes), type_name: self.graph.type_names_of(nodes)}


class HypergraphRecorder:
    """Collects the hypergraph from chunks, in which a hyperedge may recur."""

    def __init__(self, graph: Graph, sets: list[tuple[int, ...]]) -> None:
        names = list(graph.node_counts)
        self._graph = graph
        self._type_names = tuple(
            "+".join(names[node_type] for node_type in types) for types in sets
        )
        self._seen = torch.zeros(graph.num_nodes, dtype=torch.bool)
        self._parts: list[tuple[Tensor, ...]] = []
        self._num_candidates = 0

    def add(
        self,
        near: Tensor,
        seeds: Tensor,
        hypergraph: Hypergraph,
        attention: tuple[Tensor, Tensor, Tensor],
    ) -> None:
        """`near` gives the graph's number for each node of the chunk."""
        table = near[hypergraph.candidates.table.cpu()]
        sets, masters = len(table), table[0, :, 0]
        codes = masters * sets + torch.arange(sets)[:, None]
        is_new = ~self._seen[masters][:, None]
        self._seen[masters] = True
        self._num_candidates += int(((table != masters[:, None]) & is_new).sum())
        weight = hypergraph.weight.cpu().view_as(table)
        held = (weight > 0) & is_new
        nodes, edges, weights = (part.cpu() for part in attention)
        read = torch.isin(near[nodes], seeds)
        members = (table[held], codes[:, :, None].expand_as(table)[held], weight[held])
        self._parts.append(
            (*members, near[nodes[read]], codes.flatten()[edges[read]], weights[read])
        )

    def result(self) -> LearnedHypergraph:
        members, holders, coefficient, nodes, read, attention = map(
            torch.cat, zip(*self._parts, strict=True)
        )
        sets = len(self._type_names)
        codes = (self._seen.nonzero() * sets + torch.arange(sets)).flatten()
        shape = (self._graph.num_nodes, len(codes))
        return LearnedHypergraph(
            self._graph,
            self._type_names,
            codes // sets,
            codes % sets,
            Incidence(torch.stack([members, places(codes, holders)]), *shape),
            coefficient,
            Incidence(torch.stack([nodes, places(codes, read)]), *shape),
            attention,
            self._num_candidates,
        )


def _by_group(groups: Tensor, values: Tensor) -> Tensor:
    """The order of the groups, and within each of the largest value first."""
    order = values.argsort(descending=True, stable=True)
    return order[groups[order].argsort(stable=True)]
