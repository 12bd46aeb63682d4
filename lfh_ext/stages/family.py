"""What the labels are, which decides what logits mean."""

from enum import StrEnum

import torch
import torch.nn.functional as F
from torch import Tensor

from ..nn.lfh.united_loss import label_losses


class Family(StrEnum):
    """As in a generalised linear model. A number has one column of logits, which is its estimate
    in standard units."""

    CLASSES = "classes"
    SEVERAL = "several"
    NUMBERS = "numbers"

    @classmethod
    def of(cls, labels: Tensor) -> "Family":
        """Of integers [n], 0 and 1 [n, C], or floats [n]."""
        if labels.dim() == 2:
            return cls.SEVERAL
        return cls.NUMBERS if labels.is_floating_point() else cls.CLASSES

    def means(self, logits: Tensor) -> Tensor:
        """The expected `targets`: probabilities, or the numbers themselves."""
        if self is Family.NUMBERS:
            return logits
        return logits.sigmoid() if self is Family.SEVERAL else logits.softmax(-1)

    def logits(self, means: Tensor) -> Tensor:
        """The inverse of `means`."""
        if self is Family.NUMBERS:
            return means
        return means.logit(1e-6) if self is Family.SEVERAL else means.clamp(min=1e-9).log()

    def targets(self, labels: Tensor, width: int) -> Tensor:
        """[n, width]: rows of 0 and 1, or a column of numbers."""
        rows = F.one_hot(labels, width) if self is Family.CLASSES else labels
        return rows.float().view(len(labels), width)

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """[n]: cross-entropy, or half the squared error."""
        if self is Family.NUMBERS:
            return (logits[:, 0] - labels).square() / 2
        return label_losses(logits, labels)

    def smoothed_losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """As in Platt scaling, classes are smoothed by one made-up error, so that a small set
        which happens to be all right does not claim certainty."""
        smoothing = 2 / (labels.numel() + 2)
        if self is Family.CLASSES:
            return F.cross_entropy(logits, labels, label_smoothing=smoothing, reduction="none")
        if self is Family.SEVERAL:
            labels = labels.to(logits.dtype) * (1 - smoothing) + smoothing / 2
        return self.losses(logits, labels)


def class_shares(labels: Tensor, count: int) -> Tensor:
    """[count]: each class's size against the mean, but no less than a tenth, as a rarer one would
    be noise. Labels of the other families have 1."""
    if Family.of(labels) is not Family.CLASSES:
        return torch.ones(count)
    return (labels.bincount(minlength=count) * count / len(labels)).clamp(min=0.1)


def balancing_weights(labels: Tensor, shares: Tensor) -> Tensor:
    """[n], 1 on average, under which classes of these `class_shares` weigh alike."""
    if Family.of(labels) is not Family.CLASSES:
        return torch.ones(len(labels))
    weights = 1 / shares[labels]
    return weights / weights.mean()
