"""PyG's GraphSAGE in mini-batches, for graphs too large for the other baselines."""

from copy import deepcopy
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import SAGEConv

from lfh_ext import Graph
from lfh_ext.encoding.inputs import times
from lfh_ext.graph import NodeSplit
from lfh_ext.graph.relations import Relations
from lfh_ext.sampling import places, sample_members
from lfh_ext.tasks.node.decision import f1_scores

from .view import View

WIDTH, LAYERS, FANOUT, BATCH_SIZE = 64, 2, 15, 1024
STEPS_A_ROUND, MOST_ROUNDS, PATIENCE, VALIDATED = 50, 100, 8, 10_000
SETTINGS = ((5e-3, 1e-2), (5e-4, 1e-2), (5e-5, 3e-3), (5e-5, 1e-4))
"""Weight decay, and the embeddings' learning rate: the best of 15 on the smaller graphs."""


class Block(NamedTuple):
    """What one layer reads and writes, so that it computes no row which the next leaves unread."""

    sources: list[Tensor]
    targets: list[Tensor]
    """With `sources`: sorted nodes of each type."""
    adjacency: list[Tensor]
    """[targets, sources] for each relation."""


def block_for(relations: Relations, targets: list[Tensor], fanout: int | None) -> Block:
    kinds, reached = relations.schema.relations, [[own] for own in targets]
    drawn = [
        sample_members(inc, targets[kind.target], fanout)
        for kind, inc in zip(kinds, relations.incidences, strict=True)
    ]
    for kind, members in zip(kinds, drawn, strict=True):
        reached[kind.source].append(members.nodes)
    sources, adjacency = [torch.cat(parts).unique() for parts in reached], []
    for kind, members in zip(kinds, drawn, strict=True):
        shape = (len(targets[kind.target]), len(sources[kind.source]))
        offsets = torch.searchsorted(members.rows, torch.arange(shape[0] + 1))
        columns = places(sources[kind.source], members.nodes)
        entries = (offsets, columns, torch.ones(len(columns)))
        adjacency.append(torch.sparse_csr_tensor(*entries, shape, check_invariants=False))
    return Block(sources, targets, adjacency)


class SAGE(nn.Module):
    """With weights for each relation, and a learned embedding for each node without words. Its
    sparse input and its sampler are ours, to its gain: PyG's sampler needs a compiled add-on."""

    def __init__(self, view: View, classes: int) -> None:
        super().__init__()
        self.words = nn.Parameter(0.1 * torch.randn(view.features.shape[1], WIDTH))
        self.identities = nn.ModuleList(
            nn.Embedding.from_pretrained(
                0.01 * torch.randn(count, WIDTH), freeze=False, sparse=True
            )
            for count in view.graph.counts[1:]
        )
        self.layers: nn.ModuleList = nn.ModuleList(
            nn.ModuleList(SAGEConv(WIDTH, WIDTH) for _ in view.relations.incidences)
            for _ in range(LAYERS)
        )
        self.out = nn.Linear(WIDTH, classes)

    def forward(self, view: View, seeds: Tensor, fanout: int | None) -> Tensor:
        """Logits of the sorted `seeds`, which are of the first type."""
        blocks, nodes = list[Block](), view.relations.split(seeds)
        for _ in self.layers:
            blocks.insert(0, block_for(view.relations, nodes, fanout))
            nodes = blocks[0].sources
        x = [times(view.features.index_select(0, nodes[0]), self.words)]
        x += [table(part) for table, part in zip(self.identities, nodes[1:], strict=True)]
        for convs, block in zip(self.layers.children(), blocks, strict=True):
            own = [rows[places(*ends)] for rows, *ends in zip(x, *block[:2], strict=True)]
            sums = [torch.zeros_like(rows) for rows in own]
            steps = zip(
                convs.children(), view.relations.schema.relations, block.adjacency, strict=True
            )
            for conv, kind, adjacency in steps:
                if len(own[kind.target]):
                    sums[kind.target] += conv((x[kind.source], own[kind.target]), adjacency)
            x = [F.dropout(F.elu(rows), 0.2, self.training) for rows in sums]
        return self.out(x[0])


def predict(graph: Graph, split: NodeSplit) -> tuple[Tensor, dict[str, float]]:
    """A class for each node of the first type, with every neighbour; and the settings that
    validation chose."""
    view = View(graph, focus=0)
    fits = (_fit(view, split, *settings) for settings in SETTINGS)
    _, model, facts = max(fits, key=lambda fit: fit[0])
    with torch.no_grad():
        return model.eval()(view, torch.arange(graph.counts[0]), None).argmax(1), facts


def _fit(
    view: View, split: NodeSplit, decay: float, identity_rate: float
) -> tuple[float, SAGE, dict[str, float]]:
    torch.manual_seed(0)
    labels = view.graph.labels
    assert labels is not None
    model = SAGE(view, int(labels[split.train].max()) + 1)
    dense = [p for name, p in model.named_parameters() if not name.startswith("identities")]
    optimizers = [
        torch.optim.Adam(dense, 5e-3, weight_decay=decay),
        torch.optim.SparseAdam(model.identities.parameters(), identity_rate),
    ]
    validated = split.val[torch.randperm(len(split.val))[:VALIDATED]].sort().values
    best, best_round = (-1.0, model), 0
    for number in range(MOST_ROUNDS):
        order = split.train[torch.randperm(len(split.train))]
        model.train()
        for seeds in order.split(BATCH_SIZE)[:STEPS_A_ROUND]:
            model.zero_grad()
            seeds = seeds.sort().values
            F.cross_entropy(model(view, seeds, FANOUT), labels[seeds]).backward()
            for optimizer in optimizers:
                optimizer.step()
        with torch.no_grad():
            predicted = model.eval()(view, validated, None).argmax(1)
        if (score := f1_scores(labels[validated], predicted)["macro_f1"]) > best[0]:
            best, best_round = (score, deepcopy(model)), number
        elif number - best_round >= PATIENCE:
            break
    return *best, {"weight_decay": decay, "identity_rate": identity_rate, "rounds": number + 1}
