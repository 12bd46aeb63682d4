"""The neural predictor's network."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ... import kernels
from ...graph import Graph
from ...incidence import Incidence
from ...models import LFH, Architecture
from .._snapshot import Snapshot
from .._tallies import LAST, SLOW

_MOST_GROUPS = 30_000
_DROPOUT = 0.2


class View(NamedTuple):
    """One past, as the network sees it."""

    inputs: Tensor
    incidence: Incidence
    recency: Tensor
    graph: Graph | None


def view_of(snapshot: Snapshot, content: np.ndarray, with_graph: bool) -> View:
    """`content` [N, F] says who each node is. Messages pass along the latest groups."""
    activity = np.column_stack([np.log1p(10 * snapshot.nodes[:, :LAST]), snapshot.nodes[:, LAST:]])
    activity = (activity - activity.mean(axis=0)) / (activity.std(axis=0) + 1e-3)
    inputs = torch.tensor(np.column_stack([activity, content]), dtype=torch.float32)
    latest = snapshot.groups[-_MOST_GROUPS:]
    recency = torch.tensor(np.sqrt(snapshot.columns[-_MOST_GROUPS:, SLOW])[latest.owners])
    graph = None
    if with_graph:
        edges = torch.tensor(snapshot.pair_nodes.T, dtype=torch.int64)
        graph = Graph({"node": snapshot.num_nodes}, inputs, edges)
    return View(inputs, latest.incidence(), recency, graph)


class HypergraphEncoder(nn.Module):
    """Two rounds of nodes to groups to nodes, each added to what a node already holds."""

    def __init__(self, view: View, width: int) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(view.inputs.shape[1], width))
        self.rounds = nn.ModuleList(nn.Linear(width, width) for _ in range(2))

    def forward(self, view: View) -> tuple[Tensor, Tensor | float]:
        x = self.first(view.inputs)
        for linear in self.rounds:
            groups = kernels.aggregate(x, view.incidence)
            x = x + linear(kernels.aggregate(groups, view.incidence.T, view.recency))
        return x, 0.0


class LFHEncoder(nn.Module):
    """LFH on the clique expansion, with its loss for the hyperedges that it builds."""

    def __init__(self, view: View, width: int) -> None:
        super().__init__()
        assert view.graph is not None
        self.model = LFH(view.graph, 2, Architecture(width=width))

    def forward(self, view: View) -> tuple[Tensor, Tensor | float]:
        output = self.model(view.graph)
        return output.embeddings, 0.0 if output.hypergraph is None else 0.1 * output.hypergraph.loss


ENCODERS = {"hypergraph": HypergraphEncoder, "lfh": LFHEncoder}


class Decoder(nn.Module):
    """A logit from the mean, spread and range of the members' embeddings."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3 * width + 2, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, x: Tensor, groups: Incidence) -> Tensor:
        unit = nn.functional.normalize(x, dim=1)
        means = kernels.aggregate(torch.cat([x, x.square(), unit], dim=1), groups)
        mean, square, direction = means.chunk(3, dim=1)
        high, negated_low = kernels.aggregate(torch.cat([x, -x], 1), groups, reduce="max").chunk(
            2, 1
        )
        sizes = groups.edge_degrees().to(x.dtype).clamp(min=2)[:, None]
        cosine = (sizes * direction.square().sum(dim=1, keepdim=True) - 1) / (sizes - 1)
        parts = [mean, square - mean.square(), high + negated_low, 4 * cosine, sizes.log()]
        return self.layers(torch.cat(parts, dim=1))[:, 0]
