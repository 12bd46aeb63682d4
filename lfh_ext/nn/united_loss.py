"""Eqs. 16 and 17."""

import torch.nn.functional as F
from torch import Tensor, nn


class UnitedLoss(nn.Module):
    """`(1 - alpha) * cross entropy + alpha * reconstruction`; or, given None, the first."""

    def __init__(self, alpha: float = 0.1) -> None:
        super().__init__()
        self.alpha = alpha

    def forward(self, logits: Tensor, labels: Tensor, reconstruction: Tensor | None) -> Tensor:
        label_loss = F.cross_entropy(logits, labels)
        if reconstruction is None:
            return label_loss
        return (1 - self.alpha) * label_loss + self.alpha * reconstruction
