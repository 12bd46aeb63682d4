"""Peers on a CSR pattern: `torch.sparse` and `embedding_bag`."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .base import Function, Peer, Summing, segment_softmax


class _Pattern:
    """A CSR pattern and its transpose. Each head is a copy of the hypergraph, as CSR has none."""

    def __init__(self, peer: Peer, product: Callable[..., Tensor]) -> None:
        self.product = product
        heads = torch.arange(peer.heads, device=peer.rows.device)
        rows, self.order = (peer.rows[:, None] * peer.heads + heads).flatten().sort(stable=True)
        columns = (peer.columns[:, None] * peer.heads + heads).flatten()[self.order]
        self.rows, self.shape = rows, (peer.shape[0] * peer.heads, peer.shape[1] * peer.heads)
        by_column, self.transposing = columns.sort(stable=True)
        steps = torch.arange(max(self.shape) + 1, device=rows.device)
        self.forward = torch.searchsorted(rows, steps[: self.shape[0] + 1]).int(), columns.int()
        self.backward = (
            torch.searchsorted(by_column, steps[: self.shape[1] + 1]).int(),
            rows[self.transposing].int(),
        )
        self.zeros = torch.zeros(len(rows), device=rows.device)

    def times(self, values: Tensor, x: Tensor) -> Tensor:
        return self.product(*self.forward, values, self.shape, x)

    def transposed_times(self, values: Tensor, x: Tensor) -> Tensor:
        values = values.index_select(0, self.transposing)
        return self.product(*self.backward, values, self.shape[::-1], x)

    def sample(self, left: Tensor, right: Tensor) -> Tensor:
        # sampled_addmm has no 16-bit kernels.
        pattern = _csr(*self.forward, self.zeros, self.shape)
        products = torch.sparse.sampled_addmm(pattern, left.float(), right.float().T, beta=0)
        return products.values().to(left.dtype)


def _csr(offsets: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    return torch.sparse_csr_tensor(offsets, columns, values, shape, check_invariants=False)


def _product(
    offsets: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, ...], x: Tensor
) -> Tensor:
    dtype = x.dtype if x.is_cuda else torch.float32  # MKL has no 16-bit kernels.
    return (_csr(offsets, columns, values.to(dtype), shape) @ x.to(dtype)).to(x.dtype)


def _bag(
    offsets: Tensor, columns: Tensor, values: Tensor | None, shape: tuple[int, ...], x: Tensor
) -> Tensor:
    """Without gradients or Python's checks, it computes nothing but the sums."""
    weights = values if values is None else values.detach()
    return torch.embedding_bag(x.detach(), columns, offsets, False, 0, False, weights, True)[0]


class _Linear(torch.autograd.Function):
    """A product with constant values, and with their ready transpose in the backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, times: Function, transposed_times: Function) -> Tensor:
        ctx.transposed_times = transposed_times
        return times(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed_times(grad), None, None


class _Product(torch.autograd.Function):
    """torch's own gradient to CSR values goes through a dense matrix; this one is sparse."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, x: Tensor, pattern: _Pattern) -> Tensor:
        ctx.save_for_backward(values, x)
        ctx.pattern = pattern
        return pattern.times(values, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        values, x = ctx.saved_tensors
        return ctx.pattern.sample(grad, x), ctx.pattern.transposed_times(values, grad), None


class _Sample(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, pattern: _Pattern) -> Tensor:
        ctx.save_for_backward(left, right)
        ctx.pattern = pattern
        return pattern.sample(left, right)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        left, right = ctx.saved_tensors
        return ctx.pattern.times(grad, right), ctx.pattern.transposed_times(grad, left), None


class SparseCSR(Summing):
    """`mm` and `sampled_addmm` (MKL or cuSPARSE), with a backward pass on a ready transpose."""

    product = staticmethod(_product)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.pattern = _Pattern(self, self.product)
        self.ready = cache(self._ready)
        self.ones = cache(lambda dtype: torch.ones_like(self.rows, dtype=dtype))

    def in_index_order(self, scalars: Tensor) -> Tensor:
        return scalars[self.pattern.order.argsort()].view(-1, self.heads)

    def _ready(self, mean: bool, dtype: torch.dtype) -> tuple[Function, Function]:
        """The products with the matrix of a mean or a sum, and with its transpose."""
        pattern = self.pattern
        values = self.reciprocal_lengths()[self.rows].to(dtype) if mean else self.ones(dtype)
        return (
            self._times(pattern.forward, values, self.shape, mean),
            self._times(pattern.backward, values[pattern.transposing], self.shape[::-1], mean),
        )

    def _times(self, lists: Any, values: Tensor, shape: Any, mean: bool) -> Function:
        dtype = values.dtype if values.is_cuda else torch.float32
        matrix = _csr(lists[0], lists[1], values.to(dtype), shape)
        return lambda x: (matrix @ x.to(dtype)).to(x.dtype)

    def _constant_product(self, x: Tensor, mean: bool) -> Tensor:
        ready = self.ready(mean, x.dtype)
        return _Linear.apply(x, *ready) if x.requires_grad else ready[0](x)

    def sum(self, x: Tensor) -> Tensor:
        return self._constant_product(x, False)

    def mean(self, x: Tensor) -> Tensor:
        return self._constant_product(x, True)

    def weighted_sum(self, x: Tensor, weight: Tensor) -> Tensor:
        if x.requires_grad:
            return _Product.apply(weight, x, self.pattern)
        return self.pattern.times(weight, x)

    def max(self, x: Tensor) -> Tensor:
        offsets, columns = self.pattern.forward
        ones = _csr(offsets, columns, self.ones(x.dtype), self.shape)
        return torch.sparse.mm(ones, x, "amax")  # CPU only.

    def scores(self, query: Tensor, key: Tensor) -> Tensor:
        return _Sample.apply(query.flatten(0, 1), key.flatten(0, 1), self.pattern)

    def attention(self, query: Tensor, key: Tensor) -> Tensor:
        logits = self.scores(query, key) * key.shape[2] ** -0.5
        weights = segment_softmax(logits, self.pattern.rows, self.pattern.forward[0])
        return self.weighted_sum(key.flatten(0, 1), weights).view(query.shape)


class EmbeddingBag(SparseCSR):
    """Ready weights, and a backward pass on a ready transpose. Dot products, for attention and
    for the weights' gradients, come from `sampled_addmm`."""

    product = staticmethod(_bag)

    def function(self, operation: str, given: Function | None = None) -> Function | None:
        return None if operation in ("scores", "max") else super().function(operation, given)

    def _times(self, lists: Any, values: Tensor, shape: Any, mean: bool) -> Function:
        return partial(_bag, lists[0], lists[1], values if mean else None, shape)


class EmbeddingBagAutograd(SparseCSR):
    """With torch's own backward pass."""

    def function(self, operation: str, given: Function | None = None) -> Function | None:
        return None if operation == "scores" else super().function(operation, given)

    def _bag(self, x: Tensor, mode: str, weight: Tensor | None = None) -> Tensor:
        offsets, columns = self.pattern.forward
        return F.embedding_bag(
            columns, x, offsets, mode=mode, per_sample_weights=weight, include_last_offset=True
        )

    def _constant_product(self, x: Tensor, mean: bool) -> Tensor:
        return self._bag(x, "mean" if mean else "sum")

    def weighted_sum(self, x: Tensor, weight: Tensor) -> Tensor:
        return self._bag(x, "sum", weight)

    def max(self, x: Tensor) -> Tensor:
        return self._bag(x, "max")
