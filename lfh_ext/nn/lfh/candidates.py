"""The nodes that each hyperedge may choose its members from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ...incidence import Incidence
from ...sampling import places, sample_members


class Masters(NamedTuple):
    """The nodes that gather hyperedges."""

    nodes: Tensor
    """Sorted."""
    counts: tuple[int, ...]
    """How many are of each type."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Hyperedge `s * m + i` has the i-th of m masters, and candidates from set s.

    Attributes:
        table: [S, m, 1 + k], each hyperedge's master and then its candidates. Where there are too
            few, the master fills the rest.
    """

    masters: Masters
    table: Tensor
    num_nodes: int

    @cached_property
    @torch.inference_mode(False)
    def incidence(self) -> Incidence:
        """Its columns are the table's cells."""
        return incidence_of(self.table.flatten(0, 1), self.num_nodes)

    @cached_property
    @torch.inference_mode(False)
    def present(self) -> Tensor:
        """[S * m, 1 + k]: false for the master, and for the filling."""
        return (self.table != self.table[:, :, :1]).flatten(0, 1)

    @cached_property
    @torch.inference_mode(False)
    def own(self) -> Incidence:
        """[m, S * m]: each master is in its own hyperedges alone."""
        sets, masters, _ = self.table.shape
        edges = torch.arange(sets * masters, device=self.table.device)
        return Incidence(torch.stack([edges % masters, edges]), masters, len(edges))

    def to(self, device: torch.device | str) -> "Candidates":
        masters = Masters(self.masters.nodes.to(device), self.masters.counts)
        return Candidates(masters, self.table.to(device), self.num_nodes)

    def around(
        self, seeds: Tensor, layers: int, holders: bool, fanout: int | None
    ) -> tuple[Tensor, Tensor]:
        """The sorted masters and nodes that `layers` need for the sorted `seeds`.

        Args:
            holders: whether a node also reads others' hyperedges that may hold it; then up to
                `fanout` of them.
        """
        masters = nodes = seeds
        for _ in range(layers):
            masters = nodes
            if holders:
                edges = sample_members(self.incidence.T, nodes, fanout).nodes
                others = self.masters.nodes[edges % self.table.shape[1]]
                masters = torch.cat([nodes, others]).unique()
            nodes = self.table[:, self.rows_of(masters)].unique().long()
        return masters, nodes

    def within(self, nodes: Tensor, masters: Tensor, starts: Sequence[int]) -> "Candidates":
        """Those of some sorted `masters`, renumbered for a subgraph of the sorted `nodes`."""
        table = places(nodes, self.table[:, self.rows_of(masters)].long())
        return Candidates(Masters(table[0, :, 0], count_types(masters, starts)), table, len(nodes))

    def rows_of(self, masters: Tensor) -> Tensor:
        """Where some masters stand in the table."""
        return torch.searchsorted(self.masters.nodes, masters.contiguous())


def incidence_of(candidates: Tensor, num_points: int) -> Incidence:
    """A hyperedge for each row, whose incidences are the table's cells in order."""
    edges = torch.arange(len(candidates), device=candidates.device)[:, None].expand_as(candidates)
    return Incidence(torch.stack([candidates, edges]).flatten(1), num_points, len(candidates))


def count_types(nodes: Tensor, starts: Sequence[int]) -> tuple[int, ...]:
    """How many of the sorted `nodes` are of each type."""
    return tuple(torch.searchsorted(nodes, nodes.new_tensor(starts)).diff().tolist())
