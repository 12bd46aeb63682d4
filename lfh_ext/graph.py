"""A heterogeneous graph: typed nodes, relations, features, labels and the user's ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, combinations
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from . import _blocks
from ._indices import check_integers, check_named, check_nodes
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
        features: [N, F], dense or sparse. F may be 0.
        edge_index: [2, E], sources and then targets. A missing reverse edge is implied.
        edge_type: [E]; by default the types of an edge's ends decide its relation.
        labels: [N] classes from 0 up, or -1 for a node without a label. Where a node may have
            several, [N, C] of 0 and 1, with a row of -1 for a node without labels.
        split: a stored split.
        ids: [N] the user's name for each node, numbers or text, unique within a type; by default
            its number.
        measurements: [F] which columns are measurements rather than words; by default inferred.
        class_names: the user's text for each class.
        edge_type_names: the name of each value of `edge_type`.
    """

    node_counts: dict[str, int]
    features: Tensor
    edge_index: Tensor
    edge_type: Tensor | None = None
    labels: Tensor | None = None
    split: Split | None = None
    ids: np.ndarray | None = None
    measurements: Tensor | None = None
    class_names: tuple[str, ...] | None = None
    edge_type_names: tuple[str, ...] | None = None

    @classmethod
    def from_types(
        cls,
        nodes: Mapping[str, Any],
        edges: Mapping[tuple[str, str, str], Any],
        *,
        labels: Mapping[str, Any] | None = None,
        split: Mapping[str, Sequence[Any]] | None = None,
        ids: Mapping[str, Any] | None = None,
        measurements: Tensor | None = None,
        class_names: Sequence[str] | None = None,
    ) -> "Graph":
        """A graph from parts that each number the nodes of a type from 0.

        Args:
            nodes: for each type its features [n, width], from torch, NumPy or scipy, dense or
                sparse; or just n where it has none. Each type gets a block of columns of its own.
            edges: [2, E] for each (source type, relation, target type).
            labels, split, ids: for the types that have them. A split is (train, val, test).
        """
        counts = {name: _blocks.count_of(name, part) for name, part in nodes.items()}
        ends = [end for source, _, target in edges for end in (source, target)]
        for name in (*ends, *(labels or ()), *(split or ()), *(ids or ())):
            if name not in counts:
                raise ValueError(f"there is no node type {name!r}; the types are {list(counts)}")
        return cls(
            counts,
            _blocks.diagonal(list(nodes.values())),
            *_blocks.stacked_edges(edges, counts),
            _blocks.stacked_labels(labels, counts, UNLABELLED) if labels else None,
            Split(*_blocks.stacked_split(split, counts)) if split else None,
            _blocks.stacked_ids(ids or {}, counts),
            measurements,
            None if class_names is None else tuple(class_names),
            tuple(relation for _, relation, _ in edges),
        )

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
            if self.edge_type_names is not None and len(self.edge_type):
                check_named("edge_type", self.edge_type.aminmax(), self.edge_type_names)
        if self.labels is not None:
            self._check_labels(self.labels)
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

    @property
    def is_multilabel(self) -> bool:
        return self.labels is not None and self.labels.dim() == 2

    @cached_property
    def is_labelled(self) -> Tensor:
        """[N], on the labels' device."""
        if self.labels is None:
            return torch.zeros(self.num_nodes, dtype=torch.bool)
        return (self.labels[:, 0] if self.is_multilabel else self.labels) != UNLABELLED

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
        inc, values = Incidence.from_sparse(self.features.to_sparse_coo())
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
        values = entries if dense else entries.values()
        # The sum needs no memory, and is finite only if all the values are.
        if not values.sum().isfinite() and (bad := ~values.isfinite()).any():
            node, column = bad.nonzero()[0] if dense else entries.indices()[:, bad][:, 0]
            raise ValueError(
                f"feature {int(column)} of node {self.ids_of(node)} is "
                f"{float(entries[node, column])}; features must be finite"
            )

    def _check_labels(self, labels: Tensor) -> None:
        several = isinstance(labels, Tensor) and labels.dim() == 2 and labels.shape[1] > 0
        check_integers("labels", labels, (self.num_nodes, None) if several else (self.num_nodes,))
        if (lowest := int(labels.min())) < UNLABELLED:
            raise ValueError(f"a label is {lowest}; expected classes from 0 up, or -1 for none")
        if several:
            least, most = labels.aminmax(dim=1)
            mixed = (most > 1) | ((least == UNLABELLED) & (most != UNLABELLED))
            self._refuse_any(mixed.nonzero()[:, 0], "has labels other than 0 and 1, or all -1")
        if self.class_names is not None:
            last = labels.shape[1] - 1 if several else labels.max().clamp(min=0)
            check_named("labels", [last], self.class_names)

    def _check_split(self, split: Split) -> None:
        parts = dict(zip(("train", "validation", "test"), split, strict=True))
        for name, nodes in parts.items():
            check_integers(f"the {name} split", nodes, (None,))
            check_nodes(f"the {name} split", nodes, self.num_nodes)
            distinct, counts = nodes.unique(return_counts=True)
            self._refuse_any(distinct[counts > 1], f"is in the {name} split twice")
            if name != "test" and self.labels is not None:
                if not self.is_labelled.any():
                    raise ValueError(NO_LABELS)
                bare = nodes[~self.is_labelled[nodes.long()]]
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
