"""Eqs. 4-7: each node gathers a hyperedge of each type, by reconstructing itself from it."""

from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import kernels
from ..graph import Graph
from ..incidence import Incidence
from .candidates import Candidates, nearest_candidates

_TINY = 1e-12


class Hypergraph(NamedTuple):
    candidates: Candidates
    weight: Tensor
    """Eq. 7, for each incidence of the candidates: 1 for a master, and 0 for a non-member."""
    loss: Tensor
    """Eq. 6, as a mean over hyperedges."""

    @property
    def incidence(self) -> Incidence:
        return self.candidates.incidence

    def is_member(self) -> Tensor:
        """[M, 1 + k]: which candidates were chosen."""
        return (self.weight.view_as(self.candidates.present) > 0) & self.candidates.present


class HyperedgeConstruction(nn.Module):
    """Coefficients are `steps` proximal gradient steps, from zero, on each hyperedge's own term of
    Eq. 6. So they are a function of the embeddings, lie in [0, 1], and have exact zeros.

    Args:
        candidates: for each master and type; "all" is every other node of the type.
        error_weight: lambda. A candidate enters only if `lambda * sqrt(width) * cosine > 1`.
        norm_weight: gamma.
    """

    def __init__(
        self,
        width: int,
        num_types: int,
        candidates: int | Literal["all"] = 10,
        steps: int = 3,
        error_weight: float = 0.2,
        norm_weight: float = 0.2,
    ) -> None:
        super().__init__()
        self.theta = nn.Parameter(torch.eye(width).repeat(num_types, 1, 1))
        self.candidates, self.steps = candidates, steps
        self.error_weight, self.norm_weight = error_weight, norm_weight

    def find_candidates(self, x: Tensor, graph: Graph) -> Candidates:
        """The costly search, which training repeats only now and then."""
        count = graph.num_nodes if self.candidates == "all" else self.candidates
        with torch.no_grad():
            return nearest_candidates(*self._at_fixed_scale(x), graph, count)

    def forward(self, x: Tensor, candidates: Candidates) -> Hypergraph:
        x, targets = self._at_fixed_scale(x)
        targets = targets.flatten(0, 1)
        coefficients = self._coefficients(x, targets, candidates)
        errors = kernels.reconstruct(x, candidates.incidence, coefficients.flatten(), targets)
        penalties = coefficients.sum(1) + self.norm_weight * _lengths(coefficients)[:, 0]
        weight = F.pad(coefficients[:, 1:], (1, 0), value=1.0).flatten()
        return Hypergraph(candidates, weight, (self.error_weight * errors + penalties).mean())

    def _at_fixed_scale(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Embeddings and targets of length sqrt(width); otherwise Eq. 6 would shrink them to 0."""
        x = F.layer_norm(x, x.shape[1:])
        return x, F.layer_norm(x @ self.theta, x.shape[1:])

    def _coefficients(self, x: Tensor, targets: Tensor, candidates: Candidates) -> Tensor:
        inc, present = candidates
        # With k candidates, steps of |residual| / (lambda * k * width) never raise the objective.
        rate = present / (present.sum(1, keepdim=True).clamp(min=1) * x.shape[1]).to(x.dtype)
        l1_rate = rate / self.error_weight
        l2_rate = l1_rate.amax(1, keepdim=True) * self.norm_weight
        coefficients, residuals = torch.zeros_like(rate), targets
        for step in range(self.steps):
            if step:
                residuals = targets - kernels.aggregate(x, inc, coefficients.flatten(), "sum")
            errors = _lengths(residuals)
            pulls = kernels.scores(x[:, None], residuals[:, None], inc).view_as(rate)
            moved = coefficients.addcmul(rate, pulls).addcmul(l1_rate, errors, value=-1).relu()
            shrink = (1 - l2_rate * errors / (_lengths(moved) + _TINY)).relu()
            coefficients = (moved * shrink).clamp(max=1)
        return coefficients


def _lengths(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=1, keepdim=True)
