"""Label propagation over any number of hops, solved by conjugate gradients."""

import torch
from torch import Tensor

from ... import kernels
from ...graph.relations import Relations
from .._parts import Resettable


class LongRangePropagation(Resettable):
    """Solves `z = sources + (1 - leak) * mean of z over the neighbours` on a graph's links.

    As in Poisson learning (Calder et al., 2020), labelled nodes are sources rather than fixed
    values, so a few labels reach far. It has no parameters.

    Args:
        leak: the share that is lost at each hop.
        steps: of conjugate gradients. Each reaches one hop further.

    Example:
        >>> from lfh_ext import Graph
        >>> chain = torch.stack([torch.arange(9), torch.arange(1, 10)])
        >>> relations = Relations.of(Graph({"node": 10}, torch.empty(10, 0), chain))
        >>> sources = torch.zeros(10, 2).index_copy(0, torch.tensor([0, 9]), torch.eye(2))
        >>> LongRangePropagation()(sources, relations).argmax(1).tolist()
        [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]
    """

    def __init__(self, leak: float = 0.002, steps: int = 60) -> None:
        super().__init__()
        self.leak, self.steps = leak, steps

    @torch.no_grad()
    def forward(self, sources: Tensor, relations: Relations) -> Tensor:
        """[N, C] -> the potentials z [N, C]."""
        degrees = neighbour_sums(sources.new_ones(len(sources), 1), relations).clamp(min=1)
        solution, residual, direction = torch.zeros_like(sources), sources.clone(), sources.clone()

        def dot(first: Tensor, second: Tensor) -> Tensor:
            """Weighted by degree, under which a mean over neighbours is symmetric."""
            return (degrees.T @ (first * second)).clamp(min=1e-30)

        error = dot(residual, residual)
        for _ in range(self.steps):
            image = direction.addcdiv(
                neighbour_sums(direction, relations), degrees, value=self.leak - 1
            )
            step = error / dot(direction, image)
            solution.addcmul_(step, direction)
            residual.addcmul_(step, image, value=-1)
            previous, error = error, dot(residual, residual)
            direction = residual.addcmul(error / previous, direction)
        return solution


def neighbour_sums(x: Tensor, relations: Relations) -> Tensor:
    """[N, C] -> [N, C], with each link read once in each direction."""
    out, mirrors = torch.zeros_like(x), dict(relations.schema.mirrors)
    given, sums = x.split(relations.counts), out.split(relations.counts)
    for number, relation in enumerate(relations.schema.relations):
        # A relation that is only part of another's reverse is in that one's implied reverse too.
        if number not in mirrors or mirrors.get(mirrors[number]) == number:
            incidence = relations.incidences[number]
            sums[relation.target].add_(
                kernels.aggregate(given[relation.source], incidence, None, "sum")
            )
    return out
