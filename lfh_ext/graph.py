"""A heterogeneous graph: typed nodes, relations, features, labels and the user's ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, combinations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .incidence import Incidence

UNLABELLED = -1
NO_LABELS = "no node has a label, so there is nothing to learn from"


class Split(NamedTuple):
    """Node numbers. `val` and `test` may be empty."""

    train: Tensor
    val: Tensor
    test: Tensor


class SparseFeatures(NamedTuple):
    """Each node as a hyperedge of its feature columns. The weights are `words + measurements`."""

    incidence: Incidence
    words: Tensor
    measurements: Tensor


class Neighbourhoods(NamedTuple):
    """A hyperedge for each node and slot, node by node. Slot 0 holds the node itself, and each
    other slot its neighbours under one relation."""

    incidence: Incidence
    slots: tuple[int, ...]
    """How many slots a node of each type has."""


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Nodes are numbered type by type. Everything is validated here, once.

    Attributes:
        node_counts: the number of nodes of each type, by its name.
        features: [N, F], dense or sparse.
        edge_index: [2, E], sources and then targets. A missing reverse edge is implied.
        edge_type: [E]; by default the types of an edge's ends decide its relation.
        labels: [N] classes from 0 up, or -1 for a node without a label.
        split: a stored split.
        ids: [N] the user's name for each node; by default its number.
        measurements: [F] which columns are measurements rather than words; by default inferred.
    """

    node_counts: dict[str, int]
    features: Tensor
    edge_index: Tensor
    edge_type: Tensor | None = None
    labels: Tensor | None = None
    split: Split | None = None
    ids: np.ndarray | None = None
    measurements: Tensor | None = None

    def __post_init__(self) -> None:
        if min(self.counts, default=0) < 1:
            raise ValueError(f"node_counts is {self.node_counts}; expected a node of every type")
        if self.ids is not None and len(self.ids) != self.num_nodes:
            raise ValueError(f"there are {len(self.ids)} ids for {self.num_nodes} nodes")
        self._check_features()
        check_integers("edge_index", self.edge_index, (2, None))
        check_nodes("edge_index", self.edge_index, self.num_nodes)
        if self.edge_type is not None:
            check_integers("edge_type", self.edge_type, (self.edge_index.shape[1],))
        if self.labels is not None:
            check_integers("labels", self.labels, (self.num_nodes,))
            if (lowest := int(self.labels.min())) < UNLABELLED:
                raise ValueError(f"a label is {lowest}; expected classes from 0 up, or -1 for none")
        if self.split is not None:
            self._check_split(self.split)

    @property
    def counts(self) -> list[int]:
        return list(self.node_counts.values())

    @property
    def starts(self) -> list[int]:
        """The first node of each type, and then the number of nodes."""
        return [0, *accumulate(self.counts)]

    @property
    def num_nodes(self) -> int:
        return sum(self.counts)

    @property
    def device(self) -> torch.device:
        return self.features.device

    @cached_property
    def node_type(self) -> Tensor:
        return torch.repeat_interleave(torch.tensor(self.counts)).to(self.device)

    def ids_of(self, nodes: Tensor) -> np.ndarray:
        numbers = nodes.cpu().numpy()
        return numbers if self.ids is None else np.asarray(self.ids)[numbers]

    def to(self, device: torch.device | str) -> "Graph":
        """Moves features and edges. Labels, split and ids stay on the CPU."""
        edge_type = None if self.edge_type is None else self.edge_type.to(device)
        features, edge_index = self.features.to(device), self.edge_index.to(device)
        return replace(self, features=features, edge_index=edge_index, edge_type=edge_type)

    @cached_property
    def is_measurement(self) -> Tensor:
        """[F]: `measurements`, or else the columns that hold several values and that most nodes
        fill, in the types that use them."""
        if self.measurements is not None:
            return self.measurements.to(self.device)
        entries = self.features.to_sparse_coo().coalesce()
        filled = entries.values() != 0
        (nodes, columns), values = entries.indices()[:, filled], entries.values()[filled]
        width = self.features.shape[1]
        least, most = (
            values.new_zeros(width).scatter_reduce(0, columns, values, end, include_self=False)
            for end in ("amin", "amax")
        )
        uses = (self.node_type[nodes] * width + columns).unique()
        sizes = torch.tensor(self.counts, device=self.device)
        users = sizes.new_zeros(width).index_add(0, uses % width, sizes[uses // width])
        return (least < most) & (torch.bincount(columns, minlength=width) > users / 2)

    @cached_property
    def sparse_features(self) -> SparseFeatures:
        inc, values = Incidence.from_sparse(self.features)
        is_measurement = self.is_measurement[inc.hyperedge_index[1]]
        return SparseFeatures(inc.T, values * ~is_measurement, values * is_measurement)

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        (sources, targets), relations = self._in_both_directions
        # A relation is an edge type between one pair of node types; those into a type are adjacent.
        types, into = len(self.counts), self.node_type[targets]
        span = (int(relations.max()) + 1 if len(relations) else 1) * types
        codes = into * span + relations * types + self.node_type[sources]
        known, relation = codes.unique(return_inverse=True)
        per_type = torch.bincount(known // span, minlength=types)
        slots = (per_type + 1)[self.node_type]
        first_slot = slots.cumsum(0) - slots
        slot = 1 + relation - (per_type.cumsum(0) - per_type)[into]
        nodes = torch.arange(self.num_nodes, device=self.device)
        index = torch.stack(
            [torch.cat([nodes, sources]), torch.cat([first_slot, first_slot[targets] + slot])]
        )
        incidence = Incidence(index, self.num_nodes, int(slots.sum()))
        return Neighbourhoods(incidence, tuple((per_type + 1).tolist()))

    @cached_property
    def neighbours(self) -> list[tuple[Tensor, np.ndarray]]:
        """For each type, pairs [2, E] of a node and its neighbour of that type, sorted by node,
        with each node's offset into them on the host."""
        index, _ = self._in_both_directions
        index = index[:, index[0].argsort()]
        parts = [index[:, self.node_type[index[1]] == kind] for kind in range(len(self.counts))]
        nodes = np.arange(self.num_nodes + 1)
        return [(pairs, np.searchsorted(pairs[0].cpu().numpy(), nodes)) for pairs in parts]

    @cached_property
    def _in_both_directions(self) -> tuple[Tensor, Tensor]:
        """Edges and their types from 0 up. An implied reverse edge has a type of its own."""
        index = self.edge_index.long()
        given = torch.zeros_like(index[0]) if self.edge_type is None else self.edge_type
        names, types = given.unique(return_inverse=True)
        forward, backward = (a * self.num_nodes + b for a, b in (index, index.flip(0)))
        one_way = ~torch.isin(backward, forward)
        index = torch.cat([index, index.flip(0)[:, one_way]], dim=1)
        return index, torch.cat([types, types[one_way] + len(names)])

    def _check_features(self) -> None:
        features = self.features
        if not isinstance(features, Tensor) or not features.is_floating_point():
            found = getattr(features, "dtype", type(features).__name__)
            raise TypeError(f"features are {found}; expected a floating-point tensor")
        if features.dim() != 2 or len(features) != self.num_nodes:
            raise ValueError(
                f"features have shape {list(features.shape)}; expected [{self.num_nodes}, F], "
                "a row for each node"
            )
        dense = features.layout == torch.strided
        entries = features if dense else features.to_sparse_coo().coalesce()
        bad = ~(entries if dense else entries.values()).isfinite()
        if bad.any():
            node, column = bad.nonzero()[0] if dense else entries.indices()[:, bad][:, 0]
            raise ValueError(
                f"feature {int(column)} of node {self.ids_of(node)} is "
                f"{float(entries[node, column])}; features must be finite"
            )

    def _check_split(self, split: Split) -> None:
        parts = dict(zip(("train", "validation", "test"), split, strict=True))
        for name, nodes in parts.items():
            check_integers(f"the {name} split", nodes, (None,))
            check_nodes(f"the {name} split", nodes, self.num_nodes)
            distinct, counts = nodes.unique(return_counts=True)
            self._refuse_any(distinct[counts > 1], f"is in the {name} split twice")
            if name != "test" and self.labels is not None:
                if (self.labels == UNLABELLED).all():
                    raise ValueError(NO_LABELS)
                bare = nodes[self.labels[nodes.long()] == UNLABELLED]
                self._refuse_any(bare, f"is in the {name} split, but has no label")
        for first, second in combinations(parts, 2):
            both = parts[first][torch.isin(parts[first], parts[second])]
            self._refuse_any(both, f"is in both the {first} and the {second} split; they overlap")

    def _refuse_any(self, nodes: Tensor, fault: str) -> None:
        if len(nodes):
            raise ValueError(f"node {self.ids_of(nodes[0])} {fault}")

    def __repr__(self) -> str:
        return (
            f"Graph(node_counts={self.node_counts}, features={self.features.shape[1]}, "
            f"edges={self.edge_index.shape[1]})"
        )


def check_integers(name: str, tensor: Tensor, shape: Sequence[int | None]) -> None:
    """None in `shape` is any length."""
    if not isinstance(tensor, Tensor) or tensor.is_floating_point() or tensor.dtype == torch.bool:
        found = getattr(tensor, "dtype", type(tensor).__name__)
        raise TypeError(f"{name} holds {found}; expected a tensor of integers")
    sizes = zip(tensor.shape, shape, strict=False)
    if tensor.dim() != len(shape) or any(wanted not in (None, size) for size, wanted in sizes):
        expected = ", ".join("any" if size is None else str(size) for size in shape)
        raise ValueError(f"{name} has shape {list(tensor.shape)}; expected [{expected}]")


def check_nodes(name: str, nodes: Tensor, num_nodes: int) -> None:
    missing = nodes[(nodes < 0) | (nodes.long() >= num_nodes)]
    if len(missing):
        raise ValueError(
            f"{name} names node {int(missing[0])}, which does not exist: "
            f"nodes are 0 to {num_nodes - 1}"
        )
