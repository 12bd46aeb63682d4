"""Some nodes of one type, apart from their graph."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from ..graph.links import Links
from .frozen import FrozenGraph


class NodeBatch(NamedTuple):
    """Nodes that receive along their links, and are no part of the frozen graph.

    Attributes:
        features: raw, in the graph's columns.
        originals: for each, the node of the graph that it stands in for, or -1.
        links: for each relation into the type. A source whose number is past the graph's is a
            further such node.
    """

    features: csr_array
    originals: Tensor
    links: dict[int, Links]

    @classmethod
    def of(
        cls, frozen: FrozenGraph, node_type: int, rows: Tensor, with_features: bool = True
    ) -> "NodeBatch":
        """Copies of some of a type's nodes."""
        features = csr_array((len(rows), frozen.encoder.num_features))
        if with_features and len(rows):
            features = csr_array(frozen.raw_features(node_type)[rows.numpy()].astype(float))
        into = frozen.encoder.schema.into(node_type)
        links = {
            r: Links.of(frozen.relations, r, rows) if len(rows) else Links.none() for r in into
        }
        return cls(features, rows, links)

    @classmethod
    def none(cls, frozen: FrozenGraph, node_type: int) -> "NodeBatch":
        no_rows = torch.empty(0, dtype=torch.long)
        return frozen.once(("no nodes", node_type), lambda: cls.of(frozen, node_type, no_rows))

    @property
    def size(self) -> int:
        return len(self.originals)

    def take(self, rows: Tensor) -> "NodeBatch":
        """Some of them, in any order and as often as wanted."""
        links = {relation: links.take(rows) for relation, links in self.links.items()}
        return NodeBatch(self.features[rows.numpy()], self.originals[rows], links)

    def followed_by(self, other: "NodeBatch") -> "NodeBatch":
        if not (self.size and other.size):
            return self if self.size else other
        links = {
            relation: Links.joined([self.links[relation], new._replace(rows=new.rows + self.size)])
            for relation, new in other.links.items()
        }
        features = vstack([self.features, other.features], "csr")
        return NodeBatch(features, torch.cat([self.originals, other.originals]), links)


def old_or_new(old: Tensor, new: Tensor, nodes: Tensor) -> Tensor:
    """`torch.cat([old, new])[nodes]`, without copying all of `old`."""
    values, is_new = old[nodes.clamp(max=len(old) - 1)], nodes >= len(old)
    values[is_new] = new[nodes[is_new] - len(old)]
    return values


def with_own_loops(frozen: FrozenGraph, batches: Sequence[NodeBatch]) -> list[NodeBatch]:
    """A link from a node's original becomes one from the node itself, which takes its place."""
    changed = [batch._replace(links=dict(batch.links)) for batch in batches]
    for number, (source, target, *_) in enumerate(frozen.encoder.schema.relations):
        if source == target:
            links, originals = batches[target].links[number], batches[target].originals
            own = frozen.graph.counts[target] + links.rows
            nodes = own.where(links.nodes == originals[links.rows], links.nodes)
            changed[target].links[number] = links._replace(nodes=nodes)
    return changed
