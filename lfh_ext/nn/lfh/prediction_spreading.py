"""Hyperedges that carry predictions."""

import torch
from torch import Tensor, nn

from .._parts import Resettable
from .reconstruction import Hyperedges, reconstruct_nonnegative


class PredictionSpreading(Resettable):
    """Mixes each node's probabilities with those of the nodes that best reconstruct its features.

    Labelled nodes pass on their labels. Their own output comes from one round alone, in which
    their label cannot return to them. It has no parameters.

    Args:
        strength: the members' share of a node's output.
        rounds: how often probabilities are passed on.
        candidates: the nearest nodes, from which members are chosen.

    Example:
        >>> x = torch.tensor([[1.0, 0.1], [1.0, 0.0], [1.0, -0.1], [-1.0, 0.0]])
        >>> unsure, labels = torch.full((4, 2), 0.5), torch.tensor([[1.0, 0.0]])
        >>> PredictionSpreading()(x, unsure, torch.tensor([0]), labels)[:, 0] > 0.51
        tensor([False,  True,  True, False])
    """

    def __init__(self, strength: float = 0.75, rounds: int = 2, candidates: int = 30) -> None:
        super().__init__()
        self.strength, self.rounds, self.candidates = strength, rounds, candidates

    def forward(self, x: Tensor, probabilities: Tensor, labelled: Tensor, labels: Tensor) -> Tensor:
        """Spreads among one set of nodes.

        Args:
            x: [n, D], what the hyperedges reconstruct.
            probabilities: [n, C], from any classifier.
            labelled, labels: some nodes, and their rows of 0 and 1.

        Returns:
            [n, C] probabilities.
        """
        x, own = nn.functional.normalize(x), torch.arange(len(x), device=x.device)
        hyperedges = reconstruct_nonnegative(x, x, self.candidates, own)
        first = probabilities.index_copy(0, labelled, labels)
        spread = self._mixed(hyperedges, probabilities, self.messages(hyperedges, first, labelled))
        return spread.index_copy(
            0, labelled, self._mixed(hyperedges, probabilities, first)[labelled]
        )

    def messages(self, hyperedges: Hyperedges, first: Tensor, labelled: Tensor) -> Tensor:
        """What each node passes on in the last round, given what it does in the `first`."""
        messages = first
        for _ in range(self.rounds - 1):
            messages = self._mixed(hyperedges, first, messages).index_copy(
                0, labelled, first[labelled]
            )
        return messages

    def _mixed(self, hyperedges: Hyperedges, own: Tensor, messages: Tensor) -> Tensor:
        share = self.strength * hyperedges.coefficients.sum(1, keepdim=True)
        return (1 - share) * own + self.strength * hyperedges.mean(messages)
