"""A trained network's outputs, layer by layer and in chunks. No neighbour is left out."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..encoding import Inputs
from ..graph.neighbourhoods import sample_neighbourhood
from ..graph.relations import Relations
from ..models import LFH, HypergraphLayer
from ..models.explanation import HypergraphRecorder
from ..nn import Candidates
from ..nn.lfh.candidates import Masters, count_types
from ..sampling import places
from . import distributed

NODES_AT_ONCE = 2**15
_MOST_COMPARISONS = 4 * 10**8


def affordable(num_nodes: int) -> int:
    """How many of a graph's nodes can be embedded afresh in a few seconds, given that each one's
    candidates are searched for among all."""
    return max(100, _MOST_COMPARISONS // num_nodes)


class SharedSearch:
    """The search for the sorted `masters`' candidates, shared out among the processes that train
    together. Every process gets all of them, on its CPU."""

    def __init__(self, model: LFH, relations: Relations, masters: Tensor) -> None:
        self.masters = Masters(masters, count_types(masters, relations.starts))
        # In turns, since types and so costs come in runs.
        self._own = slice(distributed.rank(), None, distributed.count())
        self._search = model.search_for(relations, masters[self._own].contiguous())

    def __call__(self, model: LFH, x: Tensor, inputs: Inputs) -> Candidates:
        own = model.find_candidates(x, inputs, self._search).table
        table = own.new_zeros(len(own), len(self.masters.nodes), own.shape[2])
        table[:, self._own] = own
        return Candidates(self.masters, distributed.summed(table).cpu(), len(x))


class AttentionInputs(NamedTuple):
    """A hypergraph layer, and what it reads of some nodes.

    Attributes:
        starts: of each type among those nodes.
        numbers: what the nodes are called in a recorded hypergraph; by default their places.
    """

    layer: HypergraphLayer
    x: Tensor
    content: Tensor
    candidates: Candidates
    starts: Sequence[int]
    numbers: Tensor | None = None

    @torch.no_grad()
    def attended(self, nodes: Tensor, recorder: HypergraphRecorder | None = None) -> Tensor:
        """The layer's output at some sorted masters."""

        def at(seeds: Tensor) -> Tensor:
            masters, near, local, counts = self._around(seeds)
            rows = self.x[near]
            out, hypergraph = self.layer(rows, self.content[near], local, counts)
            if recorder is not None:
                weights = self.layer.attention_weights(rows, hypergraph, counts)
                recorder.add(self._called(near), self._called(seeds), hypergraph, weights)
            return out[places(masters, seeds)]

        return _in_chunks(nodes, at)

    @torch.no_grad()
    def without(self, node: Tensor, left_out: Tensor) -> Tensor:
        """One `node`'s output for each row of `left_out` [n, 3]: without that candidate set's, that
        master's, that member, which are given by their `numbers`."""
        masters, near, local, counts = self._around(node)
        x, table, outputs = self.x[near], self._called(near)[local.table.cpu()], []
        hypergraph = self.layer(x, self.content[near], local, counts)[1]
        for number, master, member in left_out:
            kept, row = torch.ones(table.shape), table[0, :, 0] == master
            kept[number, row] = (table[number, row] != member).float()
            changed = hypergraph._replace(weight=hypergraph.weight * kept.flatten().to(x.device))
            outputs.append(self.layer.attend(x, changed, counts)[places(masters, node)])
        return torch.cat(outputs).cpu()

    def _around(self, seeds: Tensor) -> tuple[Tensor, Tensor, Candidates, tuple[int, ...]]:
        """The masters and nodes that the seeds read, their candidates, and the types' counts."""
        reads_all = self.layer.architecture.attention == "all"
        masters, near = self.candidates.around(seeds, 1, reads_all, None)
        local = self.candidates.within(near, masters, self.starts).to(self.x.device)
        return masters, near, local, count_types(near, self.starts)

    def _called(self, nodes: Tensor) -> Tensor:
        return nodes if self.numbers is None else self.numbers[nodes]


def fuse(model: LFH, inputs: Inputs) -> Tensor:
    """Eq. 3 for every node, on the model's device. The inputs are on the CPU."""
    return deque(fusion_states(model, inputs), 1)[0]


@torch.no_grad()
def fusion_states(model: LFH, inputs: Inputs) -> Iterator[Tensor]:
    """What each layer of the fusion reads, and then what the last one gives."""
    relations, fusion = inputs.relations, model.fusion
    is_small = relations.num_nodes <= NODES_AT_ONCE
    if is_small:
        inputs = inputs.to(model.device)
        x, relations = fusion.project(inputs), inputs.relations
    else:
        x = _projected(model, inputs, torch.arange(relations.num_nodes))
    for layer, reach in zip(fusion.layers, fusion.reaches, strict=True):
        yield x
        x = _passed(layer, None if is_small else reach, x, relations)
    yield x


@torch.no_grad()
def embed(
    model: LFH, inputs: Inputs, nodes: Tensor, recorder: HypergraphRecorder | None = None
) -> Tensor:
    """The final embeddings of the sorted, distinct `nodes`, on the CPU, with fresh candidates.
    The `recorder` is shown the last layer's hyperedges."""
    if model.layers:
        return last_layer(model, inputs, nodes).attended(nodes, recorder).cpu()
    if model.fusion.layers:
        return fuse(model.eval(), inputs)[nodes].cpu()
    return _projected(model.eval(), inputs, nodes).cpu()


def last_layer(model: LFH, inputs: Inputs, nodes: Tensor) -> AttentionInputs:
    """What the last hypergraph layer reads for the sorted, distinct `nodes`."""
    return deque(attention_inputs(model, inputs, fuse(model.eval(), inputs), nodes), 1)[0]


@torch.no_grad()
def attention_inputs(
    model: LFH, inputs: Inputs, x: Tensor, nodes: Tensor
) -> Iterator[AttentionInputs]:
    """What each hypergraph layer reads for the sorted, distinct `nodes`, from the fusion's `x`."""
    relations = inputs.relations
    masters = model.masters_for(relations, nodes)
    candidates = SharedSearch(model, relations, masters)(model, x, inputs)
    for layer in model.layers:
        yield (found := AttentionInputs(layer, x, inputs.content, candidates, relations.starts))
        if layer is not model.layers[-1]:
            x = found.attended(masters)


def _projected(model: LFH, inputs: Inputs, nodes: Tensor) -> Tensor:
    def at(seeds: Tensor) -> Tensor:
        return model.fusion.project(inputs.around(seeds, 0, None)[1].to(model.device))

    return _in_chunks(nodes, at)


def _passed(layer: torch.nn.Module, reach: int | None, x: Tensor, relations: Relations) -> Tensor:
    if reach is None:
        return layer(x, relations.to(x.device))

    def at(seeds: Tensor) -> Tensor:
        near, part = sample_neighbourhood(relations, seeds, reach)
        return layer(x[near], part.to(x.device))[places(near, seeds)]

    return _in_chunks(torch.arange(len(x)), at)


def _in_chunks(nodes: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    first = compute(nodes[:NODES_AT_ONCE])
    out = first.new_empty(len(nodes), first.shape[1])
    out[:NODES_AT_ONCE] = first
    for start in range(NODES_AT_ONCE, len(nodes), NODES_AT_ONCE):
        out[start : start + NODES_AT_ONCE] = compute(nodes[start : start + NODES_AT_ONCE])
    return out
