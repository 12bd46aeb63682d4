"""Hyperedges that carry labels, under a metric that is learned through their solution."""

import torch
from torch import Tensor, nn

from ... import kernels
from .nearest import nearest
from .reconstruction import Hyperedges, incidence_of

_FIRST_GAIN = 5.0


class LabelCarrying(nn.Module):
    """Reconstructs a node from its nearest labelled nodes, and mixes their labels likewise.

    The coefficients sum to 1 and may be negative, so the labels are interpolated linearly.

    Args:
        width: of the features, which should be centred, with rows about 2 long.
        mixing: whether the metric may mix columns, or only scale them.
        candidates: members of each hyperedge.

    Example:
        >>> points, labels = torch.tensor([[-2.0], [-1.0], [1.0], [2.0]]), [0, 0, 1, 1]
        >>> logits = LabelCarrying(1)(torch.tensor([[-1.5], [1.2]]), points, torch.eye(2)[labels])
        >>> logits.argmax(1)
        tensor([0, 1])
    """

    def __init__(self, width: int, mixing: bool = True, candidates: int = 32) -> None:
        super().__init__()
        self.candidates = candidates
        self.log_scales = nn.Parameter(torch.zeros(width))
        self.mixing = nn.Parameter(torch.zeros(width, width)) if mixing else None
        self.log_penalty = nn.Parameter(torch.zeros(()))
        self.log_gain = nn.Parameter(torch.zeros(()))

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    @property
    def gain(self) -> Tensor:
        """From a mean of labels to logits."""
        return _FIRST_GAIN * (2 * self.log_gain).exp()

    def forward(
        self, x: Tensor, points: Tensor, labels: Tensor, exclude: Tensor | None = None
    ) -> Tensor:
        """Classifies nodes by the labelled `points`.

        Args:
            x, points: [n, width] and [m, width].
            labels: [m, C], the points' rows of 0 and 1.
            exclude: [n], each node's own row of the points, or -1. Training needs it, or a node
                would read its own label.

        Returns:
            [n, C] logits.
        """
        return self.gain * self.hyperedges(x, points, exclude).mean(labels)

    def hyperedges(self, x: Tensor, points: Tensor, exclude: Tensor | None = None) -> Hyperedges:
        """The members and coefficients that `forward` uses."""
        x, points = self.placed(x), self.placed(points)
        count = max(0, min(self.candidates, len(points) - 1))
        candidates = nearest(x, points, count, exclude=exclude, metric="euclidean")
        return self.among(candidates, x, points)

    def among(self, candidates: Tensor, x: Tensor, points: Tensor) -> Hyperedges:
        """The same for `candidates` [n, k] that are found, and rows that are `placed`."""
        incidence, penalty = incidence_of(candidates, len(points)), (3 * self.log_penalty).exp()
        solved = kernels.solve_affine(points, incidence, x, penalty)
        return Hyperedges(candidates, solved.view(candidates.shape))

    def placed(self, x: Tensor) -> Tensor:
        """Rows whose distances are those of the learned metric."""
        x = x * (2 * self.log_scales).exp()
        if self.mixing is None:
            return x
        return x.addmm(x, self.mixing.to(x.dtype), alpha=2 / x.shape[1] ** 0.5)
