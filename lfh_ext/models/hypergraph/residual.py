"""Networks whose layers keep one width, and carry an earlier value forward."""

import math
from typing import Any

from torch import Tensor, nn

from ... import kernels
from ...incidence import Incidence
from ...nn import MLP, EDHNNConv, SetAttentionConv, SparseLinear, UniGCNIIConv
from ...nn.hypergraph.sparse_linear import Features
from .network import HypergraphNetwork


class EDHNN(HypergraphNetwork):
    """ED-HNN (Wang et al., 2023): one `EDHNNConv` applied `num_layers` times, then an MLP.

    The `state_dict` is that of the authors' code, and the defaults are theirs for citation data.
    Where members of a hyperedge differ, they take `mlp_layers=(2, 2, 2)`, `alpha=0.5` and 8 layers.

    Args:
        in_channels, hidden_channels, out_channels, num_layers, dropout, options: see
            `HypergraphNetwork`.
        input_dropout: by default, `dropout`.
        mlp_layers, aggr, alpha, layer_norm: of the layer.
        classifier_layers, classifier_channels: of the last MLP; by default as wide as the rest.

    Example:
        >>> import torch
        >>> inc = Incidence.from_groups([[0, 1], [1, 2, 3]])
        >>> EDHNN(5, 16, 3)(torch.randn(4, 5), inc).shape
        torch.Size([4, 3])
        >>> EDHNN(5, 16, 3, level="hyperedge")(torch.randn(4, 5), inc).shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        num_layers: int = 1,
        dropout: float = 0.5,
        input_dropout: float | None = None,
        mlp_layers: tuple[int, int, int] = (0, 0, 1),
        aggr: str = "mean",
        alpha: float = 0.0,
        layer_norm: bool = True,
        classifier_layers: int = 2,
        classifier_channels: int | None = None,
        **options: Any,
    ) -> None:
        input_dropout = dropout if input_dropout is None else input_dropout
        options |= {"dropout": dropout, "input_dropout": input_dropout}
        super().__init__(
            in_channels, hidden_channels, out_channels, num_layers=num_layers, **options
        )
        width, last = hidden_channels, classifier_channels or hidden_channels
        self.lin_in = SparseLinear(in_channels, width)
        self.conv = EDHNNConv(width, mlp_layers, aggr, alpha, dropout, layer_norm)
        self.classifier = MLP(
            width, last, self.node_channels, classifier_layers, dropout, layer_norm
        )

    def encode(self, x: Features, inc: Incidence) -> Tensor:
        hidden = self.lin_in(self.drop_input(x))
        first = kernels.epilogue(hidden, activation="relu") if self.conv.alpha else None
        for _ in range(self.num_layers):
            hidden = self.conv(self.activate(hidden), inc, first)
        return self.classifier(self.activate(hidden))


class UniGCNII(HypergraphNetwork):
    """UniGCNII (Huang and Yang, 2021): `UniGCNIIConv` layers between two linear maps.

    Args:
        in_channels, hidden_channels, out_channels, dropout, options: see `HypergraphNetwork`.
        input_dropout: by default, `dropout`.
        alpha, use_norm: of each layer.
        lamda: layer l, from 1, has a `beta` of `log(lamda / l + 1)`.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        dropout: float = 0.5,
        input_dropout: float | None = None,
        alpha: float = 0.1,
        lamda: float = 0.5,
        use_norm: bool = False,
        **options: Any,
    ) -> None:
        input_dropout = dropout if input_dropout is None else input_dropout
        options |= {"dropout": dropout, "input_dropout": input_dropout}
        super().__init__(in_channels, hidden_channels, out_channels, **options)
        self.lin_in = SparseLinear(in_channels, hidden_channels)
        self.layers = nn.ModuleList(
            UniGCNIIConv(hidden_channels, alpha, math.log(lamda / depth + 1), use_norm)
            for depth in range(1, self.num_layers + 1)
        )
        self.classifier = SparseLinear(hidden_channels, self.node_channels)

    def encode(self, x: Features, inc: Incidence) -> Tensor:
        hidden = self.lin_in(self.drop_input(x))
        first = kernels.epilogue(hidden, activation="relu")
        for layer in self.layers:
            hidden = layer(self.activate(hidden), inc, first)
        return self.classifier(self.activate(hidden))


class HyperedgeTransformer(HypergraphNetwork):
    """`SetAttentionConv` layers, each followed by a ReLU and dropout, and then a linear map.

    The layer is published; this arrangement of it is not.

    Args:
        in_channels, hidden_channels, out_channels, options: see `HypergraphNetwork`.
        heads: of each layer.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        heads: int = 4,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, hidden_channels, out_channels, **options)
        self.layers = nn.ModuleList(
            SetAttentionConv(hidden_channels if depth else in_channels, hidden_channels, heads)
            for depth in range(self.num_layers)
        )
        self.classifier = SparseLinear(hidden_channels, self.node_channels)

    def encode(self, x: Any, inc: Incidence) -> Tensor:
        x = self.drop_input(x)
        for layer in self.layers:
            x = self.activate(layer(x, inc))
        return self.classifier(x)
