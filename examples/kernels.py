"""The kernels on a small hypergraph: `python examples/kernels.py`."""

import torch

from lfh_ext import Incidence, kernels

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)

# Node 4 is in no hyperedge. Build an Incidence once, and reuse it.
inc = Incidence.from_groups([[0, 1, 2], [2, 3]], num_nodes=5).to(device)
x = torch.randn(5, 2, 8, device=device, requires_grad=True)  # nodes, heads, width
weight = torch.rand(inc.nnz, device=device, requires_grad=True)  # in the order of the groups

edges = kernels.aggregate(x, inc, weight)  # the weighted mean of each hyperedge's nodes
nodes = kernels.attention(x, edges, inc)  # each node attends over its hyperedges
nodes.square().sum().backward()

# The same attention step by step, which shows its weights.
shares = kernels.softmax(kernels.scores(x, edges, inc) * 8**-0.5, inc)
torch.testing.assert_close(kernels.aggregate(edges, inc.T, shares, "sum"), nodes)

print(inc)
print("node 2's attention over its two hyperedges, head 0:", shares[2:4, 0].tolist())
print("gradient to the weights:", weight.grad)
