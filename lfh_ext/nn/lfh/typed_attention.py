"""Eqs. 9-15: each node attends over the hyperedges that hold it, by their types."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ... import kernels
from ...incidence import Incidence
from .._parts import head_width, identities_
from ..pairwise.typed_linear import TypedLinear


class TypedAttention(nn.Module):
    """Eqs. 9-15: multi-head attention of nodes over hyperedges, with weights for each type.

    Nodes come type by type. So do hyperedges, with the same number of each type. Keys and the MLP
    start as the identity, so at first a node takes a mean of its hyperedges.

    Args:
        node_types, edge_types: how many types of node and of hyperedge there are.
        dropout: of the attention weights, in training.
    """

    def __init__(
        self, width: int, heads: int, node_types: int, edge_types: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.shape, self.dropout = (heads, head_width(width, heads, "width")), dropout
        self.query = TypedLinear([width] * node_types, width, bias=False)
        self.key = nn.Parameter(torch.eye(width).repeat(edge_types, 1, 1))
        self.theta = nn.Parameter(torch.eye(self.shape[1]).repeat(edge_types, 1, 1))
        self.mu = nn.Parameter(torch.ones(edge_types))
        self.mlp = nn.Parameter(torch.eye(width))

    def reset_parameters(self) -> None:
        self.query.reset_parameters()
        identities_(self.key, self.theta, self.mlp)
        nn.init.ones_(self.mu)

    def forward(
        self,
        x: Tensor,
        edges: Tensor,
        inc: Incidence,
        node_counts: Sequence[int],
        is_member: Tensor | None = None,
    ) -> Tensor:
        """Nodes [N, D], hyperedges [M, D] -> [N, D]. `is_member` [nnz] masks incidences."""
        attended = kernels.attention(
            *self._queries_and_keys(x, edges, node_counts),
            inc,
            self._by_type(edges, self.key),
            scale=x.shape[1] ** -0.5,
            bias=_mask(is_member, x.dtype),
            dropout=self.dropout if self.training else 0.0,
        )
        return F.elu(attended.flatten(1) @ self.mlp)

    def weights(
        self,
        x: Tensor,
        edges: Tensor,
        inc: Incidence,
        node_counts: Sequence[int],
        is_member: Tensor | None = None,
    ) -> Tensor:
        """Eq. 13, [nnz, H]: what `forward` weighs hyperedges by, but never stores."""
        logits = kernels.scores(*self._queries_and_keys(x, edges, node_counts), inc)
        mask = _mask(is_member, x.dtype)
        logits = logits * x.shape[1] ** -0.5 + (0 if mask is None else mask[:, None])
        return kernels.softmax(logits, inc)

    def _queries_and_keys(
        self, x: Tensor, edges: Tensor, node_counts: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        # Eq. 11's matrix and scale are folded into the projection, not applied to every hyperedge.
        mixers = self.theta.mT * self.mu[:, None, None]
        scoring = (self.key.view(len(self.key), -1, self.shape[1]) @ mixers).view_as(self.key)
        queries = self.query(x.split(list(node_counts) if len(self.query.maps) > 1 else len(x)))
        return queries.unflatten(1, self.shape), self._by_type(edges, scoring)

    def _by_type(self, edges: Tensor, maps: Tensor) -> Tensor:
        return (edges.view(len(maps), -1, edges.shape[1]) @ maps).view(-1, *self.shape)


def _mask(is_member: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    return None if is_member is None else torch.where(is_member, 0.0, -torch.inf).to(dtype)
