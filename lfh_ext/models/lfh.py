"""Learning from heterogeneity: a network that builds its own typed hyperedges."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from ..graph import Graph
from ..nn import Candidates, HyperedgeConstruction, HyperedgeUpdate, Hypergraph, TypedAttention
from ..nn.typed_linear import xavier_linear
from .fusion import RelationalFusion

# Many weak words and few labels need the first; a few telling features need the second.
_DROPOUT_LEVELS = ((0.65, 0.9), (0.2, 0.2))


@dataclass(frozen=True)
class Architecture:
    """docs/model.md explains each field, and how it departs from the paper."""

    model: Literal["lfh", "fusion"] = "lfh"
    width: int = 64
    layers: int = 3
    heads: int = 4
    dropout: float | None = None
    word_dropout: float | None = None
    candidates: int | Literal["all"] = 10
    steps: int = 3
    error_weight: float = 0.3
    norm_weight: float = 0.2
    residual: bool = True

    def __post_init__(self) -> None:
        if self.model not in ("lfh", "fusion"):
            raise ValueError(f"model is {self.model!r}; expected 'lfh' or 'fusion'")
        for name in ("width", "heads", "candidates", "steps", "error_weight"):
            value = getattr(self, name)
            if (name, value) != ("candidates", "all") and not value > 0:
                raise ValueError(f"{name} is {value}; expected more than 0")

    def completions(self) -> list["Architecture"]:
        """With the open dropout rates filled in, heavily and then lightly."""
        completed = [
            replace(
                self,
                dropout=dropout if self.dropout is None else self.dropout,
                word_dropout=word_dropout if self.word_dropout is None else self.word_dropout,
            )
            for dropout, word_dropout in _DROPOUT_LEVELS
        ]
        return list(dict.fromkeys(completed))


class Output(NamedTuple):
    logits: Tensor
    """[N, classes]"""
    embeddings: Tensor
    """[N, width]"""
    hypergraph: Hypergraph | None
    """None for the fusion network alone."""


class LFH(nn.Module):
    """Eqs. 3-16. `graph` gives the types, relations and feature width; it is not kept."""

    def __init__(
        self, graph: Graph, num_classes: int, architecture: Architecture | None = None
    ) -> None:
        super().__init__()
        self.architecture = arch = (architecture or Architecture()).completions()[0]
        assert arch.dropout is not None and arch.word_dropout is not None
        types = len(graph.counts)
        self.fusion = RelationalFusion(
            graph, arch.width, arch.layers, arch.dropout, arch.word_dropout
        )
        self.classifier = nn.Sequential(
            nn.Dropout(arch.dropout), xavier_linear(arch.width, num_classes)
        )
        self.construction: HyperedgeConstruction | None = None
        if arch.model == "lfh":
            self.construction = HyperedgeConstruction(
                arch.width, types, arch.candidates, arch.steps, arch.error_weight, arch.norm_weight
            )
            self.update = HyperedgeUpdate()
            self.attention = TypedAttention(arch.width, arch.heads, types, types)

    @torch.no_grad()
    def find_candidates(self, graph: Graph) -> Candidates | None:
        """The candidates under the present weights. Call it in evaluation mode."""
        if self.construction is None:
            return None
        return self.construction.find_candidates(self.fusion(graph), graph)

    def forward(self, graph: Graph, candidates: Candidates | None = None) -> Output:
        """Without `candidates`, they are searched for afresh."""
        x, hypergraph = self.fusion(graph), None
        if self.construction is not None:
            hypergraph = self.construction(
                x, candidates or self.construction.find_candidates(x, graph)
            )
            inc, weight = hypergraph.incidence, hypergraph.weight
            attended = self.attention(x, self.update(x, inc, weight), inc, graph.counts, weight > 0)
            x = x + attended if self.architecture.residual else attended
        return Output(self.classifier(x), x, hypergraph)
