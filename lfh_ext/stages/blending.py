"""Mixes a stage's opinion into the answer, as far as validation supports it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._indices import sampled
from .base import Stage, Training
from .family import Family

_WEIGHTS = (0.25, 0.5, 0.75, 0.9, 1.0)
_COST_OF_A_CHANGE, _COST_OF_A_STAGE = 4.0, 2.0
"""In nats of validation loss: for each unit that a weight departs from the usual one, and for
using a stage that usually has none. They decide where validation nodes are few."""
_MOST_ROWS, _MOST_CELLS, _MOST_STEPS = 20_000, 2**19, 30


class Blend(NamedTuple):
    """
    Attributes:
        weight: the opinion's share of the probabilities.
        opinion_scale, scale: the inverse temperatures of the opinion, and of the mixture.
    """

    weight: float = 0.0
    opinion_scale: float = 1.0
    scale: float = 1.0

    def __call__(self, logits: Tensor, opinion: Tensor, base: Tensor, family: Family) -> Tensor:
        own, other = map(family.means, (logits, scaled(opinion, self.opinion_scale, base)))
        mixed = scaled(family.logits(own.lerp(other, self.weight)), self.scale, base)
        return logits.where(opinion[:, :1].isnan(), mixed)


class Validation:
    """Scores logits of the validation nodes `rows`, which are a sample where they are many.

    Args:
        logits: the answer so far, for `data.query`. Errors in numbers count against its errors.
    """

    def __init__(self, data: Training, logits: Tensor, most: int = _MOST_ROWS) -> None:
        most = min(most, max(200, _MOST_CELLS // data.num_classes))
        self.rows, self.labels = sampled(data.val, most), sampled(data.val_labels, most)
        self._data, self._weights = data, data.weights(self.labels)
        if data.family is Family.NUMBERS:
            self._weights /= (logits[self.rows, 0] - self.labels).square().mean().clamp(min=1e-8)

    def losses(self, logits: Tensor) -> Tensor:
        """Each node's, in nats, with classes weighing alike."""
        return self._data.family.smoothed_losses(logits, self.labels) * self._weights

    def loss(self, logits: Tensor, among: Tensor | slice = slice(None)) -> float:
        return float(self.losses(logits)[among].sum())

    def best_scale(self, logits_at: Callable[[float], Tensor]) -> tuple[float, float]:
        """The inverse temperature, and its loss. A prior holds it near 1 where nodes are few."""
        from scipy.optimize import minimize_scalar

        found = minimize_scalar(
            lambda log: self.loss(logits_at(math.exp(log))) + log**2 / 4,
            bounds=(-4, 4),
            method="bounded",
            options={"xatol": 0.02},
        )
        return math.exp(found.x), self.loss(logits_at(math.exp(found.x)))

    def calibration(self, logits: Tensor) -> float:
        """The inverse temperature of logits, of which some rows may be NaN."""
        base = self._data.base_logits
        logits = base.where(logits.isnan(), logits)
        return self.best_scale(lambda scale: scaled(logits, scale, base))[0]

    def best_weights(self, parts: Tensor, prior: float = 0.25) -> Tensor:
        """[k] positive weights for a sum of evidence [n, C, k], likewise held near 1."""

        def loss(logs: Tensor) -> Tensor:
            logits = self._data.base_logits + parts @ logs.exp()
            return self.losses(logits).sum() + prior * logs.square().sum()

        return minimised(loss, torch.zeros(parts.shape[2])).exp()

    def best_blend(
        self, stage: Stage, usual: float, logits: Tensor, opinion: Tensor
    ) -> tuple[float, Blend]:
        """The best blend and its cost, which may be that of weight 0. `usual` is a weight."""
        data = self._data
        opinion_scale = 1.0 if stage.gives_probabilities else self.calibration(opinion)

        def fitted(weight: float) -> tuple[float, Blend]:
            blend, base = Blend(weight, opinion_scale), data.base_logits
            mixed, is_silent = blend(logits, opinion, base, data.family), opinion.isnan()
            scale, loss = self.best_scale(lambda s: logits.where(is_silent, scaled(mixed, s, base)))
            cost = _COST_OF_A_CHANGE * abs(weight - usual) + _COST_OF_A_STAGE * (not usual)
            return loss + cost, blend._replace(scale=scale)

        unused = self.loss(logits) + _COST_OF_A_CHANGE * usual, Blend()
        return min(unused, *map(fitted, _WEIGHTS))


def scaled(logits: Tensor, scale: float, base: Tensor) -> Tensor:
    """Further from the answer without evidence, or nearer to it."""
    return base.lerp(logits, scale)


def minimised(loss: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    """By a few steps of L-BFGS."""
    from scipy.optimize import minimize

    def with_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            value = loss(point := torch.tensor(flat).float().view_as(start).requires_grad_())
        return value.item(), torch.autograd.grad(value, point)[0].double().numpy().ravel()

    options = {"maxiter": _MOST_STEPS, "ftol": 1e-5}
    found = minimize(
        with_gradient, start.numpy().ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return torch.tensor(found.x).float().view_as(start)
