"""What the ready hypergraph networks share: their inputs, and what they predict for."""

from collections.abc import Callable, Hashable, Sequence
from typing import Literal, TypeVar

import torch
from torch import Tensor

from ... import kernels
from ..._torch_private import is_recorded
from ...incidence import Incidence
from ...nn import MLP, HypergraphModule
from ...nn.hypergraph.layer import IndexCache, Structure
from ...nn.hypergraph.sparse_linear import Features, dropped, prepared
from ...transforms import add_self_loops

Level = Literal["node", "hyperedge", "hypergraph"]
_POOLS = ("mean", "sum", "max", "min", "std")
Value = TypeVar("Value")


def kept(inc: Incidence, key: Hashable, build: Callable[[], Value]) -> Value:
    """A structure that is built once for `inc`, and outside any compiled graph."""
    if torch.compiler.is_dynamo_compiling() and not is_recorded():
        return torch.compiler.disable(inc._cached)(key, build)
    return inc._cached(key, build)


class HypergraphNetwork(HypergraphModule):
    """The interface of the ready networks. A subclass builds layers that end in `node_channels`,
    and implements `encode`.

    Args:
        in_channels, hidden_channels, out_channels: the widths.
        num_layers: of steps from nodes to hyperedges and back.
        dropout: between the layers.
        input_dropout: of the features.
        level: what gets a row of the output. For "node", the network is its authors'. For
            "hyperedge" and "hypergraph", it ends in `hidden_channels` and a ReLU; the nodes of
            each are pooled, and an MLP of two layers follows.
        pool: "mean", "sum", "max", "min" or "std".
        self_loops: give each node a hyperedge of its own, so that it keeps its features. These
            get no row of the output.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        num_layers: int = 2,
        dropout: float = 0.5,
        input_dropout: float = 0.0,
        level: Level = "node",
        pool: str = "mean",
        self_loops: bool = True,
    ) -> None:
        super().__init__()
        if level not in ("node", "hyperedge", "hypergraph"):
            raise ValueError(f"level is {level!r}; expected 'node', 'hyperedge' or 'hypergraph'")
        if pool not in _POOLS:
            raise ValueError(f"pool is {pool!r}; expected one of {', '.join(_POOLS)}")
        for name, rate in (("dropout", dropout), ("input_dropout", input_dropout)):
            if not 0 <= rate <= 1:
                raise ValueError(f"{name} is {rate}; expected 0 to 1")
        if num_layers < 1:
            raise ValueError(f"num_layers is {num_layers}; expected 1 or more")
        self.in_channels, self.hidden_channels = in_channels, hidden_channels
        self.num_layers, self.dropout, self.input_dropout = num_layers, dropout, input_dropout
        self.level, self.pool, self.self_loops = level, pool, self_loops
        self.node_channels = out_channels if level == "node" else hidden_channels
        if level != "node":
            self.head = MLP(hidden_channels, hidden_channels, out_channels, 2, dropout, False)
        self._features, self._members = IndexCache(), IndexCache()

    def forward(
        self,
        x: Features,
        hyperedge_index: Structure,
        batch: Tensor | None = None,
        num_edges: int | None = None,
        batch_size: int | None = None,
    ) -> Tensor:
        """One row of `out_channels` for each node, hyperedge or hypergraph.

        Args:
            x: [N, in_channels], dense, torch sparse or `SparseFeatures`.
            hyperedge_index: a raw index, an `Incidence`, or the list of them that PyG's
                `DataLoader` collates.
            batch: [N], each node's hypergraph. By default, those of the list, or all in one.
            num_edges, batch_size: the number of hyperedges of a raw index, and of hypergraphs in
                `batch`. By default, one more than the largest id.
        """
        x = prepared(x, self._features)
        inc = looped = self.incidence(x, hyperedge_index, num_edges)
        if self.self_loops:
            looped = kept(inc, "self-loops", lambda: add_self_loops(inc, skip_existing=False))
        x = self.encode(x, looped)
        if self.level == "node":
            return x
        if self.level == "hypergraph":
            inc = self._hypergraphs(inc, hyperedge_index, batch, batch_size)
        return self.head(kernels.aggregate(x.relu(), inc, reduce=self.pool))

    def encode(self, x: Features, inc: Incidence) -> Tensor:
        """[N, in_channels] -> [N, node_channels]."""
        raise NotImplementedError

    def drop_input(self, x: Features) -> Features:
        """The features after `input_dropout`."""
        return dropped(x, self.input_dropout if self.training else 0.0)

    def activate(self, x: Tensor) -> Tensor:
        """A ReLU, then `dropout`."""
        return kernels.epilogue(
            x, activation="relu", dropout=self.dropout if self.training else 0.0
        )

    def _hypergraphs(
        self, inc: Incidence, given: object, batch: Tensor | None, count: int | None
    ) -> Incidence:
        """Each hypergraph of a batch as one hyperedge."""
        nodes = torch.arange(inc.num_nodes, device=inc.device)
        if isinstance(given, Sequence) and count is None:
            count = len(given)
        if batch is None:
            parts = given if isinstance(given, Sequence) else [inc]
            sizes = nodes.new_tensor([part.num_nodes for part in parts])
            batch = torch.repeat_interleave(sizes, output_size=inc.num_nodes)
            count = len(parts)
        elif batch.shape != nodes.shape:
            raise ValueError(f"batch has shape {list(batch.shape)}; expected [{inc.num_nodes}]")
        return self._members(torch.stack([nodes, batch]), (inc.num_nodes, count))
