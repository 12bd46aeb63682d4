"""Cuts out as much of the graph and of the hyperedges as some examples read."""

import torch
from torch import Tensor

from ..encoding import Inputs
from ..models import LFH
from ..nn import Candidates
from .inference import fuse
from .objective import Batch, Examples, nodes_of
from .shared_search import SharedSearch


class Cutter:
    """Examples -> their `Batch`, on the model's device. The inputs are on the CPU."""

    def __init__(self, model: LFH, inputs: Inputs, fanout: int | None) -> None:
        if None in model.fusion.reaches:
            raise ValueError("for mini-batches, the fusion module needs an attribute `num_layers`")
        self._hops, self._fanout = sum(reach or 0 for reach in model.fusion.reaches), fanout
        self._depth, self._holders = len(model.layers), model.architecture.attention == "all"
        self._inputs, self._device = inputs, model.device
        self._search: SharedSearch | None = None
        self._candidates: Candidates | None = None

    def refresh(self, model: LFH, nodes: Tensor) -> None:
        """Finds the candidates that examples of the sorted `nodes` will need."""
        if not model.layers:
            return
        inputs, self._candidates = self._inputs, None
        masters = model.masters_for(inputs.relations, nodes)
        if self._search is None or not torch.equal(masters, self._search.masters.nodes):
            self._search = SharedSearch(model, inputs.relations, masters)
        self._candidates = self._search(model, fuse(model, inputs), inputs)

    def __call__(self, examples: Examples) -> Batch:
        seeds, found, device = nodes_of(examples), self._candidates, self._device
        if found is None:
            nodes, inputs = self._inputs.around(seeds, self._hops, self._fanout)
            return Batch(inputs.to(device), None, examples.among(nodes).to(device))
        masters, nodes = found.around(seeds, self._depth, self._holders, self._fanout)
        nodes, inputs = self._inputs.around(nodes, self._hops, self._fanout)
        candidates = found.within(nodes, masters, self._inputs.relations.starts)
        return Batch(inputs.to(device), candidates.to(device), examples.among(masters).to(device))
