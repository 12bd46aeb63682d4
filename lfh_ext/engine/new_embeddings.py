"""A trained network's outputs for new nodes, which read the graph's nodes as they always were."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import torch
from torch import Tensor

from ..encoding import Inputs
from ..encoding.new_nodes import NewNodes
from ..graph.links import Links
from ..graph.neighbourhoods import sample_neighbourhood
from ..graph.relations import Relations
from ..incidence import Incidence
from ..models import LFH
from ..models.hypergraph_layer import described
from ..nn import Candidates
from ..nn.lfh.candidates import Masters, count_types
from ..nn.lfh.hyperedge_construction import at_fixed_scale
from ..nn.lfh.nearest import PointSearch
from ..sampling import places
from .inference import AttentionInputs, attention_inputs, fusion_states


class GraphStates:
    """What each layer of a model reads at the nodes of a graph."""

    @torch.no_grad()
    def __init__(self, model: LFH, inputs: Inputs) -> None:
        self._model, self.inputs = model.eval(), inputs
        self.fusion = list(fusion_states(model, inputs))
        self.attention, x = self.fusion[-1:], self.fusion[-1]
        if len(model.layers) > 1:
            nodes = torch.arange(len(x))
            self.attention = [one.x for one in attention_inputs(model, inputs, x, nodes)]

    @cached_property
    def points(self) -> Tensor:
        """What candidates are chosen by."""
        return at_fixed_scale(described(self.fusion[-1], self.inputs.content)).cpu()

    @cached_property
    def searches(self) -> list[tuple[Tensor, PointSearch]]:
        """For each candidate set its nodes, and the search among them."""
        relations, count = self.inputs.relations, self._model.architecture.candidates
        by_type = torch.arange(relations.num_nodes).split(relations.counts)
        sets = (torch.cat([by_type[node_type] for node_type in own]) for own in self._model.sets)
        count = relations.num_nodes if count == "all" else count
        return [(nodes, PointSearch(self.points[nodes], count)) for nodes in sets]


@torch.no_grad()
def project_new(model: LFH, new: NewNodes) -> Tensor:
    """Their embeddings before any layer, type by type."""
    return model.eval().fusion.project(new.inputs.to(model.device))


class NewEmbeddings:
    """Passes new nodes through a model's layers. They receive, and send only to new nodes that
    name them. They are masters, but never members.

    Within this class, each type's new nodes are numbered after its old ones.
    """

    def __init__(self, model: LFH, states: GraphStates, new: NewNodes) -> None:
        self._model, self._states, self._new = model, states, new
        self._relations = relations = states.inputs.relations
        self._old_starts = torch.tensor(relations.starts)
        self._shifts = torch.tensor([0, *accumulate(new.counts)])
        self._starts = (self._old_starts + self._shifts).tolist()
        ends = self._old_starts[1:].repeat_interleave(torch.tensor(new.counts))
        self.nodes = ends + torch.arange(len(ends))

    def final(self) -> Tensor:
        """The embedding of each of `nodes`."""
        if not self._model.layers:
            return self.fused()
        layer = self.last_layer()
        return layer.attended(layer.candidates.masters.nodes)

    @torch.no_grad()
    def fused(self) -> Tensor:
        """Eq. 3 for each of `nodes`."""
        fusion, x = self._model.fusion, project_new(self._model, self._new)
        surroundings = {reach: self._surroundings(reach) for reach in set(fusion.reaches)}
        for layer, reach, old in zip(
            fusion.layers, fusion.reaches, self._states.fusion, strict=False
        ):
            near, relations = surroundings[reach]
            x = layer(self._rows(near, old, x), relations.to(x.device))[places(near, self.nodes)]
        return x

    @torch.no_grad()
    def last_layer(self, numbers: Tensor | None = None) -> AttentionInputs:
        """What the last hypergraph layer reads, for `AttentionInputs.numbers` of the old nodes and
        then the new ones."""
        states, x, content = self._states, self.fused(), self._new.inputs.content
        table = self._candidates(at_fixed_scale(described(x, content)))
        near = table.unique()
        masters = Masters(places(near, self.nodes), self._new.counts)
        candidates = Candidates(masters, places(near, table), len(near))
        content = self._rows(near, states.inputs.content, content)
        starts = [0, *accumulate(count_types(near, self._starts))]
        if numbers is not None:
            numbers = self._rows(near, *numbers.tensor_split([self._relations.num_nodes]))
        for layer, old in zip(self._model.layers, states.attention, strict=True):
            found = AttentionInputs(
                layer, self._rows(near, old, x), content, candidates, starts, numbers
            )
            if layer is not self._model.layers[-1]:
                x = found.attended(masters.nodes)
        return found

    def _rows(self, near: Tensor, old: Tensor, new: Tensor) -> Tensor:
        """For the sorted `near`, which hold all of `nodes`."""
        before = torch.searchsorted(self.nodes, near)
        rows = old[(near - before).clamp(max=len(old) - 1)]
        rows[places(near, self.nodes)] = new
        return rows

    def _shifted(self, old: Tensor) -> Tensor:
        return old + self._shifts[torch.bucketize(old, self._old_starts, right=True) - 1]

    def _old_sources(self, types: Sequence[int]) -> Links:
        """The links from old nodes of some types, which keep the graph's numbers."""
        parts = []
        for number, (source, target, *_) in enumerate(self._relations.schema.relations):
            if source in types:
                links = self._new.links(number)
                rows, nodes, weights = links.where(links.nodes < self._relations.counts[source])
                parts.append(
                    Links(rows + self._shifts[target], nodes + self._old_starts[source], weights)
                )
        return Links.joined(parts, distinct=True)

    def _surroundings(self, reach: int | None) -> tuple[Tensor, Relations]:
        """The nodes that a layer reads for the new ones, and the edges that lead to them."""
        new, part = self._new, self._relations
        if reach is None:
            old = torch.arange(part.num_nodes)
        else:
            sources = self._old_sources(range(len(new.counts))).nodes.unique()
            old, part = sample_neighbourhood(part, sources, reach - 1)
        near = torch.cat([self._shifted(old), self.nodes]).sort().values
        counts, incidences, weights = count_types(near, self._starts), [], []
        firsts, degrees = [0, *accumulate(counts)], torch.zeros(len(self.nodes))
        for number, (source, target, *_) in enumerate(part.schema.relations):
            links, given = new.links(number), part.weights[number]
            sources = places(near, links.nodes + self._starts[source]) - firsts[source]
            index = torch.stack([sources, links.rows + part.counts[target]])
            index = torch.cat([part.incidences[number].hyperedge_index, index], dim=1)
            incidences.append(Incidence(index, counts[source], counts[target]))
            weights.append(None if given is None else torch.cat([given, links.weights]))
            degrees += (links.rows + self._shifts[target]).bincount(minlength=len(degrees))
        whole_degrees = torch.empty(len(near))
        whole_degrees[places(near, self._shifted(old))] = part.degrees
        whole_degrees[places(near, self.nodes)] = degrees
        return near, Relations(
            part.schema, counts, tuple(incidences), whole_degrees, tuple(weights)
        )

    def _candidates(self, x: Tensor) -> Tensor:
        """A table of `Candidates`, as `CandidateSearch` would fill it from the old nodes."""
        states, construction = self._states, self._model.layers[0].construction
        originals = torch.cat(
            [
                (batch.originals + start).where(batch.originals >= 0, -1)
                for batch, start in zip(self._new.batches, self._relations.starts, strict=False)
            ]
        )
        count = 1 + max(search.count for _, search in states.searches)
        if self._model.architecture.candidates != "all":
            count = min(count, self._model.architecture.candidates)
        table = self.nodes[None, :, None].repeat(len(states.searches), 1, 1 + count)
        for number, (pool, search) in enumerate(states.searches):
            targets = at_fixed_scale(x @ construction.theta[number]).cpu()
            linked = self._old_sources(self._model.sets[number])
            nearest = pool[search.nearest(targets)]
            rows = torch.arange(len(x)).repeat_interleave(nearest.shape[1])
            # Neighbours come first, so they are given a lead that no product can make up.
            lead = torch.full(linked.rows.shape, 4.0 * x.shape[1]).double()
            others = Links(rows, nearest.flatten(), torch.zeros(len(rows)).double())
            found = Links.joined([linked._replace(weights=lead), others], distinct=True)
            found = found.where(found.nodes != originals[found.rows])
            scores = found.weights + (states.points[found.nodes] * targets[found.rows]).sum(1)
            found = found.where(scores.argsort(descending=True, stable=True))
            found = found.where(found.rows.argsort(stable=True))
            ranks = torch.arange(len(scores)) - torch.searchsorted(found.rows, found.rows)
            rows, nodes, _ = found.where(ranks < count)
            table[number, rows, 1 + ranks[ranks < count]] = self._shifted(nodes)
        return table
