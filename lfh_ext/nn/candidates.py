"""The nodes that each hyperedge may choose its members from."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..graph import Graph
from ..incidence import Incidence

MOST_CANDIDATES = 500_000_000
_SIMILARITIES_AT_ONCE = {"cpu": 2**21, "cuda": 2**27}


class Candidates(NamedTuple):
    """Hyperedge `t * N + i` has node i as its master, and candidates of type t."""

    incidence: Incidence
    """Its columns are a table [M, 1 + k]: each hyperedge's master, and then its candidates."""
    present: Tensor
    """[M, 1 + k]: false for the master, and for the padding where a type has too few nodes."""

    def table(self) -> Tensor:
        return self.incidence.hyperedge_index[0].view(self.present.shape)


@torch.no_grad()
def nearest_candidates(x: Tensor, targets: Tensor, graph: Graph, count: int) -> Candidates:
    """Each master's graph neighbours of each type, nearest first, and then the nearest others.

    Args:
        x: [N, D], all rows of one length.
        targets: [T, N, D], what each hyperedge is to reconstruct; as long as the rows of `x`.
    """
    types, nodes, width = targets.shape
    count = min(count, max(graph.counts))
    if types * nodes * count > MOST_CANDIDATES:
        raise ValueError(
            f"{count} candidates for {types * nodes:,} hyperedges exceed the limit of "
            f"{MOST_CANDIDATES:,} in all; ask for fewer"
        )
    masters = torch.arange(nodes, device=x.device)
    table = masters[None, :, None].repeat(types, 1, 1 + count)
    for kind, (pairs, offsets) in enumerate(graph.neighbours):
        first, last = graph.starts[kind : kind + 2]
        found = min(count, last - first)
        block = max(64, _SIMILARITIES_AT_ONCE.get(x.device.type, 2**24) // (last - first))
        for begin in range(0, nodes, block):
            end = min(begin + block, nodes)
            similarity = targets[kind, begin:end] @ x[first:last].T
            # Similarities lie within +-width, so this lifts neighbours above all others.
            rows, columns = pairs[:, offsets[begin] : offsets[end]]
            similarity[rows - begin, columns - first] += 3 * width
            similarity.diagonal(begin - first).fill_(-torch.inf)
            table[kind, begin:end, 1 : 1 + found] = similarity.topk(found).indices + first
    table = table.flatten(0, 1)
    edges = torch.arange(len(table), device=x.device)[:, None].expand_as(table)
    incidence = Incidence(torch.stack([table, edges]).flatten(1), nodes, len(table))
    return Candidates(incidence, table != table[:, :1])
