"""Networks that are a stack of one convolution, with a ReLU and dropout between the layers."""

from itertools import pairwise
from typing import Any, ClassVar

from torch import Tensor, nn

from ... import nn as layers
from ..._torch_private import is_recorded
from ...incidence import Incidence
from ...nn.hypergraph.sparse_linear import Features
from .network import HypergraphNetwork, Level, kept


class _Stack(HypergraphNetwork):
    layer: ClassVar[Any]
    layer_defaults: ClassVar[dict[str, Any]] = {}
    usual_dropout: ClassVar[tuple[float, float]] = (0.5, 0.0)
    """The authors' `dropout` and `input_dropout`."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        num_layers: int = 2,
        dropout: float | None = None,
        input_dropout: float | None = None,
        level: Level = "node",
        pool: str = "mean",
        self_loops: bool = True,
        **layer_options: Any,
    ) -> None:
        super().__init__(
            in_channels,
            hidden_channels,
            out_channels,
            num_layers=num_layers,
            dropout=self.usual_dropout[0] if dropout is None else dropout,
            input_dropout=self.usual_dropout[1] if input_dropout is None else input_dropout,
            level=level,
            pool=pool,
            self_loops=self_loops,
        )
        widths = [in_channels, *[hidden_channels] * (num_layers - 1), self.node_channels]
        self.layers: Any = nn.ModuleList(
            self._layer(*pair, depth == num_layers, self.layer_defaults | layer_options)
            for depth, pair in enumerate(pairwise(widths), 1)
        )

    def _layer(self, width: int, out_width: int, is_last: bool, options: dict[str, Any]) -> Any:
        return self.layer(width, out_width, drop_rate=self.dropout, is_last=is_last, **options)

    def encode(self, x: Any, inc: Incidence) -> Tensor:
        x = self.drop_input(x)
        for layer in self.layers:
            x = layer(x, inc)
        return x


class HGNN(_Stack):
    """HGNN (Feng et al., 2019): `HGNNConv` layers, with the `state_dict` of DHG's network.

    Args:
        in_channels, hidden_channels, out_channels: see `HypergraphNetwork`, for its keywords too.
        layer_options: for each layer.
    """

    layer = layers.HGNNConv


class HGNNP(_Stack):
    """HGNN+ (Gao et al., 2022): `HGNNPConv` layers, with the `state_dict` of DHG's network.

    Args:
        in_channels, hidden_channels, out_channels: see `HypergraphNetwork`, for its keywords too.
        layer_options: for each layer.
    """

    layer = layers.HGNNPConv


class _UniGNN(_Stack):
    layer_defaults: ClassVar[dict[str, Any]] = {"bias": False}
    usual_dropout = (0.6, 0.6)


class UniGCN(_UniGNN):
    """UniGCN (Huang and Yang, 2021): `UniGCNConv` layers. Both dropouts default to 0.6.

    Args:
        in_channels, hidden_channels, out_channels: see `HypergraphNetwork`, for its keywords too.
        layer_options: for each layer. With `bias=True`, the `state_dict` is DHG's.
    """

    layer = layers.UniGCNConv


class UniSAGE(_UniGNN):
    """UniSAGE (Huang and Yang, 2021): `UniSAGEConv` layers. Both dropouts default to 0.6.

    Args:
        in_channels, hidden_channels, out_channels: see `HypergraphNetwork`, for its keywords too.
        layer_options: for each layer. With `bias=True`, the `state_dict` is DHG's.
    """

    layer = layers.UniSAGEConv


class UniGIN(_UniGNN):
    """UniGIN (Huang and Yang, 2021): `UniGINConv` layers that learn `eps`. Both dropouts default
    to 0.6.

    Args:
        in_channels, hidden_channels, out_channels: see `HypergraphNetwork`, for its keywords too.
        layer_options: for each layer.
    """

    layer = layers.UniGINConv
    layer_defaults: ClassVar[dict[str, Any]] = {"bias": False, "train_eps": True}


class UniGAT(_UniGNN):
    """UniGAT as its authors' code has it (Huang and Yang, 2021): `UniGATConv` layers without the
    node's term, and a ReLU between them. Both dropouts default to 0.6.

    Args:
        in_channels, hidden_channels, out_channels: see `HypergraphNetwork`, for its keywords too.
        layer_options: for each layer. `heads` is 8, but always 1 in the last layer; `drop_rate`,
            of the attention weights, is `dropout`.
    """

    layer_defaults: ClassVar[dict[str, Any]] = {"bias": False, "heads": 8, "node_term": False}

    def _layer(self, width: int, out_width: int, is_last: bool, options: dict[str, Any]) -> Any:
        options = {"drop_rate": self.dropout} | options | ({"heads": 1} if is_last else {})
        return layers.UniGATConv(width, out_width, is_last=True, **options)

    def encode(self, x: Any, inc: Incidence) -> Tensor:
        x = self.drop_input(x)
        for depth, layer in enumerate(self.layers):
            x = layer(self.activate(x) if depth else x, inc)
        return x


class HNHN(_Stack):
    """HNHN (Dong, Sawin and Bengio, 2020): `HNHNConv` layers.

    Args:
        in_channels, hidden_channels, out_channels: see `HypergraphNetwork`, for its keywords too.
        layer_options: for each layer. `alpha` is -1.5, `beta` is -0.5, and hyperedges have
            `hidden_channels`.
    """

    layer = layers.HNHNConv
    layer_defaults: ClassVar[dict[str, Any]] = {"alpha": -1.5, "beta": -0.5}

    def _layer(self, width: int, out_width: int, is_last: bool, options: dict[str, Any]) -> Any:
        options = {"edge_channels": self.hidden_channels} | options
        return super()._layer(width, out_width, is_last, options)


class HyperGCN(_Stack):
    """HyperGCN (Yadati et al., 2019): `HyperGCNConv` layers. The graph has its own self-loops.

    Args:
        in_channels, hidden_channels, out_channels: see `HypergraphNetwork`, for its keywords too.
        use_mediator: see `HyperGCNGraph`.
        fast: FastHyperGCN, which makes one graph from the input, rather than one in each layer.
        cached: with `fast`, keep that graph while the hypergraph stays the same. Only for features
            that do not change either.
    """

    layer = layers.HyperGCNConv

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        use_mediator: bool = True,
        fast: bool = True,
        cached: bool = False,
        **options: Any,
    ) -> None:
        options = {"use_mediator": use_mediator, "self_loops": False} | options
        super().__init__(in_channels, hidden_channels, out_channels, **options)
        self.use_mediator, self.fast, self.cached = use_mediator, fast, cached
        self._owner = object()

    def encode(self, x: Any, inc: Incidence) -> Tensor:
        graph = self._graph(x, inc) if self.fast else None
        x = self.drop_input(x)
        for layer in self.layers:
            x = layer(x, inc, graph)
        return x

    def _graph(self, x: Features, inc: Incidence) -> layers.HyperGCNGraph:
        if not self.cached or is_recorded():
            return layers.HyperGCNGraph(x, inc, self.use_mediator)
        return kept(
            inc,
            (self._owner, self.layers[0].theta.weight.dtype),
            lambda: layers.HyperGCNGraph(x, inc, self.use_mediator).coalesce(),
        )
