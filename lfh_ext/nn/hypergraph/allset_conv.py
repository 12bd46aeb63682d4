"""Pooling by the Set Transformer's attention. allset.py has the AllSet authors' own layers."""

import torch
from torch import Tensor, nn

from ... import kernels
from .._parts import head_width
from .layer import HypergraphModule, Structure
from .mlp import norm_steps
from .sparse_linear import Features, SparseLinear, folded, project


class AllSetAttention(HypergraphModule):
    """From nodes to hyperedges or, with `to_nodes`, from hyperedges to nodes.

    With S a set's rows: `Y = LN(seed + softmax(seed . K(S) / sqrt(head width)) V(S))` head by head,
    and the result is `LN(Y + MLP(Y))`.

    Args:
        in_channels, out_channels: the widths.
        heads: they share `out_channels`.
        dropout: of the attention weights.
        to_nodes: pool each node's hyperedges.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        dropout: float = 0.0,
        to_nodes: bool = False,
    ) -> None:
        super().__init__()
        self.dropout, self.to_nodes = dropout, to_nodes
        seed = torch.empty(heads, head_width(out_channels, heads))
        self.seed = nn.Parameter(nn.init.xavier_uniform_(seed))
        self.key = nn.Linear(in_channels, out_channels, bias=False)
        self.value = SparseLinear(in_channels, out_channels)
        self.mlp = nn.Sequential(
            SparseLinear(out_channels, out_channels),
            nn.ReLU(),
            SparseLinear(out_channels, out_channels),
        )
        self.pooled_norm, self.out_norm = nn.LayerNorm(out_channels), nn.LayerNorm(out_channels)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.xavier_uniform_(self.seed)

    def forward(self, x: Features, hyperedge_index: Structure, count: int | None = None) -> Tensor:
        """x [N, in] -> [M, out], or with `to_nodes` [M, in] -> [N, out]. For a raw index, `count`
        is the number of output rows; by default one more than the largest id."""
        inc = self.incidence(x, hyperedge_index, count, transposed=self.to_nodes)
        x = self.value.prepared(x)
        sets = inc if self.to_nodes else inc.T
        heads, width = self.seed.shape
        # All sets share one query, so it is folded into the keys' projection: a logit for each row.
        logits = project(x, folded(self.seed * width**-0.5, self.key.weight))
        values = self.value(x).view(x.shape[0], heads, width)
        dropout = self.dropout if self.training else 0.0
        pooled = kernels.additive_attention(
            None, logits, sets, values, negative_slope=1.0, dropout=dropout
        )
        pooled = pooled.flatten(1)
        pooled = kernels.epilogue(pooled, bias=self.seed.flatten(), **norm_steps(self.pooled_norm))
        return kernels.epilogue(self.mlp(pooled), residual=pooled, **norm_steps(self.out_norm))


class AllSetConv(HypergraphModule):
    """`AllSetAttention` from nodes to hyperedges, a ReLU, and back. [N, in] -> [N, out].

    It is not the AllSet authors' function, which is `AllSetTransformerConv`: it scales the logits
    rather than pass them through LeakyReLU, and has no ReLU after its MLPs.

    Args:
        in_channels, out_channels, heads, dropout: of both attentions.
    """

    def __init__(
        self, in_channels: int, out_channels: int, heads: int = 1, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.to_edges = AllSetAttention(in_channels, out_channels, heads, dropout)
        self.to_nodes = AllSetAttention(out_channels, out_channels, heads, dropout, to_nodes=True)

    def forward(
        self, x: Features, hyperedge_index: Structure, num_edges: int | None = None
    ) -> Tensor:
        inc = self.incidence(x, hyperedge_index, num_edges)
        return self.to_nodes(self.to_edges(x, inc).relu(), inc)
