"""Eqs. 4-7, solved: hyperedges whose members reconstruct their master."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ... import kernels
from .candidates import incidence_of
from .nearest import nearest

_PENALTY = 0.1


class Hyperedges(NamedTuple):
    """One hyperedge for each of n masters.

    Attributes:
        candidates: [n, k] rows of the points that members were chosen from.
        coefficients: [n, k], with 0 for a candidate that is no member. A row sums to 1, or to 0
            where its master found no member.
    """

    candidates: Tensor
    coefficients: Tensor

    @classmethod
    def joined(cls, parts: Sequence["Hyperedges"], weights: Sequence[float]) -> "Hyperedges":
        """Each master's hyperedges as one, in the proportions `weights`."""
        scaled = [part.coefficients * weight for part, weight in zip(parts, weights, strict=True)]
        candidates = torch.cat([part.candidates for part in parts], dim=1)
        return cls(candidates, F.normalize(torch.cat(scaled, dim=1), p=1))

    def mean(self, values: Tensor) -> Tensor:
        """Eq. 8 without the master: [points, C] -> [n, C]."""
        incidence = incidence_of(self.candidates, len(values))
        return kernels.aggregate(values, incidence, self.coefficients.flatten(), "sum")


@torch.no_grad()
def reconstruct_nonnegative(
    masters: Tensor,
    points: Tensor,
    count: int = 30,
    exclude: Tensor | None = None,
    penalty: float = _PENALTY,
) -> Hyperedges:
    """For each master, the non-negative mixture of its nearest points that comes closest to it.

    Args:
        masters, points: [n, D] and [m, D], with rows of length 1 or 0.
        count: candidates for each master.
        exclude: [n], each master's own row of the points, or -1.
        penalty: on the squared coefficients. More gives more members.

    Returns:
        The hyperedges, with coefficients scaled to sum to 1.
    """
    candidates = nearest(masters, points, max(0, min(count, len(points) - 1)), exclude=exclude)
    return nonnegative_among(candidates, masters, points, penalty)


def nonnegative_among(
    candidates: Tensor, masters: Tensor, points: Tensor, penalty: float = _PENALTY
) -> Hyperedges:
    """As `reconstruct_nonnegative`, for `candidates` [n, k] that are found."""
    incidence = incidence_of(candidates, len(points))
    solved = kernels.solve_nonnegative(points, incidence, masters, penalty)
    return Hyperedges(candidates, F.normalize(solved.view(candidates.shape), p=1))
