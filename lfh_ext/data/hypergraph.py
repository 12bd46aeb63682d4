"""A hypergraph under its user's names."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..graph import Graph, NodeSplit
from ..graph.blocks import as_ids
from ..incidence import Incidence
from ._input import counted, did_you_mean, listed, shown

Attributes = Mapping[int, dict[str, Any]]
"""By the number of a node, a hyperedge or an incidence. Those that have none are left out."""

_MOST_NAMES_COMPARED = 50_000
_MEMBER = ("node", "member", "hyperedge")


@dataclass(frozen=True, eq=False, repr=False)
class NamedHypergraph:
    """An `Incidence` with ids, and with all else that the formats hold.

    Attributes:
        node_ids, edge_ids: [N] and [M], numbers or text.
        times: [M]; a date counts milliseconds from 1970.
        weight, node_weight, edge_weight: [nnz], [N] and [M].
        features, labels, values, split, class_names: of the nodes, as in `Graph`.
        direction: [nnz]: 1 for a head, -1 for a tail, 0 for neither.
        origin: the source and its format.
        notices: what was guessed, or left unused.
    """

    incidence: Incidence
    node_ids: np.ndarray
    edge_ids: np.ndarray
    times: np.ndarray | None = None
    weight: Tensor | None = None
    features: Tensor | None = None
    labels: Tensor | None = None
    split: NodeSplit | None = None
    class_names: tuple[str, ...] | None = None
    node_weight: Tensor | None = None
    edge_weight: Tensor | None = None
    direction: Tensor | None = None
    node_attributes: Attributes = field(default_factory=dict)
    edge_attributes: Attributes = field(default_factory=dict)
    incidence_attributes: Attributes = field(default_factory=dict)
    network_type: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    origin: str = "the hypergraph"
    notices: Sequence[str] = ()
    values: Tensor | None = None

    def __post_init__(self) -> None:
        inc = self.incidence
        for count, names in (
            (inc.num_nodes, ("node_ids", "node_weight", "features", "labels", "values")),
            (inc.num_edges, ("edge_ids", "edge_weight", "times")),
            (inc.nnz, ("weight", "direction")),
        ):
            for name in names:
                if (values := getattr(self, name)) is not None and len(values) != count:
                    raise ValueError(f"{name} has {len(values)} entries; expected {count}")
        for name in ("node_ids", "edge_ids"):
            object.__setattr__(self, name, as_ids(getattr(self, name)))

    @property
    def summary(self) -> str:
        """What the commands say of it: its origin, its counts, one group and the notices."""
        inc = self.incidence
        groups, count = counted(inc.num_edges, "group"), counted(inc.num_nodes, "node")
        line = f"{self.origin}: {groups} of {count}"
        if inc.nnz:
            sizes, (nodes, edges) = inc.edge_degrees().numpy(), inc.hyperedge_index.numpy()
            first = self.node_ids[nodes[edges == (sizes > 1).argmax()][:7]]
            least, most = int(sizes.min()), int(sizes.max())
            spread = f"{least:,} to {most:,} members ({sizes.mean():.1f} on average)"
            line += f", with {spread if least < most else counted(most, 'member') + ' each'}"
            line += f"{', and times' * (self.times is not None)}; one is {listed(first, 6)}"
        return "\n".join([line, *(f"  note: {notice}" for notice in self.notices)])

    def has(self, name: Any) -> bool:
        """Whether `numbers_of` knows the name."""
        return self._number(name) is not None

    def numbers_of(self, names: Iterable[Any]) -> Tensor:
        """Find nodes by their names.

        Args:
            names: ids, or the nodes' attribute `name`, `id` or `label`. A number may be text.

        Returns:
            Their numbers. An unknown name raises a ValueError.
        """
        names = list(names)
        found = list(map(self._number, names))
        if None in found:
            name = _plain(names[found.index(None)])
            known = map(str, islice(self.node_ids, _MOST_NAMES_COMPARED))
            raise ValueError(f"unknown name {shown(name)}{did_you_mean(name, known)}")
        return torch.tensor(found, dtype=torch.long)

    def _number(self, name: Any) -> int | None:
        if name in self._numbers:
            return self._numbers[name]
        # As our CSV files and pandas' write names, and as a reader has undone either.
        text = _plain(name)
        spellings = (text, re.sub(r"^'(?=[=+@-])|(?<=\d)\.0+$", "", text), f"'{text}", f"{text}.0")
        return next((self._numbers[s] for s in spellings if s in self._numbers), None)

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        ids, numbers = self.node_ids.tolist(), range(len(self.node_ids))
        named = (enumerate(self.names_in(key)) for key in ("label", "id", "name"))
        others = {_plain(name): number for names in named for number, name in names}
        return others | dict(zip([*map(_plain, ids), *ids], [*numbers, *numbers], strict=True))

    def names_in(self, attribute: str) -> list[Any]:
        """Each node's value of the attribute, if all have different ones; else nothing."""
        if len(self.node_attributes) < len(self.node_ids):
            return []
        names = [self.node_attributes[node].get(attribute) for node in range(len(self.node_ids))]
        are_plain = all(isinstance(name, str | int) and name != "" for name in names)
        return names if are_plain and len(set(map(_plain, names))) == len(names) else []

    def to_groups(self) -> list[list[Any]]:
        """Each hyperedge's members by name."""
        return [self.node_ids[group].tolist() for group in self.incidence.to_groups()]

    def to_graph(self, **parts: Any) -> Graph:
        """The star expansion: each hyperedge becomes a node without features, linked to its
        members. Training on it uses the given hyperedges beside the learned ones. A link weighs
        as its incidence does, or else as its hyperedge.

        Args:
            parts: for `Graph.from_types`, to say otherwise of the type "node".

        Returns:
            A graph of the types "node" and "hyperedge".
        """
        inc = self.incidence
        own = {"labels": self.labels, "values": self.values, "split": self.split}
        if parts.keys() & {"labels", "values"}:
            own = {"split": self.split}
        given = {name: {"node": part} for name, part in own.items() if part is not None}
        features = inc.num_nodes if self.features is None else self.features
        parts = {"nodes": {"node": features}, "class_names": self.class_names, **given, **parts}
        parts |= {"ids": {"node": self.node_ids}, "edges": {}}
        if inc.num_edges:
            parts["nodes"]["hyperedge"], parts["ids"]["hyperedge"] = inc.num_edges, self.edge_ids
            index = parts["edges"][_MEMBER] = inc.hyperedge_index
            if self.weight is not None:
                parts["edge_weight"] = {_MEMBER: self.weight}
            elif self.edge_weight is not None:
                parts["edge_weight"] = {_MEMBER: self.edge_weight[index[1]]}
        return Graph.from_types(**parts)

    def __repr__(self) -> str:
        inc = self.incidence
        return f"NamedHypergraph(nodes={inc.num_nodes}, edges={inc.num_edges}, nnz={inc.nnz})"


def _plain(name: Any) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def distinct_pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """[2, K] of the distinct (row, column) pairs in order, in linear time."""
    matrix = scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)
    return np.stack(matrix.tocoo(copy=False).coords, dtype=np.int64)


def memberships(nodes: np.ndarray, edges: np.ndarray, num_nodes: int, num_edges: int) -> Incidence:
    """Group by group. A member that is repeated in a group counts once."""
    index = distinct_pairs(edges, nodes, (num_edges, num_nodes))[::-1]
    return Incidence(index, num_nodes, num_edges)
