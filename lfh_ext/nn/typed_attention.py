"""Eqs. 9-15: each node attends over the hyperedges that hold it, by their types."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .. import kernels
from ..incidence import Incidence
from .typed_linear import TypedLinear, xavier_linear


class TypedAttention(nn.Module):
    """Nodes come type by type. So do hyperedges, with the same number of each type."""

    def __init__(
        self, width: int, heads: int, node_types: int, edge_types: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"width is {width}; expected a multiple of heads, {heads}")
        self.heads, self.dropout = heads, dropout
        self.query = TypedLinear([width] * node_types, width, bias=False)
        keys = [nn.init.xavier_uniform_(torch.empty(width, width)) for _ in range(edge_types)]
        self.key = nn.Parameter(torch.stack(keys))
        self.theta = nn.Parameter(torch.eye(width // heads).repeat(edge_types, 1, 1))
        self.mu = nn.Parameter(torch.ones(edge_types))
        self.mlp = nn.Sequential(xavier_linear(width, width), nn.ELU())

    def forward(
        self,
        x: Tensor,
        edges: Tensor,
        inc: Incidence,
        node_counts: Sequence[int],
        is_member: Tensor | None = None,
    ) -> Tensor:
        """Nodes [N, D], hyperedges [M, D] -> [N, D]. `is_member` [nnz] masks incidences."""
        types, width, _ = self.key.shape
        shape = (-1, self.heads, width // self.heads)
        by_type = edges.view(types, -1, width)
        # Eq. 11's matrix and scale are folded into the projection, not applied to every hyperedge.
        mixers = self.theta.mT * self.mu[:, None, None]
        scoring = (self.key.view(types, -1, shape[2]) @ mixers).view_as(self.key)
        bias = None if is_member is None else torch.where(is_member, 0.0, -torch.inf).to(x.dtype)
        attended = kernels.attention(
            self.query(x.split(list(node_counts))).view(shape),
            (by_type @ scoring).view(shape),
            inc,
            (by_type @ self.key).view(shape),
            scale=width**-0.5,
            bias=bias,
            dropout=self.dropout if self.training else 0.0,
        )
        return self.mlp(attended.flatten(1))
