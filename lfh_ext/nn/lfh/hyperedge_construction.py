"""Eqs. 4-8: each master gathers a hyperedge of each type, by reconstructing itself from it."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ... import kernels
from ...incidence import Incidence
from .._parts import Resettable, identities_
from .candidate_search import CandidateSearch
from .candidates import Candidates

_TINY = 1e-12


class Hypergraph(NamedTuple):
    """Hyperedges over their candidates, among which non-members have weight 0."""

    candidates: Candidates
    weight: Tensor
    """Eq. 7, for each incidence of the candidates: 1 for a master, and 0 for a non-member."""
    losses: Tensor
    """Eq. 6 for each master, as a mean over its hyperedges."""

    @property
    def incidence(self) -> Incidence:
        return self.candidates.incidence

    @property
    def loss(self) -> Tensor:
        return self.losses.mean()

    def is_member(self) -> Tensor:
        """[M, 1 + k]: which candidates were chosen."""
        return (self.weight.view_as(self.candidates.present) > 0) & self.candidates.present


class HyperedgeConstruction(nn.Module):
    """Eqs. 4-7: embeddings [N, width] and `Candidates` -> a `Hypergraph`.

    Coefficients are `steps` proximal gradient steps, from zero, on each hyperedge's own term of
    Eq. 6. So they are a function of the embeddings, lie in [0, 1], and have exact zeros.

    Args:
        num_sets: how many candidate sets there are.
        steps: with 0 nothing is selected: every candidate is a member, and all weigh alike.
        error_weight: lambda. A candidate enters only if `lambda * sqrt(width) * cosine > 1`.
        norm_weight: gamma.
    """

    def __init__(
        self,
        width: int,
        num_sets: int,
        steps: int = 3,
        error_weight: float = 0.2,
        norm_weight: float = 0.2,
    ) -> None:
        super().__init__()
        self.theta = nn.Parameter(torch.eye(width).repeat(num_sets, 1, 1))
        self.steps, self.error_weight, self.norm_weight = steps, error_weight, norm_weight

    def find_candidates(self, x: Tensor, search: CandidateSearch) -> Candidates:
        """The costly search, which training repeats only now and then."""
        x, theta = at_fixed_scale(x.detach()), self.theta.to(x.device)
        return search(x, lambda number: at_fixed_scale(x[search.masters.nodes] @ theta[number]))

    def reset_parameters(self) -> None:
        identities_(self.theta)

    def forward(self, x: Tensor, candidates: Candidates) -> Hypergraph:
        x = at_fixed_scale(x)
        masters = x.index_select(0, candidates.masters.nodes)
        targets = at_fixed_scale(masters @ self.theta).flatten(0, 1)
        coefficients = self._coefficients(x, targets, candidates)
        errors = kernels.reconstruct(x, candidates.incidence, coefficients.flatten(), targets)
        penalties = coefficients.sum(1) + self.norm_weight * _lengths(coefficients)[:, 0]
        losses = (self.error_weight * errors + penalties).view(len(self.theta), -1).mean(0)
        weight = F.pad(coefficients[:, 1:], (1, 0), value=1.0).flatten()
        return Hypergraph(candidates, weight, losses)

    def _coefficients(self, x: Tensor, targets: Tensor, candidates: Candidates) -> Tensor:
        inc, present = candidates.incidence, candidates.present
        # With k candidates, steps of |residual| / (lambda * k * width) never raise the objective.
        rate = present / (present.sum(1, keepdim=True).clamp(min=1) * x.shape[1]).to(x.dtype)
        if not self.steps:
            return rate * x.shape[1]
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


class HyperedgeUpdate(Resettable):
    """Eq. 8: the weighted mean of each hyperedge's nodes. [N, D] -> [M, D]."""

    def forward(self, x: Tensor, inc: Incidence, weight: Tensor | None = None) -> Tensor:
        return kernels.aggregate(x, inc, weight, "mean")


def _lengths(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=1, keepdim=True)


def at_fixed_scale(x: Tensor) -> Tensor:
    """Rows of length sqrt(width); otherwise Eq. 6 would shrink them to 0."""
    return F.layer_norm(x, x.shape[-1:])
