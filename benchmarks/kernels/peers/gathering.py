"""Peers that copy a row for each incidence, and then reduce."""

from typing import Any

from torch import Tensor

from .base import Compiled, Summing, segment_softmax, segments


class Gathering(Summing):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.scales = self.reciprocal_lengths()[:, None]

    def reduce(self, values: Tensor, how: str) -> Tensor:
        raise NotImplementedError

    def softmax(self, logits: Tensor) -> Tensor:
        raise NotImplementedError

    def sum(self, x: Tensor) -> Tensor:
        return self.reduce(x.index_select(0, self.columns), "sum")

    def mean(self, x: Tensor) -> Tensor:
        return self.sum(x) * self.scales.to(x.dtype)

    def weighted_sum(self, x: Tensor, weight: Tensor) -> Tensor:
        return self.reduce(x.index_select(0, self.columns) * weight[:, None], "sum")

    def max(self, x: Tensor) -> Tensor:
        return self.reduce(x.index_select(0, self.columns), "max")

    def scores(self, query: Tensor, key: Tensor) -> Tensor:
        return (query.index_select(0, self.rows) * key.index_select(0, self.columns)).sum(-1)

    def attention(self, query: Tensor, key: Tensor) -> Tensor:
        keys = key.index_select(0, self.columns)
        logits = (query.index_select(0, self.rows) * keys).sum(-1) * key.shape[2] ** -0.5
        return self.reduce(self.softmax(logits)[:, :, None] * keys, "sum")


class SegmentReduce(Gathering):
    def reduce(self, values: Tensor, how: str) -> Tensor:
        out = segments(values, how, self.offsets)
        return out.nan_to_num(neginf=0) if how == "max" else out

    def softmax(self, logits: Tensor) -> Tensor:
        return segment_softmax(logits, self.rows, self.offsets)


class PyG(Gathering):
    requires = "torch_geometric"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        from torch_geometric import utils

        self.utils = utils

    def reduce(self, values: Tensor, how: str) -> Tensor:
        return self.utils.scatter(values, self.rows, 0, self.shape[0], how)

    def softmax(self, logits: Tensor) -> Tensor:
        return self.utils.softmax(logits, self.rows, num_nodes=self.shape[0])


class CompiledPyG(Compiled, PyG):
    pass
