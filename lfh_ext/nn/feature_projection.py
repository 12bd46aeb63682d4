"""From a graph's raw features to embeddings."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import kernels
from ..graph import Graph


class FeatureProjection(nn.Module):
    """Features [N, F] times a matrix, -> [N, width]. Sparse features are gathered, never dense.

    Args:
        word_dropout: the share of rarely filled sparse features to drop in training. Words repeat
            one another, so most can be spared; measurements cannot, and are never dropped.
    """

    def __init__(self, num_features: int, width: int, word_dropout: float = 0.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(num_features, width)))
        self.word_dropout = word_dropout

    def forward(self, graph: Graph) -> Tensor:
        if graph.features.layout == torch.strided:
            return graph.features.to(self.weight.dtype) @ self.weight
        inc, words, measurements = graph.sparse_features
        values = F.dropout(words, self.word_dropout, self.training) + measurements
        return kernels.aggregate(self.weight, inc, values.to(self.weight.dtype), "sum")
