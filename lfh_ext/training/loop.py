"""The one training loop: over batches, of which a full graph is one."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..graph import Graph
from ..models import LFH, Output
from ..nn import Candidates, UnitedLoss


@dataclass(frozen=True)
class Schedule:
    """docs/model.md explains each field."""

    epochs: int = 100
    patience: int = 30
    learning_rate: float = 5e-3
    weight_decay: float = 0.0
    alpha: float = 0.1
    refresh_every: int = 10

    def __post_init__(self) -> None:
        for name in ("epochs", "patience", "learning_rate", "refresh_every"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} is {getattr(self, name)}; expected more than 0")


@dataclass
class Subgraph:
    """A graph with its latest candidates. Batches over the same graph share one."""

    graph: Graph
    candidates: Candidates | None = None
    searched: tuple[LFH, int] | None = None

    def run(self, model: LFH, period: int) -> Output:
        """The model's output, with its candidates searched for once in each period."""
        if self.searched != (model, period):
            was_training = model.training
            self.candidates, self.searched = (
                model.eval().find_candidates(self.graph),
                (model, period),
            )
            model.train(was_training)
        return model(self.graph, self.candidates)


class Batch(NamedTuple):
    subgraph: Subgraph
    nodes: Tensor
    labels: Tensor


class Epoch(NamedTuple):
    number: int
    loss: float
    val_loss: float
    val_accuracy: float


def fit(
    model: LFH,
    training: Iterable[Batch],
    validation: Iterable[Batch],
    schedule: Schedule,
    on_epoch: Callable[[Epoch], None],
) -> Epoch:
    """Train until the validation loss stalls. Restores the best epoch, and returns it."""
    optimizer = torch.optim.AdamW(
        model.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    united_loss = UnitedLoss(schedule.alpha)

    weights = list(model.state_dict().values())
    best_weights = [weight.clone() for weight in weights]
    best = Epoch(0, math.inf, math.inf, 0)
    for number in range(1, schedule.epochs + 1):
        period = (number - 1) // schedule.refresh_every
        loss = _train(model, training, period, optimizer, united_loss)
        figures = torch.stack([loss, *_validate(model, validation, period)])
        epoch = Epoch(number, *figures.tolist())  # The epoch's only wait for a GPU.
        if not math.isfinite(epoch.loss + epoch.val_loss):
            raise ValueError(f"training diverged in epoch {number}; lower the learning rate")
        on_epoch(epoch)
        if epoch.val_loss < best.val_loss:
            best = epoch
            torch._foreach_copy_(best_weights, weights)
        elif number - best.number >= schedule.patience:
            break
    torch._foreach_copy_(weights, best_weights)
    return best


def _train(
    model: LFH,
    batches: Iterable[Batch],
    period: int,
    optimizer: torch.optim.Optimizer,
    united_loss: UnitedLoss,
) -> Tensor:
    model.train()
    losses = []
    for subgraph, nodes, labels in batches:
        logits, _, hypergraph = subgraph.run(model, period)
        loss = united_loss(logits.index_select(0, nodes), labels, hypergraph and hypergraph.loss)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses).mean()


@torch.no_grad()
def _validate(model: LFH, batches: Iterable[Batch], period: int) -> tuple[Tensor, Tensor]:
    model.eval()
    parts = [(graph.run(model, period).logits[nodes], labels) for graph, nodes, labels in batches]
    logits, labels = (torch.cat(column) for column in zip(*parts, strict=True))
    return F.cross_entropy(logits, labels), (logits.argmax(1) == labels).float().mean()
