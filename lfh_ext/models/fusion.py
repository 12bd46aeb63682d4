"""Eq. 3: initial embeddings from the pairwise graph."""

import torch.nn.functional as F
from torch import Tensor, nn

from ..graph import Graph
from ..nn import FeatureProjection, RelationalConv


class RelationalFusion(nn.Module):
    """Residual relational convolutions. A graph -> [N, width], rows of length sqrt(width)."""

    def __init__(
        self,
        graph: Graph,
        width: int,
        layers: int,
        dropout: float,
        word_dropout: float,
    ) -> None:
        super().__init__()
        self.projection = FeatureProjection(graph.features.shape[1], width, word_dropout)
        slots = graph.neighbourhoods.slots
        self.convs = nn.ModuleList(RelationalConv(width, slots) for _ in range(layers))
        self.dropout = nn.Dropout(dropout)

    def forward(self, graph: Graph) -> Tensor:
        x = self.projection(graph)
        for conv in self.convs:
            x = x + F.elu(conv(self.dropout(x), graph))
        return F.layer_norm(x, x.shape[1:])
