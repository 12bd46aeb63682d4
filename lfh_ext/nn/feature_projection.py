"""From a graph's raw features to embeddings."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import kernels
from ..graph import Graph


class FeatureProjection(nn.Module):
    """Features [N, F] times a matrix, -> [N, width]. Sparse features are gathered, never dense.

    Args:
        dropout: the share of a node's features to drop in training.
    """

    def __init__(self, num_features: int, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(num_features, width)))
        self.dropout = dropout

    def forward(self, graph: Graph) -> Tensor:
        if graph.features.layout == torch.strided:
            return F.dropout(graph.features, self.dropout, self.training) @ self.weight
        inc, values = graph.sparse_features
        values = F.dropout(values, self.dropout, self.training)
        return kernels.aggregate(self.weight, inc, values, "sum")
