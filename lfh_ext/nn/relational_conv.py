"""One hop of pairwise fusion (Eq. 3)."""

from collections.abc import Sequence

from torch import Tensor, nn

from .. import kernels
from ..graph import Graph
from .typed_linear import TypedLinear


class RelationalConv(nn.Module):
    """A linear map of a node and of its neighbours' mean under each relation. [N, D] -> [N, D].

    Args:
        slots: `graph.neighbourhoods.slots`.
    """

    def __init__(self, width: int, slots: Sequence[int]) -> None:
        super().__init__()
        self.slots = tuple(slots)
        self.linear = TypedLinear([count * width for count in slots], width)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        inc, slots = graph.neighbourhoods
        if slots != self.slots:
            raise ValueError(
                f"graph has {slots} slots by type; this layer was built for {self.slots}"
            )
        rows = [nodes * count for nodes, count in zip(graph.counts, slots, strict=True)]
        means = kernels.aggregate(x, inc).split(rows)
        return self.linear([part.view(n, -1) for part, n in zip(means, graph.counts, strict=True)])
