"""R-HGNN (Yu et al., 2022): a node has a representation for each relation into it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lfh_ext import kernels
from lfh_ext.graph.relations import Relations, Schema
from lfh_ext.nn.pairwise.typed_linear import XavierLinear

from .network import HEADS, Network
from .view import View


class RHGNN(Network):
    def __init__(self, view: View, depth: int, skip: bool = False) -> None:
        super().__init__(view, depth, skip)
        count = len(view.relations.schema.relations)
        self.relations = nn.Parameter(torch.randn(count, self.width) * self.width**-0.5)
        self.values, self.keys = (_linears(count, self.width, self.width) for _ in range(2))

    def layer(self, view: View) -> nn.Module:
        return _Layer(self.width, view.relations.schema)

    def forward(self, view: View) -> Tensor:
        schema, by_type = view.relations.schema, self.project(view).split(view.graph.counts)
        nodes, relations = [by_type[kind.target] for kind in schema.relations], list(self.relations)
        for number, layer in enumerate(self.layers):
            nodes = [self.dropped(rows) for rows in nodes] if number else nodes
            nodes, relations = layer(nodes, relations, view.relations)

        def fused(numbers: list[int]) -> Tensor:
            values = [self.values[r](nodes[r]) for r in numbers]
            return _mixed(values, [self.keys[r](relations[r]) for r in numbers])

        return torch.cat([fused(schema.into(kind)) for kind in range(schema.num_types)])


class _Layer(nn.Module):
    """Attention within each relation, a weighted residual, and then messages across relations."""

    def __init__(self, width: int, schema: Schema) -> None:
        super().__init__()
        count, ends = len(schema.relations), [kind[:2] for kind in schema.relations]
        self.reverse = [ends.index((target, source)) for source, target in ends]
        self.maps, self.aligners = (_linears(schema.num_types, width, width) for _ in range(2))
        self.scorers, self.updates = (
            _linears(count, width, 2 * width),
            _linears(count, width, width),
        )
        self.gates = nn.Parameter(torch.zeros(schema.num_types))
        self.queries = nn.Parameter(torch.randn(count, width) * width**-0.5)

    def forward(
        self, nodes: list[Tensor], relations: list[Tensor], graph: Relations
    ) -> tuple[list[Tensor], list[Tensor]]:
        kinds, within = graph.schema.relations, []
        mapped = [_heads(self.maps[kind.target](nodes[r])) for r, kind in enumerate(kinds)]
        for r, (kind, inc) in enumerate(zip(kinds, graph.incidences, strict=True)):
            targets, sources = mapped[r], mapped[self.reverse[r]]
            receiving, sending = self.scorers[r](relations[r]).view(2, HEADS, -1)
            senders, receivers = inc.hyperedge_index
            logits = (targets * receiving).sum(2)[receivers] + (sources * sending).sum(2)[senders]
            weights = kernels.softmax(F.leaky_relu(logits, 0.2), inc.T)
            gathered = kernels.aggregate(sources, inc, weights, "sum").flatten(1).relu()
            own = self.aligners[kind.target](nodes[r])
            within.append(own.lerp(gathered, self.gates[kind.target].sigmoid()))
        crossed = []
        for query, kind in zip(self.queries, kinds, strict=True):
            peers = [within[r] for r in graph.schema.into(kind.target)]
            crossed.append(_mixed(peers, [query] * len(peers)))
        return crossed, [update(one) for update, one in zip(self.updates, relations, strict=True)]


def _mixed(values: list[Tensor], keys: list[Tensor]) -> Tensor:
    """Attention over relations: each has values [n, D] and a key [D]."""
    if len(values) == 1:
        return values[0]
    stacked = _heads(torch.stack(values))
    logits = (stacked * _heads(torch.stack(keys))[:, None]).sum(3, keepdim=True)
    return (F.leaky_relu(logits, 0.2).softmax(0) * stacked).sum(0).flatten(1)


def _heads(x: Tensor) -> Tensor:
    return x.unflatten(-1, (HEADS, -1))


def _linears(count: int, width: int, out_width: int) -> nn.ModuleList:
    return nn.ModuleList(XavierLinear(width, out_width) for _ in range(count))
