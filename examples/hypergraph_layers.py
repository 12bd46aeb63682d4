"""Trains each layer to classify nodes: `python examples/hypergraph_layers.py [cora.npz]`.

The file has the hypergraph layout of docs/command.md. Without one, a hypergraph is generated.
"""

import sys
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lfh_ext import Incidence, kernels
from lfh_ext.data import generate_graph, read_npz
from lfh_ext.nn import AllSetConv, HGNNConv, HGNNPConv, HypergraphConv
from lfh_ext.training import choose_split

WIDTH, EPOCHS = 64, 60

# Both give a graph in which each hyperedge is a node of the second type, linked to its members.
graph = read_npz(sys.argv[1]) if len(sys.argv) > 1 else generate_graph((900, 600))
assert graph.labels is not None
num_nodes = graph.counts[0]
x, labels = F.normalize(graph.features.to_dense()[:num_nodes].float()), graph.labels[:num_nodes]
split = choose_split(graph)
members, groups = graph.edge_index
# A hyperedge of its own for each node keeps its features, even if it is in no other.
own = torch.arange(num_nodes)
inc = Incidence(torch.stack([torch.cat([own, members]), torch.cat([own, groups])]), num_nodes)


class Attending(HypergraphConv):
    """Attention needs features for hyperedges; here they are their members' mean."""

    def __call__(self, x: Tensor, inc: Incidence) -> Tensor:
        return super().__call__(x, inc, hyperedge_attr=kernels.aggregate(x, inc))


LAYERS: dict[str, Callable[[], nn.Module]] = {
    "HypergraphConv": lambda: HypergraphConv(WIDTH, WIDTH),
    "with attention": lambda: Attending(WIDTH, WIDTH // 4, use_attention=True, heads=4),
    "HGNNConv": lambda: HGNNConv(WIDTH, WIDTH, is_last=True),
    "HGNNPConv": lambda: HGNNPConv(WIDTH, WIDTH, is_last=True),
    "AllSetConv": lambda: AllSetConv(WIDTH, WIDTH, heads=4),
}


class Classifier(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.embed, self.layer = nn.Linear(x.shape[1], WIDTH), layer
        self.head = nn.Sequential(nn.ReLU(), nn.Dropout(), nn.Linear(WIDTH, int(labels.max()) + 1))

    def forward(self, x: Tensor, inc: Incidence) -> Tensor:
        return self.head(self.layer(self.embed(x), inc))


for name, make_layer in LAYERS.items():
    torch.manual_seed(0)
    model = Classifier(make_layer())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    history = []
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        F.cross_entropy(model.train()(x, inc)[split.train], labels[split.train]).backward()
        optimizer.step()
        with torch.no_grad():
            right = (model.eval()(x, inc).argmax(1) == labels).float()
        history.append((right[split.val].mean().item(), right[split.test].mean().item()))
    validation, test = max(history, key=lambda scores: scores[0])
    print(f"{name:16} accuracy: validation {validation:.3f}, test {test:.3f}")
