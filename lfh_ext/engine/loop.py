"""The one training loop: over batches, of which a whole graph is one."""

import math
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .. import _torch_private
from ..models import LFH
from ..nn import UnitedLoss
from . import distributed
from .checkpoint import Checkpoint
from .cuda_graph import Replayed
from .examples import Batch
from .head import Head
from .loaders import FullGraphLoader, Loader
from .optimizer import Adam, TensorAdam
from .randomness import seeded
from .schedule import Schedule

_LEAST_PATIENCE, _EMA_STEPS = 8, 10
_RATE_MULTIPLIER_FROM_FEATURES = 3


class Epoch(NamedTuple):
    """What one epoch reached. `val_accuracy` weighs each class alike."""

    number: int
    loss: float
    val_loss: float
    val_accuracy: float


def best_of(history: list[Epoch]) -> Epoch:
    return min(history, key=lambda epoch: epoch.val_loss, default=Epoch(0, 0, math.inf, 0))


class TrainingLoop:
    """Trains a head and its model on a loader's batches.

    Args:
        decay: the weight, in the loss, of the parameters' squared distance from their start.

    Attributes:
        ema: what is validated and kept: the moving average of the head's weights, or with
            `average=False` the head itself.
    """

    def __init__(self, head: Head, loader: Loader, schedule: Schedule, decay: float) -> None:
        self.head, self.ema, self.loader = head, head, loader
        self._schedule, self._decay = schedule, decay
        if schedule.average:
            shared = (head.model.encoder, head.model._encoded)
            self.ema = deepcopy(head, {id(part): part for part in shared}).eval()
        self._parameters: list[Tensor] = [
            p for p in head.parameters() if p.requires_grad and p.numel()
        ]
        self._starts = [parameter.detach().clone() for parameter in self._parameters]
        optimizer = Adam if schedule.optimizer == "adam" else TensorAdam
        rates = _learning_rates(head.model, self._parameters, schedule)
        self._optimizer = optimizer(self._parameters, rates)
        self._united_loss = UnitedLoss(schedule.alpha)
        self._scales = torch.tensor(head.output_scales, device=head.model.device)[:, None, None]
        self._weights, self._averages = (
            [value for value in module.state_dict().values() if value.is_floating_point()]
            for module in (head, self.ema)
        )
        self._best = [value.clone() for value in self._averages]
        self._forward: nn.Module = head
        if distributed.count() > 1:
            self._forward = nn.parallel.DistributedDataParallel(head, find_unused_parameters=True)

    def run(
        self,
        seed: int = 0,
        on_epoch: Callable[[Epoch], None] = lambda epoch: None,
        checkpoint: Checkpoint | None = None,
        stops_early: bool = True,
    ) -> list[Epoch]:
        """Trains until the validation loss stalls, and leaves the head at its best epoch. Without
        `stops_early` it trains for all epochs, and keeps the last.

        Candidates and the random stream are renewed together, from the weights and from `seed`. So
        a checkpoint made just before needs to hold neither.
        """
        schedule, history = self._schedule, list[Epoch]()
        if checkpoint is not None and checkpoint.state:
            for name, value in self._state().items():
                value.copy_(checkpoint.state[name])
            history = [Epoch(*epoch) for epoch in checkpoint.facts["history"]]
        # Patience is meant for epochs of one step; epochs of many need fewer.
        least = min(_LEAST_PATIENCE, schedule.patience)
        patience, run_epoch = max(least, schedule.patience // self.loader.steps), self._runner()
        patience = patience if stops_early else schedule.epochs
        while len(history) < schedule.epochs and len(history) - best_of(history).number < patience:
            period, place = divmod(len(history), schedule.refresh_every)
            if place == 0:
                if checkpoint is not None and history:
                    checkpoint.save(self._state(), history=history)
                stream = seeded(hash((seed, period)) % 2**63, self.head.model.device)
                with stream:
                    self.loader.refresh(self.ema.model.eval())
            with stream:
                epoch = Epoch(len(history) + 1, *run_epoch(period).tolist())  # Waits for a GPU.
            if not math.isfinite(epoch.loss + epoch.val_loss):
                raise ValueError(
                    f"training diverged in epoch {epoch.number}; lower the learning rate"
                )
            history.append(epoch)
            if best_of(history) is epoch or not stops_early:
                _torch_private.foreach_copy_(self._best, self._averages)
            on_epoch(epoch)
        _torch_private.foreach_copy_(self._weights, self._best)
        self.head.eval().zero_grad()
        return history

    def epoch(self) -> Tensor:
        """[3]: the training loss, and the validation loss and accuracy. It waits for no GPU."""
        self.head.train()
        loss = torch.stack([self._step(batch) for batch in self.loader.training()]).mean()
        sums = [loss[None] / distributed.count(), self._validate(self.loader.validation())]
        totals = distributed.summed(torch.cat(sums))
        loss, weight, accuracy, losses = totals.split([1, 1, 1, len(self._scales)])
        return torch.cat([loss, losses.amin(0, keepdim=True) / weight, accuracy / weight])

    def loss(self, batch: Batch) -> Tensor:
        outputs, reconstruction = self._forward(batch)
        losses = self.head.losses(outputs, batch.examples.targets)
        return self._united_loss.combine(losses, reconstruction, batch.examples.weights)

    def _runner(self) -> Callable[[int], Tensor]:
        model = self.head.model
        # A module of the user's may wait for the GPU, which a replay cannot.
        is_static = isinstance(self.loader, FullGraphLoader) and model.fusion.is_ours
        if model.device.type == "cuda" and is_static:
            return Replayed(lambda period: self.epoch(), model.device)
        return lambda period: self.epoch()

    def _state(self) -> dict[str, Tensor]:
        """All that training changes. Copying into these restores it."""
        groups = {
            "weight": list(self.head.state_dict().values()),
            "average": self._averages,
            "best": self._best,
            "optimizer": self._optimizer.state,
        }
        return {f"{name}.{n}": v for name, values in groups.items() for n, v in enumerate(values)}

    def _step(self, batch: Batch) -> Tensor:
        self.head.zero_grad()
        loss = self.loss(batch)
        loss.backward()
        with torch.no_grad():
            grads = [torch.zeros_like(p) if p.grad is None else p.grad for p in self._parameters]
            if self._decay:
                moves = _torch_private.foreach_sub(self._parameters, self._starts)
                _torch_private.foreach_add_(grads, moves, alpha=2 * self._decay)
            self._optimizer.step(grads)
            if self.ema is not self.head:
                rate = 1 / max(_EMA_STEPS, self.loader.steps)
                _torch_private.foreach_lerp_(self._averages, self._weights, rate)
        return loss.detach()

    @torch.no_grad()
    def _validate(self, batches: Iterable[Batch]) -> Tensor:
        """Weighted sums: of 1, of the accuracy, and of the loss at each scale of the outputs."""
        totals = self._scales.new_zeros(2 + len(self._scales))
        for batch in batches:
            outputs, targets = self.ema.eval()(batch)[0], batch.examples.targets
            repeated = targets.expand(len(self._scales), *targets.shape).flatten(0, 1)
            losses = self.ema.losses((outputs * self._scales).flatten(0, 1), repeated)
            accuracies = self.ema.accuracies(outputs, targets)
            rows = torch.cat([torch.ones_like(accuracies), accuracies, losses])
            totals += (rows.view(len(totals), -1) * batch.examples.weights).sum(1)
        return totals


def _learning_rates(model: LFH, parameters: Sequence[Tensor], schedule: Schedule) -> list[float]:
    from_features = model.architecture.start == "features"
    rate = schedule.learning_rate * (_RATE_MULTIPLIER_FROM_FEATURES if from_features else 1)
    matrices = {p for layer in model.layers for p in layer.matrices()}
    return [rate * (schedule.hypergraph_pace if p in matrices else 1) for p in parameters]
