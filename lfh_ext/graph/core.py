"""A heterogeneous graph: typed nodes, relations, features, labels and the user's ids."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain, combinations, compress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._indices import check_integers, check_named, check_nodes
from . import blocks
from .blocks import UNLABELLED

NO_LABELS = "no node has a label, so there is nothing to learn from"


class NodeSplit(NamedTuple):
    """The nodes that train, validate and test. `val` and `test` may be empty."""

    train: Tensor
    val: Tensor
    test: Tensor


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A graph of typed nodes, numbered type by type. Everything is validated here, once.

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
        measurements: [F] which columns are numeric rather than words; by default inferred.
        class_names: the user's text for each class.
        edge_type_names: the name of each value of `edge_type`.
        values: [N] a numeric label, or NaN for a node without one; in the place of `labels`.
        times: [N] when each node came to be, or NaN; a date counts milliseconds from 1970.
        edge_weight: [E] such as ratings or amounts, of any sign and unit; NaN for none.
    """

    node_counts: dict[str, int]
    features: Tensor
    edge_index: Tensor
    edge_type: Tensor | None = None
    labels: Tensor | None = None
    split: NodeSplit | None = None
    ids: np.ndarray | None = None
    measurements: Tensor | None = None
    class_names: tuple[str, ...] | None = None
    edge_type_names: tuple[str, ...] | None = None
    values: Tensor | None = None
    times: Tensor | None = None
    edge_weight: Tensor | None = None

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
        values: Mapping[str, Any] | None = None,
        times: Mapping[str, Any] | None = None,
        edge_weight: Mapping[tuple[str, str, str], Any] | None = None,
    ) -> "Graph":
        """A graph from parts that each number the nodes of a type from 0.

        Args:
            nodes: for each type its features [n, width], from torch, NumPy or scipy, dense or
                sparse; or just n where it has none. Each type gets a block of columns of its own.
            edges: [2, E] for each (source type, relation, target type).
            labels, values, times, split, ids: for the types that have them. A split is
                (train, val, test).
            edge_weight: [E] for the relations that have weights.
            measurements, class_names: as in the class.

        Returns:
            The graph, with its types in the order of `nodes`.
        """
        counts = {name: blocks.count_of(name, part) for name, part in nodes.items()}
        ends = [end for source, _, target in edges for end in (source, target)]
        for name in chain(ends, *filter(None, (labels, values, times, split, ids))):
            if name not in counts:
                raise ValueError(f"there is no node type {name!r}; the types are {list(counts)}")
        sizes = {key: len(index[0]) for key, index in edges.items()}
        return cls(
            counts,
            blocks.diagonal(list(nodes.values())),
            *blocks.stacked_edges(edges, counts),
            blocks.stacked_labels(labels, counts) if labels else None,
            NodeSplit(*blocks.stacked_split(split, counts)) if split else None,
            blocks.stacked_ids(ids or {}, counts),
            measurements,
            None if class_names is None else tuple(class_names),
            tuple(relation for _, relation, _ in edges),
            blocks.stacked_numbers("values", values, counts),
            blocks.stacked_numbers("times", times, counts),
            blocks.stacked_numbers("weights", edge_weight, sizes),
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
        for name in ("values", "times", "edge_weight"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, self._as_numbers(name, given))
        if self.labels is not None:
            if self.values is not None:
                raise ValueError("a graph has `labels` or `values`, not both")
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
    @torch.inference_mode(False)
    def node_type(self) -> Tensor:
        return torch.repeat_interleave(torch.tensor(self.counts)).to(self.device)

    @property
    def is_multilabel(self) -> bool:
        return self.labels is not None and self.labels.dim() == 2

    @cached_property
    @torch.inference_mode(False)
    def is_labelled(self) -> Tensor:
        """[N], on the labels' device."""
        if self.values is not None:
            return ~self.values.isnan()
        if self.labels is None:
            return torch.zeros(self.num_nodes, dtype=torch.bool)
        return (self.labels[:, 0] if self.is_multilabel else self.labels) != UNLABELLED

    def ids_of(self, nodes: Tensor) -> np.ndarray:
        """The user's names for these node numbers."""
        numbers = nodes.cpu().numpy()
        return numbers if self.ids is None else np.asarray(self.ids)[numbers]

    def types_of(self, nodes: Tensor) -> Tensor:
        """`node_type[nodes]`, without a pass over the graph."""
        return torch.bucketize(nodes.cpu().contiguous(), torch.tensor(self.starts[1:]), right=True)

    def type_names_of(self, nodes: Tensor) -> np.ndarray:
        """The name of each of these nodes' types."""
        return np.array(list(self.node_counts), object)[self.types_of(nodes).numpy()]

    def with_classes_from(self, nodes: Tensor) -> "Graph":
        """Let these nodes alone decide what the labels are, so that test labels decide nothing.

        Args:
            nodes: the training and validation nodes.

        Returns:
            A graph without the classes that only other nodes have. If each of `nodes` has one
            label, so has every node: one that had several has none, and is not scored.
        """
        if self.labels is None or not self.is_multilabel:
            return self
        labels, known = self.labels, self.labels[nodes.long()] == 1
        if (known.sum(1) == 1).all():
            is_single = (labels == 1).sum(1) == 1
            return replace(self, labels=labels.argmax(1).where(is_single, UNLABELLED))
        used = known.any(0)
        names = self.class_names and tuple(compress(self.class_names, used.tolist()))
        return replace(self, labels=labels[:, used], class_names=names)

    def with_edges(self, kept: Tensor) -> "Graph":
        """Keep some of the edges, with their types and weights.

        Args:
            kept: [E] booleans, or the edges' places.

        Returns:
            A graph of the same nodes.
        """
        return self._with_each_edge(lambda part: part[..., kept.to(part.device)])

    def to(self, device: torch.device | str) -> "Graph":
        """Moves features and edges. Labels, times, split and ids stay on the CPU."""
        return self._with_each_edge(lambda part: part.to(device), features=self.features.to(device))

    def _with_each_edge(self, change: Callable[[Tensor], Tensor], **others: Any) -> "Graph":
        for name in ("edge_index", "edge_type", "edge_weight"):
            if (part := getattr(self, name)) is not None:
                others[name] = change(part)
        return replace(self, **others)

    def _as_numbers(self, name: str, given: Any) -> Tensor:
        """float64, finite or NaN."""
        numbers = torch.as_tensor(given, dtype=torch.float64).detach()
        owner = "edge" if name == "edge_weight" else "node"
        count = self.edge_index.shape[1] if owner == "edge" else self.num_nodes
        if numbers.shape != (count,):
            raise ValueError(
                f"{name} has shape {list(numbers.shape)}; expected [{count}], one for each {owner}"
            )
        if (infinite := numbers.isinf()).any():
            place = infinite.nonzero()[0, 0]
            where = int(place) if owner == "edge" else self.ids_of(place)
            raise ValueError(f"{name} is infinite at {owner} {where}; for none, write NaN")
        return numbers.to(self.edge_index.device if owner == "edge" else "cpu")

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
        # The extremes need no memory, and are finite only if all the values are.
        if values.numel() and not torch.stack([*values.aminmax()]).isfinite().all():
            bad = ~values.isfinite()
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

    def _check_split(self, split: NodeSplit) -> None:
        parts = dict(zip(("train", "validation", "test"), split, strict=True))
        for name, nodes in parts.items():
            check_integers(f"the {name} split", nodes, (None,))
            check_nodes(f"the {name} split", nodes, self.num_nodes)
            distinct, counts = nodes.unique(return_counts=True)
            self._refuse_any(distinct[counts > 1], f"is in the {name} split twice")
            if name != "test" and (self.labels is not None or self.values is not None):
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
