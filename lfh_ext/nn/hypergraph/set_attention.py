"""Attention within hyperedges, by the Set Transformer's block (Lee et al., 2019)."""

from torch import Tensor, nn

from ... import kernels
from .._parts import head_width
from .layer import HypergraphModule, Structure
from .mlp import norm_steps
from .sparse_linear import Features, SparseLinear


class SetAttentionConv(HypergraphModule):
    """The members of each hyperedge attend to one another, which gives a row for each incidence.

    With Q, K and V projected from a hyperedge's members, `Y = LN(Q + softmax(Q K^T / s) V)` head by
    head, and their rows are `LN(Y + ReLU(linear(Y)))`. As in the authors' code, s is the root of
    `out_channels`, not of a head's width. No pair of members is stored.

    Args:
        in_channels, out_channels: the widths.
        heads: they share `out_channels`.
        layer_norm: whether there is any LN.
        aggr: how a node's rows become one: any `reduce` of `kernels.reduce`. With None, the result
            has a row for each incidence, as labels that depend on the hyperedge need.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        layer_norm: bool = True,
        aggr: str | None = "mean",
    ) -> None:
        super().__init__()
        self.heads, self.width, self.aggr = heads, head_width(out_channels, heads), aggr
        self.fc_q, self.fc_k, self.fc_v = (
            SparseLinear(in_channels, out_channels) for _ in range(3)
        )
        self.fc_o = SparseLinear(out_channels, out_channels)
        self.ln0, self.ln1 = (
            nn.LayerNorm(out_channels) if layer_norm else nn.Identity() for _ in range(2)
        )

    def forward(
        self, x: Features, hyperedge_index: Structure, num_edges: int | None = None
    ) -> Tensor:
        """x [N, in_channels], dense or sparse -> [N, out_channels], or [nnz, out_channels]."""
        inc, x = self.incidence(x, hyperedge_index, num_edges), self.fc_q.prepared(x)
        query, key, value = (
            kernels.gather(linear(x), inc).unflatten(1, (self.heads, self.width))
            for linear in (self.fc_q, self.fc_k, self.fc_v)
        )
        scale = (self.heads * self.width) ** -0.5
        rows = kernels.self_attention(query, key, value, inc, scale=scale).flatten(1)
        rows = kernels.epilogue(rows, residual=query.flatten(1), **norm_steps(self.ln0))
        rows = kernels.epilogue(
            self.fc_o(rows), activation="relu", residual=rows, **norm_steps(self.ln1)
        )
        return rows if self.aggr is None else kernels.reduce(rows, inc.T, self.aggr)
