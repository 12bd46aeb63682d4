"""Where to draw the lines between classes of unequal size."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._indices import sampled

_MOST_ROWS, _MOST_CELLS, _MOST_CLASSES_ALONE = 10_000, 2**18, 32
_STEPS, _SWEEPS = (0.0, -0.1, 0.1, -0.25, 0.25, -0.5, 0.5), 2
_ACCURACY_WEIGHT = 0.25
_ROWS_AS_GOOD_AS_CALIBRATION = 10_000
_SOFTNESS = 0.1
"""A row near a line counts partly for both sides, so that the line does not follow single rows."""


def best_offsets(val: Tensor, others: Tensor, labels: Tensor, log_shares: Tensor) -> Tensor:
    """[C] to add to log probabilities, for the best macro-F1, with some weight on accuracy.

    A search on a few hundred labels mostly fits their noise. So this maximises the score that the
    calibrated probabilities themselves expect, and the labels count as far as they are many.

    Args:
        val, others: the probabilities of the validation nodes, and of nodes without a known label.
        labels: the validation nodes' classes.
        log_shares: of the classes in training.
    """
    count = len(log_shares)
    most = min(_MOST_ROWS, max(_MOST_CELLS // count, 100))
    share = len(labels) / (len(labels) + _ROWS_AS_GOOD_AS_CALIBRATION)
    val, labels, others = (sampled(part, most) for part in (val, labels, others))
    chances = torch.cat([val, others])
    truth = chances * ((1 - share) / len(chances))
    truth[: len(val)] += F.one_hot(labels, count) * (share / len(val))
    # A row for each class, since torch reduces a few long rows faster than many short ones.
    logs, truth = chances.clamp(min=1e-12).log().T.contiguous(), truth.T.contiguous()
    weights, sizes = truth.sum(0), truth.sum(1)

    def score(offsets: Tensor) -> float:
        chosen = ((logs + offsets[:, None]) / _SOFTNESS).softmax(0)
        right, given = (chosen * truth).sum(1), chosen @ weights
        macro_f1 = (2 * right / (sizes + given).clamp(min=1e-12)).mean()
        return float(macro_f1 + _ACCURACY_WEIGHT * right.sum())

    offsets = max((-power * log_shares for power in torch.linspace(0, 1, 11)), key=score)
    for direction in [*torch.eye(count)] * _SWEEPS if count <= _MOST_CLASSES_ALONE else ():
        offsets = max((offsets + step * direction for step in _STEPS), key=score)
    return offsets
