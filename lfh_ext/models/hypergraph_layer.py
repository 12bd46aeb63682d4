"""Eqs. 4-15: one round of building hyperedges and attending over them."""

from typing import Any

import torch
from torch import Tensor, nn

from ..nn import Candidates, HyperedgeConstruction, HyperedgeUpdate, Hypergraph, TypedAttention
from ..nn._parts import Resettable
from ..nn.lfh.hyperedge_construction import at_fixed_scale
from .architecture import Architecture

_CONTENT_WEIGHT, _FIRST_GAIN = 1.5, 0.5


def described(x: Tensor, content: Tensor) -> Tensor:
    """What Eqs. 4-6 reconstruct. Trained embeddings keep little but the class, so that by them
    alone every candidate would fit."""
    scale = _CONTENT_WEIGHT * x.shape[-1] ** 0.5
    return at_fixed_scale(x).add_(content.to(x.device, x.dtype), alpha=scale)


class HypergraphLayer(Resettable):
    """All nodes' embeddings [N, D] -> the masters' new ones [m, D], and their hypergraph.

    Args:
        architecture: the width, and the settings of Eqs. 4-15.
        node_types, sets: how many node types and candidate sets there are.
    """

    def __init__(self, architecture: Architecture, node_types: int, sets: int) -> None:
        super().__init__()
        self.architecture = arch = architecture
        self.construction = HyperedgeConstruction(
            arch.dimensions, sets, arch.steps, arch.lambda_, arch.norm_weight
        )
        self.update = HyperedgeUpdate()
        types = (node_types, sets) if arch.typed_attention else (1, 1)
        self.attention = TypedAttention(arch.dimensions, arch.heads, *types)
        self.gain = nn.Parameter(torch.tensor(_FIRST_GAIN)) if arch.residual else None

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.gain is not None:
            nn.init.constant_(self.gain, _FIRST_GAIN)

    def forward(
        self, x: Tensor, content: Tensor, candidates: Candidates, node_counts: tuple[int, ...]
    ) -> tuple[Tensor, Hypergraph]:
        hypergraph = self.construction(described(x, content), candidates)
        return self.attend(x, hypergraph, node_counts), hypergraph

    def attend(self, x: Tensor, hypergraph: Hypergraph, node_counts: tuple[int, ...]) -> Tensor:
        """Eqs. 8-15, on hyperedges that are built."""
        masters = hypergraph.candidates.masters.nodes
        attended = self.attention(*self._attention_inputs(x, hypergraph, node_counts))
        if self.architecture.attention == "all":
            attended = attended.index_select(0, masters)
        return (
            attended if self.gain is None else x.index_select(0, masters).lerp(attended, self.gain)
        )

    def matrices(self) -> list[Tensor]:
        """Those that could reshape the embeddings, and so overfit few labels."""
        return [self.construction.theta, self.attention.key, self.attention.mlp]

    def attention_weights(
        self, x: Tensor, hypergraph: Hypergraph, node_counts: tuple[int, ...]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Eq. 13: each attending node, the hyperedge, and their weights [n, H]."""
        inputs = self._attention_inputs(x, hypergraph, node_counts)
        (nodes, edges), weights = inputs[2].hyperedge_index, self.attention.weights(*inputs)
        if self.architecture.attention == "own":
            return hypergraph.candidates.masters.nodes[nodes], edges, weights
        return nodes[inputs[4]], edges[inputs[4]], weights[inputs[4]]

    def _attention_inputs(
        self, x: Tensor, hypergraph: Hypergraph, node_counts: tuple[int, ...]
    ) -> tuple[Any, ...]:
        candidates, weight = hypergraph.candidates, hypergraph.weight
        edges = self.update(x, candidates.incidence, weight)
        if self.architecture.attention == "all":
            return x, edges, candidates.incidence, node_counts, weight > 0
        masters, counts = candidates.masters
        return x.index_select(0, masters), edges, candidates.own, counts
