"""All that the engine asks of a task: outputs from embeddings, and how good they are."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from ..models import LFH
from ..nn.lfh.united_loss import label_losses
from .examples import Batch, Examples


class Head(nn.Module, ABC):
    """An LFH `model` with a task's last step on top.

    Attributes:
        output_scales: the validation loss is the least with the outputs times one of these. A task
            that calibrates afterwards gives several, so that overconfidence does not stop training.
    """

    output_scales: tuple[float, ...] = (1.0,)

    def __init__(self, model: LFH) -> None:
        super().__init__()
        self.model = model

    @abstractmethod
    def outputs(self, embeddings: Tensor, extras: Tensor) -> Tensor:
        """[n, outputs], from the embeddings [n, k, D] of each example's nodes."""

    @abstractmethod
    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """[n]"""

    @abstractmethod
    def accuracies(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """[n], from 0 to 1. They are shown as progress, and select nothing."""

    def num_observations(self, examples: Examples) -> int:
        """How many of the examples are evidence, against which `Schedule.prior` is weighed."""
        return len(examples.nodes)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Each example's outputs, and the reconstruction loss of its nodes."""
        _, embeddings, hypergraph = self.model(batch.inputs, batch.candidates, batch.historical)
        nodes = batch.examples.nodes
        outputs = self.outputs(_rows(embeddings, nodes), batch.examples.extras)
        return outputs, hypergraph and _rows(hypergraph.losses, nodes).mean(1)


class LogitHead(Head):
    """Cross-entropy, for targets that are classes [n], or 0 and 1 [n, C]."""

    output_scales = (0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return label_losses(outputs, targets)

    def accuracies(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if targets.dim() == 1:
            return outputs.argmax(1) == targets
        return ((outputs > 0) == targets).all(1)


def _rows(values: Tensor, nodes: Tensor) -> Tensor:
    """Of torch's two ways to gather, each has a gradient in a fixed order on one device alone."""
    if values.is_cuda:
        return values[nodes]
    return values.index_select(0, nodes.flatten()).unflatten(0, nodes.shape)
