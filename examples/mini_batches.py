"""A hypergraph layer trained in mini-batches: `python examples/mini_batches.py`."""

from typing import Any

import torch
from torch.utils.data import DataLoader

from lfh_ext import Incidence
from lfh_ext.nn import HGNNPConv
from lfh_ext.sampling import HypergraphSampler

torch.manual_seed(0)
labels = torch.arange(20_000) % 2
x = torch.randn(20_000, 8) + 0.3 * labels[:, None]
# Each hyperedge holds eight nodes of one class.
edges = torch.arange(10_000).repeat_interleave(8)
inc = Incidence(torch.stack([2 * torch.randint(10_000, edges.shape) + edges % 2, edges]), 20_000)

layer, sampler = HGNNPConv(8, 2), HypergraphSampler(inc, hops=1, fanout=10)
optimizer = torch.optim.Adam(layer.parameters(), 0.05)
seeds: Any = range(10_000)
for part in DataLoader(seeds, 256, shuffle=True, collate_fn=sampler):
    logits = layer(x[part.nodes], part.incidence)[part.seeds]
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(logits, labels[part.nodes[part.seeds]]).backward()
    optimizer.step()

right = layer.eval()(x, inc).argmax(1) == labels
print(f"accuracy on the nodes that were never seeds: {right[10_000:].float().mean():.3f}")
