"""The neural predictor's network."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ... import kernels
from ...graph import Graph
from ...incidence import Incidence
from ...models import LFH, Architecture
from ..features.counts import LAST, SLOW
from ..features.snapshot import Snapshot, unit_rows

_MOST_GROUPS, _CONTENT_WIDTH = 30_000, 32
_DROPOUT = 0.3
POSITIONS = 4


class View(NamedTuple):
    """One past, as the network sees it."""

    inputs: Tensor
    positions: Tensor
    """[N, POSITIONS, width]: unit vectors that are alike for nodes near each other."""
    incidence: Incidence
    recency: Tensor
    graph: Graph | None


def view_of(snapshot: Snapshot, content: np.ndarray | None, with_graph: bool) -> View:
    """`content` [N, F] is the nodes' own features. Messages pass along the latest groups."""
    activity = np.column_stack([np.log1p(10 * snapshot.nodes[:, :LAST]), snapshot.nodes[:, LAST:]])
    activity = (activity - activity.mean(axis=0)) / (activity.std(axis=0) + 1e-3)
    walks = snapshot.embeddings
    own = walks[:, 0] if content is None else content
    inputs = torch.tensor(np.column_stack([activity, 2 * own[:, :_CONTENT_WIDTH]])).float()
    width, affinity = walks.shape[2], snapshot.affinity
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (len(own), width))
    own = snapshot.activity[:, 1] if content is None else unit_rows(content[:, :width])
    own = np.pad(own, ((0, 0), (0, width - own.shape[1])))
    near = unit_rows(affinity @ signs + signs * affinity.max(axis=1).toarray().reshape(-1, 1))
    positions = torch.tensor(np.stack([own, near, walks[:, 0], walks[:, 1]], axis=1)).float()
    latest = snapshot.groups[-_MOST_GROUPS:]
    recency = torch.tensor(np.sqrt(snapshot.columns[-_MOST_GROUPS:, SLOW])[latest.owners])
    graph = None
    if with_graph:
        edges = torch.tensor(snapshot.pair_nodes.T, dtype=torch.int64)
        graph = Graph({"node": snapshot.num_nodes}, inputs, edges)
    return View(inputs, positions, latest.incidence(), recency, graph)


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


def agreement_of(unit: Tensor, groups: Incidence) -> Tensor:
    """Of each member's mean cosine with the others: the mean, highest and lowest. [M, 3 H]"""
    nodes, owners = groups.hyperedge_index
    others = (groups.edge_degrees().to(unit.dtype) - 1).clamp(min=1)[owners, None]
    totals = kernels.scores(unit, kernels.aggregate(unit, groups, reduce="sum"), groups)
    cosines = 4 * (totals - unit.square().sum(dim=2)[nodes]) / others
    extremes = kernels.reduce(torch.cat([cosines, -cosines], dim=1), groups, reduce="max")
    return torch.cat([kernels.reduce(cosines, groups), extremes], dim=1)


class Decoder(nn.Module):
    """A logit from the mean and range of the members' embeddings, and from how they agree."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inputs = 2 * width + 3 * (1 + POSITIONS) + 1
        self.layers = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, x: Tensor, groups: Incidence, agreement: Tensor) -> Tensor:
        """`agreement` is that of the positions, which training does not change."""
        high, negated_low = (kernels.aggregate(side, groups, reduce="max") for side in (x, -x))
        own = agreement_of(nn.functional.normalize(x, dim=1)[:, None], groups)
        sizes = groups.edge_degrees().to(x.dtype).clamp(min=1)[:, None]
        pooled = torch.cat([kernels.aggregate(x, groups), high + negated_low], dim=1)
        pooled = nn.functional.dropout(pooled, _DROPOUT, self.training)
        return self.layers(torch.cat([pooled, own, agreement, sizes.log()], dim=1))[:, 0]
