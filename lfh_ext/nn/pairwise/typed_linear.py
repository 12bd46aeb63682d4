"""A linear map for each type of node."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .._parts import Resettable


class TypedLinear(Resettable):
    """Maps each type's rows, [n_t, in_widths[t]], and joins the results: [N, out_width]."""

    def __init__(self, in_widths: Sequence[int], out_width: int, bias: bool = True) -> None:
        super().__init__()
        self.maps = nn.ModuleList(XavierLinear(width, out_width, bias) for width in in_widths)

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat([linear(part) for linear, part in zip(self.maps, parts, strict=True)])


class XavierLinear(nn.Linear):
    """Starts with Xavier weights and no bias."""

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)
