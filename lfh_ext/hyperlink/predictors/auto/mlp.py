"""Small MLPs, trained side by side on batches of their own."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim.adamw import adamw

_ROWS_AT_ONCE = 4096

Arrays = dict[str, np.ndarray]


class Settings(NamedTuple):
    widths: tuple[int, ...]
    """Of the hidden layers and the output."""
    learning_rate: float
    weight_decay: float
    dropout: float


def train_mlps(
    features: np.ndarray,
    batches: np.ndarray,
    loss: Callable[[Tensor, Tensor], Tensor],
    settings: Settings,
    rng: np.random.Generator,
) -> Arrays:
    """`features` are [examples, ..., F], and `batches` [steps, MLPs, size] numbers of examples.

    `loss` gets the outputs [MLPs, size, ..., outputs] of one step, and its numbers.
    """
    count, width = batches.shape[1], features.shape[-1]
    rows = features.reshape(-1, width)
    sample = _squeezed(torch.from_numpy(rows[rng.integers(len(rows), size=20_000)]))
    learned = {"centre": sample.mean(dim=0).numpy(), "scale": sample.std(dim=0).numpy() + 1e-4}
    inputs, layers = _standardised(features, learned), []
    for before, after in pairwise((width, *settings.widths)):
        start = rng.uniform(-1, 1, (count, before, after)) / np.sqrt(before)
        layers += [torch.tensor(start).float(), torch.zeros(count, 1, after).float()]
    masks = torch.tensor(rng.random((16 * batches.shape[2], width)) > settings.dropout).float()
    masks /= 1 - settings.dropout
    means, squares = ([torch.zeros_like(x.requires_grad_()) for x in layers] for _ in range(2))
    steps = [torch.zeros(()) for _ in layers]
    rates = np.interp(np.linspace(0, 1, len(batches)), (0, 0.3, 1), (0.04, 1, 0))
    for numbers, rate in zip(torch.from_numpy(batches), rates.tolist(), strict=True):
        first = rng.integers(len(masks) - numbers.numel())
        x = inputs.index_select(0, numbers.flatten()).view(numbers.numel(), -1, width)
        x *= masks[first : first + numbers.numel(), None]
        with torch.enable_grad():
            outputs = _forward(x.view(count, -1, width), layers)
            outputs = outputs.view(*numbers.shape, *features.shape[1:-1], -1)
            gradients = list(torch.autograd.grad(loss(outputs, numbers), layers))
        # The function, since the optimizer's class takes a second to import torch's compiler.
        adamw(
            layers, gradients, means, squares, [], steps, fused=True, amsgrad=False, maximize=False,
            beta1=0.9, beta2=0.999, eps=1e-8, lr=rate * settings.learning_rate,
            weight_decay=settings.weight_decay,
        )  # fmt: skip
    return learned | {f"layer{place}": x.detach().numpy() for place, x in enumerate(layers)}


def mlp_outputs(features: np.ndarray, learned: Arrays) -> np.ndarray:
    """[MLPs, examples, outputs]"""
    # In float64, so that a result does not depend on the batch that it is in.
    layers = [torch.tensor(learned[k]).double() for k in sorted(learned) if k.startswith("layer")]
    parts = np.split(features, range(_ROWS_AT_ONCE, len(features), _ROWS_AT_ONCE))
    outputs = [_forward(_standardised(x.astype(float), learned), layers) for x in parts]
    return torch.cat(outputs, dim=1).numpy()


def _forward(x: Tensor, layers: list[Tensor]) -> Tensor:
    for place in range(0, len(layers), 2):
        x = (F.silu(x) if place else x) @ layers[place] + layers[place + 1]
    return x


def _squeezed(x: Tensor) -> Tensor:
    return x.abs().div_(4).log1p_().copysign_(x)


def _standardised(features: np.ndarray, learned: Arrays) -> Tensor:
    x = _squeezed(torch.from_numpy(features)).sub_(torch.tensor(learned["centre"]))
    return x.div_(torch.tensor(learned["scale"])).clamp_(-5, 5)
