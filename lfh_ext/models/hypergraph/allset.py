"""AllDeepSets and AllSetTransformer (Chien et al., 2022)."""

from typing import Any, ClassVar

from torch import Tensor, nn

from ...incidence import Incidence
from ...nn import MLP, AllDeepSetsConv, AllSetTransformerConv
from .network import HypergraphNetwork


class _AllSet(HypergraphNetwork):
    layer: ClassVar[Any]
    layer_defaults: ClassVar[dict[str, Any]]
    """The keywords that go to the layers."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        classifier_layers: int = 1,
        classifier_channels: int | None = None,
        **options: Any,
    ) -> None:
        of_layers = {key: options.pop(key, usual) for key, usual in self.layer_defaults.items()}
        options = {"num_layers": 1, "input_dropout": 0.2} | options
        super().__init__(in_channels, hidden_channels, out_channels, **options)
        width, last = hidden_channels, classifier_channels or hidden_channels
        self.layers = nn.ModuleList(
            self.layer(width if depth else in_channels, width, dropout=self.dropout, **of_layers)
            for depth in range(self.num_layers)
        )
        self.classifier = MLP(width, last, self.node_channels, classifier_layers, self.dropout)

    def encode(self, x: Any, inc: Incidence) -> Tensor:
        x = self.drop_input(x)
        for layer in self.layers:
            x = layer(x, inc)
        return self.classifier(x)


class AllDeepSets(_AllSet):
    """AllDeepSets (Chien et al., 2022): `AllDeepSetsConv` layers, then an MLP.

    Args:
        in_channels, hidden_channels, out_channels: see `HypergraphNetwork`, for its keywords too.
            `num_layers` is 1, and `input_dropout` is 0.2.
        mlp_layers, aggr: of each layer; 2 and "sum".
        classifier_layers, classifier_channels: the last MLP's depth and width.
    """

    layer = AllDeepSetsConv
    layer_defaults: ClassVar[dict[str, Any]] = {"mlp_layers": 2, "aggr": "sum"}


class AllSetTransformer(_AllSet):
    """AllSetTransformer (Chien et al., 2022): `AllSetTransformerConv` layers, then an MLP.

    With a width of 128, the defaults are the authors' for Cora co-authorship.

    Args:
        in_channels, hidden_channels, out_channels, classifier_layers, classifier_channels: see
            `AllDeepSets`.
        heads, mlp_layers: of each layer; 8 and 2.
    """

    layer = AllSetTransformerConv
    layer_defaults: ClassVar[dict[str, Any]] = {"mlp_layers": 2, "heads": 8}
