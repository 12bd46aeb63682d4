"""Brings the weights of one relation's links, such as ratings or amounts, to a common scale."""

from typing import NamedTuple

import torch
from torch import Tensor

_LEAST_STRENGTH, _LARGEST_SCORE = 0.05, 4.0


class WeightScale(NamedTuple):
    """Weights are compressed by `asinh(weight / unit)`, which is linear near 0 and logarithmic
    far from it. So their unit does not matter, and one huge amount does not drown the others.

    Attributes:
        unit: a small weight: a tenth of those that are not 0 are smaller. It is negative where
            none is positive, as with debits.
        size: the mean absolute value of the compressed weights.
        mean, spread: their mean and standard deviation.
    """

    unit: float
    size: float
    mean: float
    spread: float

    @classmethod
    def fit(cls, weights: Tensor) -> "WeightScale | None":
        """None where the weights tell nothing."""
        if not are_unequal(weights):
            return None
        given = weights[~weights.isnan()].double()
        sizes = given[given != 0].abs()
        unit = sizes.kthvalue(1 + len(sizes) // 10).values * (1 if (given > 0).any() else -1)
        logs = (given / unit).asinh()
        return cls(*map(float, (unit, logs.abs().mean(), logs.mean(), logs.std())))

    def strengths(self, weights: Tensor) -> Tensor:
        """How much each link counts in a mean: about 1, and little at or below 0."""
        logs = (weights.double() / self.unit).asinh()
        return (logs / self.size).nan_to_num(1).clamp(min=_LEAST_STRENGTH).float()

    def scores(self, weights: Tensor) -> Tensor:
        """Standard scores, so that a poor rating is evidence against. A missing weight has 0."""
        logs = (weights.double() / self.unit).asinh()
        scores = ((logs - self.mean) / self.spread).nan_to_num(0)
        return scores.clamp(-_LARGEST_SCORE, _LARGEST_SCORE).float()


def are_unequal(weights: Tensor) -> bool:
    """Whether those that are given differ by more than rounding."""
    given = weights[~weights.isnan()]
    return len(given) > 1 and bool(given.max() - given.min() > 1e-9 * given.abs().max())


def merge_repeats(index: Tensor, weights: Tensor, span: int) -> tuple[Tensor, Tensor]:
    """Each distinct edge of `index` [2, E] with the sum of its weights, or NaN if it has none."""
    codes, places = (index[0] * span + index[1]).unique(return_inverse=True)
    sums = torch.zeros(len(codes), dtype=torch.float64, device=index.device)
    is_given = sums.index_add(0, places, (~weights.isnan()).double()) > 0
    sums.index_add_(0, places, weights.double().nan_to_num(0))
    return torch.stack([codes // span, codes % span]), sums.where(is_given, torch.nan)
