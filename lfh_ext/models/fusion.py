"""Eq. 3: initial embeddings from the pairwise graph."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import kernels
from ..encoding import Encoder, Inputs
from ..encoding.inputs import Features, times
from ..graph.relations import Relations, Schema
from ..kernels._linear import linear, transposed
from ..nn import CrossRelationConv, GATConv, GCNConv, HGTConv, RelationalConv
from .architecture import Architecture

_FEATURE_WEIGHT, _CONTENT_WEIGHT, _GATE_RATE = 0.5, 0.3, 2.0
_DAMPED_GATE = -1.0


class Fusion(nn.Module):
    """Projects each type's inputs, and then passes messages. Inputs -> [N, width].

    Args:
        encoder: gives the widths of the inputs, and the relations.
        architecture: the width, and the kind and number of layers.
        module: in place of the architecture's layers, anything that maps (x [N, width],
            edge_index) to [N, width], as PyG's models do. For mini-batches it must say how far it
            reads, in `num_layers`.
    """

    def __init__(
        self, encoder: Encoder, architecture: Architecture, module: nn.Module | None = None
    ) -> None:
        super().__init__()
        schema = encoder.schema
        self.projections = nn.ModuleList(
            _Projection(encoder, node_type, architecture) for node_type in range(schema.num_types)
        )
        # Through these, types without labels learn to lie where their neighbours do.
        self.of_content = nn.Parameter(
            torch.zeros(architecture.dimensions, architecture.dimensions)
        )
        self.bias = nn.Parameter(torch.zeros(architecture.dimensions))
        self.layers: nn.ModuleList = nn.ModuleList(
            [_UserModule(module)]
            if module is not None
            else [_Residual(architecture, schema) for _ in range(architecture.fusion_layers)]
        )

    @property
    def is_ours(self) -> bool:
        return not any(isinstance(layer, _UserModule) for layer in self.layers)

    @property
    def reaches(self) -> list[int | None]:
        """The hops that each layer reads; None where that is unknown."""
        return [getattr(layer, "reach", None) for layer in self.layers]

    def project(self, inputs: Inputs) -> Tensor:
        """[N, width], before any message is passed."""
        content = inputs.content.to(self.bias.dtype)
        shared = torch.addmm(self.bias, content, self.of_content).split(
            list(inputs.relations.counts)
        )
        parts = zip(self.projections, shared, inputs.features, inputs.paths, strict=True)
        hidden = torch.cat([projection(*rest) for projection, *rest in parts])
        return F.elu(hidden).add(content, alpha=_CONTENT_WEIGHT)

    def forward(self, inputs: Inputs) -> Tensor:
        x = self.project(inputs)
        for layer in self.layers:
            x = layer(x, inputs.relations)
        return x


class Dropout(nn.Dropout):
    """On a CPU, torch takes longer to draw a mask than the network takes for all else."""

    def forward(self, x: Tensor) -> Tensor:
        return kernels.dropout(x, self.p) if x.is_cpu and self.training else super().forward(x)


class _Projection(nn.Module):
    """Adds one type's gated features and path blocks to the hidden layer."""

    def __init__(self, encoder: Encoder, node_type: int, architecture: Architecture) -> None:
        super().__init__()
        blocks, width = encoder.block_widths(node_type), architecture.dimensions
        self.features = nn.Parameter(torch.zeros(encoder.feature_width(node_type), width))
        self.paths = nn.Parameter(torch.zeros(sum(blocks), width))
        self.feature_gate = nn.Parameter(torch.zeros(()))
        self.gates = nn.Parameter(torch.zeros(len(blocks)))
        if architecture.start == "features" and len(self.features):
            # From zero the layer stays nearly linear, and misses interactions of numeric columns.
            is_numeric = torch.tensor(encoder.scales[node_type].rarity == 0)
            self.features.data.normal_().mul_(is_numeric[:, None])
            self.gates.data.fill_(_DAMPED_GATE)
        # A product rather than an index, whose gradient has no fixed order on a GPU.
        in_block = torch.eye(len(blocks)).repeat_interleave(torch.tensor(blocks), dim=0)
        self.in_block: Tensor
        self.register_buffer("in_block", in_block * _GATE_RATE, persistent=False)

    def forward(self, x: Tensor, features: Features, paths: Tensor) -> Tensor:
        gated = self.paths * (self.in_block @ self.gates).exp()[:, None]
        x = x + _times(paths, gated)
        if not len(self.features):
            return x
        gate = (self.feature_gate * _GATE_RATE).exp()
        return x.addcmul(_times(features, self.features), gate, value=_FEATURE_WEIGHT)


def _times(features: Features, weight: Tensor) -> Tensor:
    if isinstance(features, Tensor) and features.dtype == weight.dtype:
        return linear(features, transposed(weight))
    return times(features, weight)


class _Residual(nn.Module):
    reach = 1

    def __init__(self, architecture: Architecture, schema: Schema) -> None:
        super().__init__()
        width, heads = architecture.dimensions, architecture.heads
        self.dropout = Dropout(architecture.dropout)
        self.conv = {
            "relational": lambda: RelationalConv(width, schema),
            "gcn": lambda: GCNConv(width),
            "gat": lambda: GATConv(width, heads),
            "hgt": lambda: HGTConv(width, heads, schema),
            "pchgn": lambda: CrossRelationConv(width, schema),
        }[architecture.fusion]()

    def forward(self, x: Tensor, relations: Relations) -> Tensor:
        return x + F.elu(self.conv(self.dropout(x), relations))


class _UserModule(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        # One hop more, since a layer may read its farthest neighbours' degrees.
        self.module = module
        self.reach = cast(int, module.num_layers) + 1 if hasattr(module, "num_layers") else None

    def forward(self, x: Tensor, relations: Relations) -> Tensor:
        out = self.module(x, relations.edge_index)
        if not isinstance(out, Tensor) or out.shape != x.shape:
            found = list(out.shape) if isinstance(out, Tensor) else type(out).__name__
            raise ValueError(f"the fusion module gave {found}; expected {list(x.shape)}")
        return out
