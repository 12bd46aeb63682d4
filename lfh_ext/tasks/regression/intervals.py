"""Prediction intervals, by split conformal prediction on the validation nodes' errors."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

COVERAGE = 0.9
_ROWS_FOR_A_BAND, _MOST_BANDS, _FEWEST_FOR_TWO_BANDS, _FEWEST_FOR_TWO_TAILS = 150, 10, 40, 200
_PRIOR_ROWS = 5
"""Made-up errors of the usual size in each band, so that a band's spread is never 0."""
_TUNED = 8
"""About how many settings validation chose, which makes its errors a little too small."""


class Intervals(NamedTuple):
    """Errors often grow with the estimate, so they are counted in units of their local spread.

    Attributes:
        knots, spreads: some estimates in order, and the mean absolute error around each.
        below, above: the interval's reach, in spreads.
    """

    knots: list[float]
    spreads: list[float]
    below: float
    above: float

    @classmethod
    def fit(cls, estimates: Tensor, labels: Tensor) -> "Intervals":
        """From two or more validation nodes."""
        errors, count = (labels - estimates).double(), len(labels)
        bands = min(count // _ROWS_FOR_A_BAND + 1 + (count >= _FEWEST_FOR_TWO_BANDS), _MOST_BANDS)
        places = estimates.argsort(stable=True).tensor_split(bands)
        typical = max(float(errors.abs().median()), 0.1 * float(errors.abs().mean()), 1e-9)
        spreads = [_mean_size(errors[band].abs(), typical) for band in places]
        unit = cls([float(estimates[band].median()) for band in places], spreads, 1.0, 1.0)
        scores = errors / unit._spread(estimates) * (1 + (_TUNED + bands) / count) ** 0.5
        if count < _FEWEST_FOR_TWO_TAILS:
            below = above = _bound(scores.abs(), COVERAGE)
        else:
            below, above = (_bound(side * scores, (1 + COVERAGE) / 2) for side in (-1, 1))
        return unit._replace(below=max(below, 0.0), above=max(above, 0.0))

    def around(self, estimates: Tensor) -> tuple[Tensor, Tensor]:
        """The lower and upper ends."""
        spreads = self._spread(estimates)
        return estimates - self.below * spreads, estimates + self.above * spreads

    def _spread(self, estimates: Tensor) -> Tensor:
        return torch.from_numpy(np.interp(estimates.numpy(), self.knots, self.spreads))


def _mean_size(sizes: Tensor, typical: float) -> float:
    """The largest few count as the next one, so that no wild label widens a band."""
    total = sizes.clamp(max=sizes.kthvalue(max(1, int(0.98 * len(sizes)))).values).sum()
    return (float(total) + _PRIOR_ROWS * typical) / (len(sizes) + _PRIOR_ROWS)


def _bound(scores: Tensor, share: float) -> float:
    """What a further score stays under with this chance. Where there are too few scores to show
    that, they are taken for the sizes of normal errors."""
    rank = share * (len(scores) + 1)
    if rank <= len(scores):
        return float(np.interp(rank, np.arange(1, len(scores) + 1), scores.sort().values.numpy()))
    from scipy.special import stdtrit

    return stdtrit(len(scores), (1 + share) / 2).item() * math.sqrt(scores.square().mean())
