"""Adam, with its second moment for each weight or for each tensor. An optimizer's `state` is all
that a step changes. It stays on the device, so that a step can be replayed there."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import _torch_private

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.99, 1e-12


class TensorAdam:
    """Adam moves every weight at one rate, so it learns a noise word as fast as a useful one.
    Here a tensor moves at that rate on average, and each weight in proportion to its gradient."""

    def __init__(self, parameters: Sequence[Tensor], rates: Sequence[float]) -> None:
        self._parameters, like = list(parameters), parameters[0]
        step_sizes = [rate * p.numel() ** 0.5 for p, rate in zip(parameters, rates, strict=True)]
        self._step_sizes, self._steps = like.new_tensor(step_sizes), like.new_zeros(())
        self._squares = torch.zeros_like(self._step_sizes)
        self._momenta = [torch.zeros_like(parameter) for parameter in parameters]
        self.state = [self._steps, self._squares, *self._momenta]

    def step(self, grads: list[Tensor]) -> None:
        self._steps += 1
        _torch_private.foreach_lerp_(self._momenta, grads, 1 - _BETA_1)
        self._squares.lerp_(torch.stack(_torch_private.foreach_norm(grads)).square(), 1 - _BETA_2)
        lengths = (self._squares / (1 - _BETA_2**self._steps)).sqrt() + _EPSILON
        factors = self._step_sizes / lengths / (1 - _BETA_1**self._steps)
        _torch_private.foreach_addcmul_(self._parameters, self._momenta, factors.unbind(), value=-1)


class Adam:
    """torch's, with its state made before the first step."""

    def __init__(self, parameters: Sequence[Tensor], rates: Sequence[float]) -> None:
        self._parameters, pairs = list(parameters), list(zip(parameters, rates, strict=True))
        groups = [{"params": [p for p, r in pairs if r == rate], "lr": rate} for rate in {*rates}]
        self._adam = torch.optim.Adam(groups, fused=True, capturable=parameters[0].is_cuda)
        for p in parameters:
            moments = {name: torch.zeros_like(p) for name in ("exp_avg", "exp_avg_sq")}
            self._adam.state[p] = {"step": torch.zeros((), device=p.device), **moments}
        self.state = [value for p in parameters for value in self._adam.state[p].values()]

    def step(self, grads: list[Tensor]) -> None:
        for parameter, grad in zip(self._parameters, grads, strict=True):
            parameter.grad = grad
        self._adam.step()
