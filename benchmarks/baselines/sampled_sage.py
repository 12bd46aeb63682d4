"""PyG's GraphSAGE in mini-batches, for graphs too large for the other baselines."""

from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import HeteroConv, SAGEConv

from lfh_ext import Graph
from lfh_ext.encoding.inputs import times
from lfh_ext.graph import Split
from lfh_ext.relations import Relations
from lfh_ext.sampling import places, sample_neighbourhood

from .view import View

WIDTH, LAYERS, FANOUT, BATCH_SIZE = 64, 2, 15, 1024
STEPS_A_ROUND, MOST_ROUNDS, PATIENCE, VALIDATED = 50, 100, 8, 10_000
WEIGHT_DECAYS = (5e-3, 5e-4)


class SAGE(nn.Module):
    """With weights for each relation, and a learned embedding for each node without words. Its
    sparse input and its sampler are ours, to its gain: PyG's sampler needs a compiled add-on."""

    def __init__(self, view: View, classes: int) -> None:
        super().__init__()
        self.keys = list(view.typed_edges)
        self.words = nn.Parameter(0.1 * torch.randn(view.features.shape[1], WIDTH))
        others = view.graph.counts[1:]
        self.identities = nn.ModuleList(nn.Embedding(count, WIDTH, sparse=True) for count in others)
        for table in self.identities.parameters():
            nn.init.normal_(table, std=0.01)
        self.convs = nn.ModuleList(
            HeteroConv({key: SAGEConv(WIDTH, WIDTH) for key in self.keys}) for _ in range(LAYERS)
        )
        self.out = nn.Linear(WIDTH, classes)

    def forward(self, view: View, nodes: Tensor, relations: Relations) -> Tensor:
        first, *others = view.relations.split(nodes)
        rows = [times(view.features.index_select(0, first), self.words)]
        rows += [table(part) for table, part in zip(self.identities, others, strict=True)]
        x = {f"t{kind}": part for kind, part in enumerate(rows)}
        matrices = (inc.T.to_sparse().to_sparse_csr() for inc in relations.incidences)
        adjacency = dict(zip(self.keys, matrices, strict=True))
        for conv in self.convs:
            x = {
                name: F.dropout(F.elu(h), 0.2, self.training)
                for name, h in conv(x, adjacency).items()
            }
        return self.out(x["t0"])


def predict(graph: Graph, split: Split) -> Tensor:
    """A class for each node of the first type, with every neighbour. Validation picks the decay."""
    view = View(graph, focus=0)
    _, model = min((_fit(view, split, decay) for decay in WEIGHT_DECAYS), key=lambda fit: fit[0])
    with torch.no_grad():
        return model.eval()(view, torch.arange(graph.num_nodes), view.relations).argmax(1)


def _fit(view: View, split: Split, decay: float) -> tuple[float, SAGE]:
    torch.manual_seed(0)
    labels = view.graph.labels
    assert labels is not None
    model = SAGE(view, int(labels[split.train].max()) + 1)
    tables = list(model.identities.parameters())
    dense = [p for name, p in model.named_parameters() if not name.startswith("identities")]
    optimizers = [
        torch.optim.Adam(dense, 5e-3, weight_decay=decay),
        torch.optim.SparseAdam(tables, 0.01),
    ]

    def loss_at(seeds: Tensor) -> Tensor:
        nodes, part = sample_neighbourhood(view.relations, seeds.sort().values, LAYERS, FANOUT)
        logits = model(view, nodes, part)
        return F.cross_entropy(logits[places(nodes, seeds)], labels[seeds])

    validated = split.val[torch.randperm(len(split.val))[:VALIDATED]]
    best, best_round = (torch.inf, model), 0
    for number in range(MOST_ROUNDS):
        order = split.train[torch.randperm(len(split.train))]
        model.train()
        for seeds in order.split(BATCH_SIZE)[:STEPS_A_ROUND]:
            model.zero_grad()
            loss_at(seeds).backward()
            for optimizer in optimizers:
                optimizer.step()
        model.eval()
        with torch.no_grad():
            loss = float(loss_at(validated))
        if loss < best[0]:
            best, best_round = (loss, deepcopy(model)), number
        elif number - best_round >= PATIENCE:
            break
    return best
