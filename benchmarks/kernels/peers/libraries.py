"""Other libraries' own kernels."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from .base import Function, Peer, Summing


class DGL(Summing):
    """Its fused sparse operations, on a graph with int32 ids and all formats built."""

    requires = "dgl"
    capturable = False

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        import dgl

        edges = {("column", "in", "row"): (self.columns.int(), self.rows.int())}
        self.graph = dgl.heterograph(edges, {"row": self.shape[0], "column": self.shape[1]})
        self.graph.create_formats_()
        self.ops, self.scales = dgl.ops, self.reciprocal_lengths()[:, None]

    def sum(self, x: Tensor) -> Tensor:
        return self.ops.copy_u_sum(self.graph, x)

    def mean(self, x: Tensor) -> Tensor:
        return self.sum(x) * self.scales.to(x.dtype)

    def weighted_sum(self, x: Tensor, weight: Tensor) -> Tensor:
        return self.ops.u_mul_e_sum(self.graph, x, weight[..., None])

    def max(self, x: Tensor) -> Tensor:
        out = self.ops.copy_u_max(self.graph, x)
        return out.nan_to_num(neginf=0) if self.has_empty_rows else out

    @cached_property
    def has_empty_rows(self) -> bool:
        return not self.offsets.diff().all()

    def scores(self, query: Tensor, key: Tensor) -> Tensor:
        return self.ops.u_dot_v(self.graph, key, query)[..., 0]

    def softmax(self, logits: Tensor) -> Tensor:
        return self.ops.edge_softmax(self.graph, logits)

    def attention(self, query: Tensor, key: Tensor) -> Tensor:
        return self.weighted_sum(key, self.softmax(self.scores(query, key) * key.shape[2] ** -0.5))


class Scipy(Peer):
    """It takes part in building only."""

    requires = "scipy"


class TurboGNN(Peer):
    """Its attention wants as many keys as queries, so the shorter side comes padded."""

    requires = "turbo_gnn"
    capturable = False  # Its backward pass runs on the default stream.

    def function(self, operation: str, given: Function | None = None) -> Function | None:
        if operation != "attention" or not self.rows.is_cuda:
            return None
        import turbo_gnn

        graph = turbo_gnn.AdjacencyForwardBackwardWithNodeBuckets.from_edge_list(
            torch.stack([self.columns, self.rows]), max(self.shape), -1, torch.int32
        )
        # It gathers what it calls Q, and a row's own vector is its K.
        return lambda query, key: turbo_gnn.graph_transformer_aggr(
            graph, query, key, query, key, key.shape[2] ** -0.5
        )
