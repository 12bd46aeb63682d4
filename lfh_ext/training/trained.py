"""A trained network together with the graph that it answers about."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor

from .._files import Location
from ..encoding import Inputs
from ..graph import Graph, check_integers, check_nodes
from ..models import LFH
from .inference import embed
from .learned import HypergraphRecorder, LearnedHypergraph
from .objective import Scorer

if TYPE_CHECKING:
    from ..data.tables.encoding import TableEncoding

Nodes = Tensor | Sequence[int] | None


@dataclass(frozen=True, eq=False)
class Trained:
    """Nodes are given by their numbers in `graph`, in any order; None is all of them.

    Attributes:
        known: for each type, where its nodes of the training graph stand within it in `graph`,
            or -1. None where `graph` is the training graph.
        table: where the graph came from tables, what turns further rows into nodes.
    """

    scorer: Scorer
    graph: Graph
    known: list[Tensor] | None
    table: "TableEncoding | None" = field(default=None, kw_only=True)

    @property
    def model(self) -> LFH:
        return self.scorer.model

    @cached_property
    def inputs(self) -> Inputs:
        return self.model.encoder(self.graph, self.known)

    def on(self, graph: Graph) -> Self:
        """The same network for a graph with further or changed nodes. Nodes are recognised by
        their ids, or without ids by their numbers within their types."""
        if graph.edge_type_names != self.graph.edge_type_names and graph.edge_type_names:
            raise ValueError(
                f"the graph has the edge types {graph.edge_type_names}; "
                f"the model was trained on {self.graph.edge_type_names}"
            )
        self.model.encoder.check(graph)
        if graph.ids is self.graph.ids and graph.counts == self.graph.counts:
            return replace(self, graph=graph)
        known = [_positions(*ids) for ids in zip(_ids(self.graph), _ids(graph), strict=True)]
        if self.known is not None:
            known = [
                now[then].where(then >= 0, -1) for then, now in zip(self.known, known, strict=True)
            ]
        return replace(self, graph=graph, known=known)

    def embeddings(self, nodes: Nodes = None) -> Tensor:
        """[len(nodes), width]"""
        distinct, place = self._numbers(nodes).unique(return_inverse=True)
        if not len(distinct):
            return torch.empty(0, self.model.architecture.width)
        return embed(self.model, self.inputs, distinct)[place]

    def hypergraph(self, nodes: Nodes = None) -> LearnedHypergraph:
        """The hyperedges that the nodes read."""
        if not self.model.layers:
            raise ValueError("this model is the fusion network alone, so it has no hyperedges")
        recorder = HypergraphRecorder(self.graph, self.model.sets)
        embed(self.model, self.inputs, self._numbers(nodes).unique(), recorder)
        return recorder.result()

    def save(self, folder: Location) -> None:
        """As JSON and safetensors, which `load` reads."""
        from .saving import save

        save(self, folder)

    def with_inputs(self, inputs: Inputs) -> Self:
        """Spares encoding the graph again."""
        self.__dict__["inputs"] = inputs
        return self

    def _numbers(self, nodes: Nodes) -> Tensor:
        if nodes is None:
            return torch.arange(self.graph.num_nodes)
        numbers = torch.as_tensor(nodes, dtype=None if len(nodes) else torch.long).cpu()
        check_integers("nodes", numbers, (None,))
        check_nodes("nodes", numbers, self.graph.num_nodes)
        return numbers.long()


def _ids(graph: Graph) -> list[np.ndarray]:
    if graph.ids is None:
        return [np.arange(count) for count in graph.counts]
    return [np.asarray(graph.ids)[first:last] for first, last in pairwise(graph.starts)]


def _positions(old: np.ndarray, new: np.ndarray) -> Tensor:
    place = dict(zip(new.tolist(), range(len(new)), strict=True))
    return torch.tensor([place.get(name, -1) for name in old.tolist()])
