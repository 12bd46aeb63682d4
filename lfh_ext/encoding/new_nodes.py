"""Nodes that read a frozen graph without changing it: new rows, and altered copies of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..graph.links import Links
from ..graph.relations import Relations, Schema
from .batches import NodeBatch, old_or_new, with_own_loops
from .frozen import FrozenGraph
from .inputs import Features, Inputs, times_row_by_row
from .path_means import PathMeans
from .paths import end_of


@dataclass(frozen=True, eq=False)
class NewNodes:
    """Each depends on its own features and links, and on nothing but the nodes that those name.

    Attributes:
        batches: of each type.
        numbers: for each type, what its nodes are called within it. One that stands in for a node
            of the graph may have that node's number.
    """

    frozen: FrozenGraph
    batches: Sequence[NodeBatch]
    numbers: Sequence[Tensor]

    @classmethod
    def of(
        cls,
        frozen: FrozenGraph,
        batches: Sequence[NodeBatch],
        numbers: Sequence[Tensor] | None = None,
    ) -> "NewNodes":
        """By default they are numbered after the graph's nodes of their type."""
        pairs = zip(frozen.graph.counts, batches, strict=True)
        numbers = numbers or [count + torch.arange(batch.size) for count, batch in pairs]
        return cls(frozen, with_own_loops(frozen, batches), numbers)

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(batch.size for batch in self.batches)

    def links(self, relation: int) -> Links:
        return self.batches[self.frozen.encoder.schema.relations[relation].target].links[relation]

    @cached_property
    def means(self) -> PathMeans:
        return PathMeans(self.frozen, self.batches)

    @cached_property
    @torch.inference_mode(False)
    @torch.no_grad()
    def inputs(self) -> Inputs:
        """Of these nodes alone, without their links."""
        encoder, counts = self.frozen.encoder, self.counts
        features = [
            scales.scaled(batch.features) if batch.size else torch.empty(0, len(scales.columns))
            for scales, batch in zip(encoder.scales, self.batches, strict=True)
        ]
        paths = [self._paths(node_type, features) for node_type in range(len(counts))]
        relations = Relations(Schema(len(counts), ()), counts, ())
        return encoder.assembled(relations, features, paths, self._mean_content)

    def _paths(self, node_type: int, features: Sequence[Features]) -> Tensor:
        frozen, encoder, batch = self.frozen, self.frozen.encoder, self.batches[node_type]
        if not batch.size:
            return torch.empty(0, sum(encoder.block_widths(node_type)))

        def rows_of(number: int) -> Tensor:
            block = encoder.blocks[node_type][number]
            end = end_of(encoder.schema, node_type, block.path)
            if block.of_identities:
                originals = frozen.originals(end)[self.batches[end].originals]
                # A rare node of training's has next to no projection, and a new one has none.
                own = block.projection[originals] * (originals >= 0)[:, None] - block.mean
            else:
                own = times_row_by_row(features[end], block.projection).sub_(block.mean)
            ends = partial(block.ends, frozen.features(end), frozen.known[end])
            return block.finished(self.means.along(block.path, (node_type, number), ends, own))

        blocks = map(rows_of, range(len(encoder.blocks[node_type])))
        degrees = torch.empty(batch.size, len(batch.links))
        for place, links in enumerate(batch.links.values()):
            degrees[:, place] = links.rows.bincount(minlength=batch.size)
        return encoder.joined_blocks(node_type, blocks, degrees)

    def _mean_content(self, relation: int, new: Tensor) -> Tensor:
        source, target, *_ = self.frozen.encoder.schema.relations[relation]
        links, count = self.links(relation), self.batches[target].size
        if not len(links.rows):
            return new.new_zeros(count, new.shape[1])
        old = self.frozen.inputs.content.split(self.frozen.graph.counts)[source]
        values = old_or_new(old, new, links.nodes)
        offsets = torch.searchsorted(links.rows, torch.arange(count))
        return F.embedding_bag(torch.arange(len(values)), values, offsets, mode="mean")


@dataclass(frozen=True, eq=False)
class Copies:
    """Copies of some nodes of one type, which may be altered. Each stands in for its original, so
    it never reads that node's label, and none reads another.

    Attributes:
        named: for each type, the new nodes that their links may name.
        starts: of each type, in the numbering that donors are given in.
    """

    frozen: FrozenGraph
    node_type: int
    batch: NodeBatch
    named: Sequence[NodeBatch]
    starts: Sequence[int]

    def with_features(self, columns: range, donors: Tensor) -> "Copies":
        """Give each copy some features of another node.

        Args:
            columns: of the graph's features.
            donors: for each copy a node of its type in the frozen graph, or -1 to leave it be.

        Returns:
            The altered copies.
        """
        theirs, own = self._donated(donors).features, self.batch.features.copy()
        for rows, is_donated in ((theirs, True), (own, False)):
            is_taken = (donors >= 0).numpy().repeat(np.diff(rows.indptr))
            is_taken &= (rows.indices >= columns.start) & (rows.indices < columns.stop)
            rows.data[is_taken != is_donated] = 0
        return replace(self, batch=self.batch._replace(features=own + theirs))

    def with_links(self, relations: Sequence[int], donors: Tensor) -> "Copies":
        """Give each copy some links of another node, in the place of its own.

        Args:
            relations: numbers of relations into the type.
            donors: as for `with_features`.

        Returns:
            The altered copies.
        """
        theirs, links = self._donated(donors).links, dict(self.batch.links)
        for number in relations:
            own, other = links[number], theirs[number]
            parts = own.where(donors[own.rows] < 0), other.where(donors[other.rows] >= 0)
            links[number] = Links.joined(parts)
        return replace(self, batch=self.batch._replace(links=links))

    def as_new_nodes(self) -> tuple[NewNodes, Tensor]:
        """With the copies' places among the new nodes of their type."""
        frozen, batches = self.frozen, list(self.named)
        counts, relations = frozen.graph.counts, frozen.encoder.schema.relations
        links = self.batch.links.items()
        if not any((own.nodes >= counts[relations[r].source]).any() for r, own in links):
            batches = [NodeBatch.none(frozen, node_type) for node_type in range(len(counts))]
        first = batches[self.node_type].size
        batches[self.node_type] = batches[self.node_type].followed_by(self.batch)
        return NewNodes.of(frozen, batches), first + torch.arange(self.batch.size)

    def _donated(self, donors: Tensor) -> NodeBatch:
        rows = (donors - self.starts[self.node_type]).where(donors >= 0, 0)
        count = self.frozen.graph.counts[self.node_type]
        if donors.shape != (self.batch.size,) or ((rows < 0) | (rows >= count)).any():
            raise ValueError(
                f"donors must be {self.batch.size} nodes of the copies' type in the model's own "
                "graph, or -1"
            )
        return NodeBatch.of(self.frozen, self.node_type, rows)
