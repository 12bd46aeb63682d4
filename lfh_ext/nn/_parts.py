"""What layers of every kind share."""

import torch
from torch import Tensor, nn


class Resettable(nn.Module):
    """A layer that has `reset_parameters()`, as PyG's have."""

    def reset_parameters(self) -> None:
        """Initialise every module inside afresh. A layer with its own parameters extends this."""
        _reset_children(self)


def _reset_children(module: nn.Module) -> None:
    for child in module.children():
        reset = getattr(child, "reset_parameters", None)
        _reset_children(child) if reset is None else reset()


def identities_(*parameters: Tensor) -> None:
    """Makes each a stack of identity matrices, in place."""
    for parameter in parameters:
        parameter.detach().copy_(torch.eye(parameter.shape[-1]))


def head_width(width: int, heads: int, name: str = "out_channels") -> int:
    """The width of each of the heads that share `width`, which the layer calls `name`."""
    if heads < 1 or width % heads:
        raise ValueError(f"{name} is {width}; expected a multiple of heads, {heads}")
    return width // heads
