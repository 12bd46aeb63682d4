"""The graph that a model answers on, and all that is derived from it once."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..graph import Graph
from ..graph.relations import Relations
from .encoder import Encoder
from .inputs import Features, Inputs
from .scaling import Matrix, type_rows

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class FrozenGraph:
    """New nodes read it, and never change it. Each part is computed when it is first needed.

    Attributes:
        moved: for each type, where its nodes of the training graph stand within it in `graph`,
            or -1. None where they keep their numbers.
    """

    encoder: Encoder
    graph: Graph
    moved: list[Tensor] | None = None
    _derived: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """`compute()`, which may depend on nothing but this graph, its encoder and the key."""
        if key not in self._derived:
            with torch.inference_mode(False), torch.no_grad():
                self._derived[key] = compute()
        return self._derived[key]

    @cached_property
    def known(self) -> list[Tensor]:
        """`moved`, or where that is None, each node's own number."""
        return self.moved or self.encoder.unmoved(self.graph)

    @property
    def relations(self) -> Relations:
        return self.once("relations", lambda: self.encoder.relations_of(self.graph, self.known))

    @property
    def inputs(self) -> Inputs:
        def encoded() -> Inputs:
            features = list(map(self.features, range(len(self.known))))
            return self.encoder.inputs_of(self.relations, features, self.known)

        return self.once("inputs", encoded)

    def keep(self, inputs: Inputs) -> None:
        """Spares encoding the graph again."""
        self._derived.update(inputs=inputs, relations=inputs.relations)
        for node_type, features in enumerate(inputs.features):
            if features.shape[1]:
                self._derived["features", node_type] = features

    def features(self, node_type: int) -> Features:
        """A type's scaled features."""
        scales = self.encoder.scales[node_type]
        return self.once(("features", node_type), lambda: scales.apply(self.graph, node_type))

    def raw_features(self, node_type: int) -> Matrix:
        return self.once(("raw features", node_type), lambda: type_rows(self.graph, node_type))

    def originals(self, node_type: int) -> Tensor:
        """For each node of a type its number in the training graph, or -1; and a last -1, so that
        the number -1 maps to itself."""

        def inverted() -> Tensor:
            now = self.known[node_type]
            numbers = torch.full((self.graph.counts[node_type] + 1,), -1)
            return numbers.index_copy_(0, now[now >= 0], (now >= 0).nonzero()[:, 0])

        return self.once(("originals", node_type), inverted)
