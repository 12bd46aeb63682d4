"""What all peers share."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, Self

import torch
from torch import Tensor

Function = Callable[..., Tensor]


class Peer:
    """Reduces `columns` into sorted `rows`. A method named after each operation it can do."""

    requires = "torch"
    capturable = True

    def __init__(self, rows: Tensor, columns: Tensor, shape: tuple[int, int], heads: int) -> None:
        self.rows, self.columns, self.shape, self.heads = rows, columns, shape, heads
        self.offsets = torch.searchsorted(rows, torch.arange(shape[0] + 1, device=rows.device))

    @classmethod
    def installed(cls) -> bool:
        return find_spec(cls.requires) is not None

    def function(self, operation: str, given: Function | None = None) -> Function | None:
        """`given` is how an operation from elsewhere is done with this peer."""
        return partial(given, self) if given else getattr(self, operation, None)

    def reciprocal_lengths(self) -> Tensor:
        return 1 / self.offsets.diff().clamp(min=1)

    def transposed(self) -> Self:
        columns, order = self.columns.sort(stable=True)
        return type(self)(columns, self.rows[order], self.shape[::-1], self.heads)

    def in_index_order(self, scalars: Tensor) -> Tensor:
        """Scores as [nnz, H], for the comparison; it is not timed."""
        return scalars


class Summing(Peer):
    """Peers whose means and reconstruction are made of their sums."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.other: Any = None
        """The peer of the other direction, for the two hops."""

    def function(self, operation: str, given: Function | None = None) -> Function | None:
        if operation in ("two_hops", "hgnn_plus_layer"):
            self.other = self.transposed()
        return super().function(operation, given)

    def mean(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def weighted_sum(self, x: Tensor, weight: Tensor) -> Tensor:
        raise NotImplementedError

    def two_hops(self, x: Tensor) -> Tensor:
        return self.other.mean(self.mean(x))

    def weighted_mean(self, x: Tensor, weight: Tensor) -> Tensor:
        # Dividing the weights is cheaper than dividing the output.
        totals = weight.new_zeros(self.shape[0], dtype=torch.float32)
        totals = totals.index_add(0, self.rows, weight.float())
        return self.weighted_sum(x, (weight / totals.index_select(0, self.rows)).to(x.dtype))

    def reconstruct(self, x: Tensor, weight: Tensor, target: Tensor) -> Tensor:
        return torch.linalg.vector_norm(self.weighted_sum(x, weight) - target, dim=1)


def segments(values: Tensor, reduce: str, offsets: Tensor) -> Tensor:
    return torch.segment_reduce(values, reduce, offsets=offsets, unsafe=True)


def segment_softmax(logits: Tensor, rows: Tensor, offsets: Tensor) -> Tensor:
    weights = (logits - segments(logits.detach(), "max", offsets).index_select(0, rows)).exp()
    return weights / segments(weights, "sum", offsets).index_select(0, rows)


class Compiled(Peer):
    def function(self, operation: str, given: Function | None = None) -> Function | None:
        torch.compiler.reset()
        eager = super().function(operation, given)
        return eager and torch.compile(eager, dynamic=False)
