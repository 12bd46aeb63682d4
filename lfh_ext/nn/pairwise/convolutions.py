"""The layers of pairwise fusion (Eq. 3). Each maps [N, D] and the `Relations` to [N, D]."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ... import kernels
from ...graph.relations import Relations, Schema
from ...incidence import Incidence
from .._parts import Resettable, head_width, identities_
from .typed_linear import TypedLinear, XavierLinear


class RelationalConv(Resettable):
    """A linear map of a node and of its neighbours' mean under each relation.

    Args:
        width: of the rows that go in and come out.
        schema: the graph's types and relations.
    """

    def __init__(self, width: int, schema: Schema) -> None:
        super().__init__()
        slots = [1 + len(schema.into(node_type)) for node_type in range(schema.num_types)]
        self.linear = TypedLinear([count * width for count in slots], width)

    def forward(self, x: Tensor, relations: Relations) -> Tensor:
        return self.linear([torch.cat(slots, dim=1) for slots in relation_means(x, relations)])


def relation_means(
    x: Tensor,
    relations: Relations,
    mean: Callable[[Tensor, Incidence], Tensor] = kernels.aggregate,
) -> list[list[Tensor]]:
    """For each type: its own rows, and then its neighbours' mean under each relation.

    Args:
        width: of the rows that go in and come out.
        schema: the graph's types and relations.
    """
    by_type = x.split(list(relations.counts))
    slots = [[rows] for rows in by_type]
    for relation, inc in zip(relations.schema.relations, relations.incidences, strict=True):
        slots[relation.target].append(mean(by_type[relation.source], inc))
    return slots


class GCNConv(Resettable):
    """Kipf and Welling's normalised graph convolution, with self-loops; it ignores types.

    Args:
        width: of the rows that go in and come out.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = XavierLinear(width, width)

    def forward(self, x: Tensor, relations: Relations) -> Tensor:
        scale = (relations.degrees + 1).to(x.dtype).rsqrt()[:, None]
        return self.linear(
            kernels.aggregate(x * scale, relations.with_loops.T, None, "sum") * scale
        )


class GATConv(Resettable):
    """Veličković et al.'s graph attention, with self-loops and joined heads; it ignores types.

    Args:
        width: of the rows that go in and come out.
        heads: of the attention; they must divide the width.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.linear = XavierLinear(width, width, bias=False)
        vectors = torch.empty(2 * heads, head_width(width, heads, "width"))
        self.attention = nn.Parameter(nn.init.xavier_uniform_(vectors).view(2, heads, -1))
        """For receivers, and for senders."""

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.xavier_uniform_(self.attention.detach().flatten(0, 1))

    def forward(self, x: Tensor, relations: Relations) -> Tensor:
        inc, x = relations.with_loops, self.linear(x).unflatten(1, self.attention.shape[1:])
        receiving, sending = (x * self.attention[:, None]).sum(dim=3, keepdim=True)
        # (a, 1) . (1, b) = a + b: the kernel's gradient, unlike an index's, has a fixed order.
        logits = kernels.scores(
            F.pad(receiving, (0, 1), value=1), F.pad(sending, (1, 0), value=1), inc
        )
        weights = kernels.softmax(F.leaky_relu(logits, 0.2), inc)
        return kernels.aggregate(x, inc.T, weights, "sum").flatten(1)


class HGTConv(Resettable):
    """Hu et al.'s heterogeneous graph transformer: attention over all of a node's neighbours, with
    maps for each type and each relation. The skip connection is left to the caller.

    Args:
        width: of the rows that go in and come out.
        heads: of the attention; they must divide the width.
        schema: the graph's types and relations.
    """

    def __init__(self, width: int, heads: int, schema: Schema) -> None:
        super().__init__()
        self.shape = (heads, head_width(width, heads, "width"))
        self.query, self.key, self.value, self.out = (
            TypedLinear([width] * schema.num_types, width) for _ in range(4)
        )
        identity = torch.eye(self.shape[1]).expand(len(schema.relations), heads, -1, -1)
        self.key_maps, self.value_maps = (nn.Parameter(identity.clone()) for _ in range(2))
        self.priors = nn.Parameter(torch.ones(len(schema.relations), heads, 1, 1))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        identities_(self.key_maps, self.value_maps)
        nn.init.ones_(self.priors)

    def forward(self, x: Tensor, relations: Relations) -> Tensor:
        counts = list(relations.counts)
        by_type = x.split(counts)

        def sent(linear: TypedLinear, maps: Tensor) -> Tensor:
            rows = linear(by_type).unflatten(1, self.shape).split(counts)
            pairs = zip(relations.schema.relations, maps, strict=True)
            mapped = [torch.einsum("nhd,hde->nhe", rows[r.source], m) for r, m in pairs]
            return torch.cat([rows[0][:0], *mapped])

        attended = kernels.attention(
            self.query(by_type).unflatten(1, self.shape),
            sent(self.key, self.key_maps * self.priors),
            relations.by_sender,
            sent(self.value, self.value_maps),
        )
        return self.out(F.gelu(attended.flatten(1)).split(counts))


class CrossRelationConv(Resettable):
    """Our reading of PC-HGN, from its abstract and the LFH paper.

    Each relation's neighbours are sampled and averaged. Kernels then slide over the node and
    these means, two at a time, and neighbouring results are max-pooled.

    Args:
        samples: the neighbours kept of each relation in training, on average.
    """

    def __init__(
        self, width: int, schema: Schema, kernels: int = 64, pooling: int = 2, samples: int = 10
    ) -> None:
        super().__init__()
        self.pooling, self.samples = pooling, samples
        windows = [2 + len(schema.into(node_type)) for node_type in range(schema.num_types)]
        self.convolutions = nn.ModuleList(XavierLinear(width, 2 * kernels) for _ in windows)
        self.out = TypedLinear([-(-count // pooling) * kernels for count in windows], width)

    def forward(self, x: Tensor, relations: Relations) -> Tensor:
        pooled = []
        means = relation_means(x, relations, self._sampled_mean)
        for convolution, slots in zip(self.convolutions, means, strict=True):
            left, right = convolution(torch.stack(slots, dim=1)).chunk(2, dim=2)
            windows = F.pad(left, (0, 0, 1, 0)) + F.pad(right, (0, 0, 0, 1))
            pooled.append(torch.cat([part.amax(1) for part in windows.split(self.pooling, 1)], 1))
        return self.out(pooled)

    def _sampled_mean(self, x: Tensor, inc: Incidence) -> Tensor:
        if not self.training:
            return kernels.aggregate(x, inc)
        degrees = inc.edge_degrees()[inc.hyperedge_index[1]]
        kept = torch.rand_like(degrees) * degrees < self.samples
        return kernels.aggregate(x, inc, kept.to(x.dtype))
