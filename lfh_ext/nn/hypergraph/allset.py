"""AllDeepSets and AllSetTransformer (Chien et al., 2022), as their authors' code computes them."""

import torch
from torch import Tensor, nn

from ... import kernels
from ...incidence import Incidence
from .._parts import head_width
from .layer import HypergraphModule, IndexCache, Structure
from .mlp import MLP, norm_steps
from .sparse_linear import Features, SparseLinear, folded, prepared, project


class _AllSetLayer(HypergraphModule):
    to_edges: nn.Module
    to_nodes: nn.Module

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.dropout, self._features = dropout, IndexCache()

    def forward(
        self, x: Features, hyperedge_index: Structure, num_edges: int | None = None
    ) -> Tensor:
        """x [N, in_channels], dense or sparse -> [N, out_channels]."""
        inc = self.incidence(x, hyperedge_index, num_edges)
        dropout = self.dropout if self.training else 0.0
        edges = self.to_edges(prepared(x, self._features), inc, dropout)
        return self.to_nodes(edges, inc.T, dropout)


class AllDeepSetsConv(_AllSetLayer):
    """`f_dec(aggr f_enc(x))` from nodes to hyperedges, and another back.

    A ReLU and dropout follow each of the four MLPs.

    Args:
        in_channels, out_channels: the widths.
        mlp_layers, dropout, layer_norm, input_norm: of the MLPs; see `MLP`.
        aggr: any `reduce` of `kernels.aggregate`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        mlp_layers: int = 2,
        dropout: float = 0.5,
        aggr: str = "sum",
        layer_norm: bool = True,
        input_norm: bool = True,
    ) -> None:
        super().__init__(dropout)

        def mlp(width: int) -> MLP:
            options = (mlp_layers, dropout, layer_norm, input_norm)
            return MLP(width, out_channels, out_channels, *options)

        self.to_edges = _DeepSet(mlp(in_channels), mlp(out_channels), aggr)
        self.to_nodes = _DeepSet(mlp(out_channels), mlp(out_channels), aggr)


class _DeepSet(nn.Module):
    def __init__(self, f_enc: MLP, f_dec: MLP, aggr: str) -> None:
        super().__init__()
        self.f_enc, self.f_dec, self.aggr = f_enc, f_dec, aggr

    def forward(self, x: Features, inc: Incidence, dropout: float) -> Tensor:
        x = kernels.epilogue(self.f_enc(x), activation="relu", dropout=dropout)
        if x.dtype == torch.float16 and torch.is_autocast_enabled(x.device.type):
            x = x.float()  # A large hyperedge's sum overflows.
        x = self.f_dec(kernels.aggregate(x, inc, reduce=self.aggr))
        return kernels.epilogue(x, activation="relu", dropout=dropout)


class AllSetTransformerConv(_AllSetLayer):
    """Pooling by attention from nodes to hyperedges, and back. A ReLU and dropout follow each.

    With S a set's rows, `Y = LN(seed + softmax(LeakyReLU(seed . K(S))) V(S))` head by head, and
    the pooled row is `LN(Y + ReLU(MLP(Y)))`.

    Args:
        in_channels, out_channels: the widths.
        heads: they share `out_channels`.
        mlp_layers: the MLP's depth.
        dropout: of the pooled rows.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        mlp_layers: int = 2,
        dropout: float = 0.5,
    ) -> None:
        super().__init__(dropout)
        self.to_edges = _SeedAttention(in_channels, out_channels, heads, mlp_layers)
        self.to_nodes = _SeedAttention(out_channels, out_channels, heads, mlp_layers)


class _SeedAttention(nn.Module):
    """Its `state_dict` is that of the authors' `PMA`."""

    def __init__(self, in_channels: int, channels: int, heads: int, mlp_layers: int) -> None:
        super().__init__()
        self.att_r = nn.Parameter(torch.empty(1, heads, head_width(channels, heads)))
        self.lin_K, self.lin_V = (SparseLinear(in_channels, channels) for _ in range(2))
        self.rFF = MLP(channels, channels, channels, mlp_layers, layer_norm=False)
        self.ln0, self.ln1 = nn.LayerNorm(channels), nn.LayerNorm(channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for module in (self.lin_K, self.lin_V, self.rFF, self.ln0, self.ln1):
            module.reset_parameters()
        for weight in (self.lin_K.weight, self.lin_V.weight, self.att_r):
            nn.init.xavier_uniform_(weight)

    def forward(self, x: Features, inc: Incidence, dropout: float) -> Tensor:
        # All sets share one query, so it is folded into the keys' projection: a logit for each row.
        seed = self.att_r.squeeze(0)
        bias = (seed * self.lin_K.bias.view_as(seed)).sum(1)
        logits = project(x, folded(seed, self.lin_K.weight), bias)
        values = self.lin_V(x).unflatten(1, seed.shape)
        pooled = kernels.additive_attention(None, logits, inc.T, values).flatten(1)
        pooled = kernels.epilogue(pooled, bias=seed.flatten(), **norm_steps(self.ln0))
        return kernels.epilogue(
            self.rFF(pooled),
            activation="relu",
            residual=pooled,
            **norm_steps(self.ln1),
            post_activation="relu",
            post_dropout=dropout,
        )
