"""Means along meta-paths for new nodes, from what is kept at the nodes that they link to."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..graph.links import Links, reverse_of
from ..graph.relations import Schema
from .batches import NodeBatch, old_or_new
from .frozen import FrozenGraph
from .paths import CentredPath, Path, along


class _Hop(NamedTuple):
    """A row's mean, as weights of what it reads.

    Attributes:
        old, new: of its neighbours among the graph's nodes, and among the new ones.
        own, original: [n, 1], of its own value two hops further and of its original's, which
            come back through its neighbours. None where the next hop does not lead back.
    """

    old: Links
    new: Links
    own: Tensor | None = None
    original: Tensor | None = None


class PathMeans:
    """A node of the graph is part of its neighbours' means. So is a new one here, in the place of
    its original, but only for itself: it gets what it would if it alone were added.

    Args:
        batches: the new nodes of each type, after `with_own_loops`.
    """

    def __init__(self, frozen: FrozenGraph, batches: Sequence[NodeBatch]) -> None:
        self._frozen, self._batches, self._schema = frozen, batches, frozen.encoder.schema
        self._hops: dict[tuple[Path, bool], _Hop] = {}

    def along(
        self, path: Path, key: Hashable, ends: Callable[[], Tensor], new_ends: Tensor
    ) -> Tensor:
        """As `paths.along`, for the new nodes at the path's start.

        Args:
            key: under which the frozen graph keeps the `ends`, and their means along the path.
            ends, new_ends: the values of the graph's nodes at the far end, and of the new ones.
        """

        def tail(depth: int) -> Tensor:
            def compute() -> Tensor:
                hop = type(path)(path[depth : depth + 1])
                return along(self._frozen.relations, hop, tail(depth + 1)) if hop else ends()

            return self._frozen.once((key, depth), compute)

        @cache
        def values(depth: int) -> Tensor:
            if depth == len(path):
                return new_ends
            batch = self._batches[self._schema.relations[path[depth]].target]
            hop = self._hop(path[depth : depth + 2], isinstance(path, CentredPath))
            means = hop.old.sums(tail(depth + 1), batch.size)
            if len(hop.new.rows):
                means += hop.new.sums(values(depth + 1), batch.size)
            if hop.own is not None:
                means.addcmul_(values(depth + 2), hop.own.to(means.dtype))
            if hop.original is not None:
                means.addcmul_(tail(depth + 2)[batch.originals], hop.original.to(means.dtype))
            return means

        means = values(0)
        values.cache_clear()  # It refers to itself, and would hold its tensors until a collection.
        return means

    def _hop(self, path: Path, centred: bool) -> _Hop:
        if (path, centred) not in self._hops:
            self._hops[path, centred] = self._weighed(path, centred)
        return self._hops[path, centred]

    def _weighed(self, path: Path, centred: bool) -> _Hop:
        """The first hop of a path of one or two. In NumPy, which is quicker on a few links."""
        source, target, *_ = self._schema.relations[path[0]]
        batch, count = self._batches[target], self._frozen.graph.counts[source]
        links, own, original = batch.links[path[0]], None, None
        rows, nodes = links.rows.numpy(), links.nodes.numpy()
        parts, masses = _terms(self._schema, path[0], links.weights, centred).T
        shares = parts / np.bincount(rows, masses)[rows]
        if len(path) == 2 and self._schema.relations[path[1]].source == target:
            before, after = self._held(links, path[1], centred)
            mass = self._masses(path[1], centred, links.nodes)
            changed = mass - before[:, 1] + after[:, 1]
            shares = shares / np.where(changed > 1e-6, changed, np.inf)
            own, original = (
                torch.from_numpy(np.bincount(rows, shares * terms[:, 0], batch.size)[:, None])
                for terms in (after, -before)
            )
            original = original if batch.originals.numpy().max() >= 0 else None
            shares = shares * mass

        def kept(is_kept: np.ndarray, first: int) -> Links:
            return Links(
                *map(torch.from_numpy, (a[is_kept] for a in (rows, nodes - first, shares)))
            )

        return _Hop(kept(nodes < count, 0), kept(nodes >= count, count), own, original)

    def _held(self, links: Links, back: int, centred: bool) -> tuple[np.ndarray, np.ndarray]:
        """For each of a row's links, the `_terms` with which that neighbour holds the row's
        original in the relation `back`; and those with which it would hold the row itself."""
        frozen, schema = self._frozen, self._schema
        row_type, other_type, *_ = schema.relations[back]
        batch, counts = self._batches[row_type], frozen.graph.counts

        def terms_of(some: Links, at: Links = links) -> np.ndarray:
            terms = _terms(schema, back, some.weights, centred)
            if some is at and at.are_distinct:
                return terms
            return some.sums_at(at, torch.from_numpy(terms)).numpy()

        before = np.zeros((len(links.rows), 2))
        if batch.originals.numpy().max() >= 0:
            copies = (batch.originals >= 0).nonzero()[:, 0]
            held = Links.of(frozen.relations, back, batch.originals[copies], outwards=True)
            before = terms_of(held._replace(rows=copies[held.rows]))
        forth = reverse_of(schema, back)
        after = before if forth is None else terms_of(batch.links[forth])
        if len((theirs := self._batches[other_type].links[back]).rows):
            # New neighbours may hold either already.
            neighbours = links._replace(rows=links.nodes - counts[other_type])
            held_rows, held_originals = (
                terms_of(theirs, neighbours._replace(nodes=nodes))
                for nodes in (counts[row_type] + links.rows, batch.originals[links.rows])
            )
            before, after = before + held_originals, after * (held_rows[:, 1:] == 0)
        return before, after

    def _masses(self, relation: int, centred: bool, nodes: Tensor) -> np.ndarray:
        """What the sums of these targets of a relation are divided by."""
        relations, target = self._frozen.relations, self._schema.relations[relation].target

        def masses(weights: Tensor) -> Tensor:
            return torch.from_numpy(_terms(self._schema, relation, weights, centred)[:, 1])

        def of_the_graph() -> Tensor:
            weights, incidence = relations.weights[relation], relations.incidences[relation]
            return incidence.edge_degrees(None if weights is None else masses(weights)).double()

        old = self._frozen.once(("masses", relation, centred), of_the_graph)
        if not (batch := self._batches[target]).size:
            return old.numpy()[nodes.numpy()]
        links = batch.links[relation]
        new = old.new_zeros(batch.size).index_add_(0, links.rows, masses(links.weights))
        return old_or_new(old, new, nodes).numpy()


def _terms(schema: Schema, relation: int, weights: Tensor, centred: bool) -> np.ndarray:
    """[links, 2]: each link's factor in its target's sum, and its part of the divisor."""
    terms = np.ones((len(weights), 2))
    if (scale := schema.scale(relation)) and centred:
        terms[:, 0] = scale.scores(weights).numpy()
    elif scale:
        terms[:] = scale.strengths(weights).numpy()[:, None]
    return terms
