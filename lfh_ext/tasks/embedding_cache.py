"""Spares a second pass over the graph, which on a large one takes minutes."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .._indices import looked_up
from ..engine.new_embeddings import GraphStates

if TYPE_CHECKING:
    from .trained import Trained


class _Snapshot:
    """Tells whether a model's graph and weights are still the same."""

    def __init__(self, owner: "Trained") -> None:
        self._source = owner.model, owner.frozen.graph, owner.frozen.moved
        self._weights = [weight.clone() for weight in owner.model.state_dict().values()]

    def is_of(self, owner: "Trained") -> bool:
        source = owner.model, owner.frozen.graph, owner.frozen.moved
        if list(map(id, self._source)) != list(map(id, source)):
            return False
        weights = zip(self._weights, owner.model.state_dict().values(), strict=True)
        return all(torch.equal(then.to(now.device), now) for then, now in weights)


class EmbeddingCache:
    """The embeddings of the largest pass so far, and the states that new nodes read."""

    def __init__(self) -> None:
        self._embedded: tuple[_Snapshot, Tensor, Tensor] | None = None
        self._states: tuple[_Snapshot, GraphStates] | None = None

    def get(self, owner: "Trained", nodes: Tensor) -> Tensor | None:
        if self._embedded is None:
            return None
        snapshot, held, rows = self._embedded
        places, is_held = looked_up(held, nodes)
        return rows[places] if is_held.all() and snapshot.is_of(owner) else None

    def put(self, owner: "Trained", nodes: Tensor, rows: Tensor) -> None:
        if self._embedded is not None:
            snapshot, held, _ = self._embedded
            if len(nodes) < len(held) or (len(nodes) == len(held) and snapshot.is_of(owner)):
                return
        self._embedded = _Snapshot(owner), nodes, rows

    def states(self, owner: "Trained") -> GraphStates:
        if self._states is None or not self._states[0].is_of(owner):
            self._states = _Snapshot(owner), GraphStates(owner.model, owner.frozen.inputs)
        return self._states[1]
