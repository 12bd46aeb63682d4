"""The links of a few nodes, in a form whose cost does not grow with the graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..sampling import sample_members
from .relations import Relations, Schema

_SPAN = 2**32
"""Above any node's number."""


class Links(NamedTuple):
    """Links of one relation into some rows, sorted by row.

    Attributes:
        rows: the receiving end, as a place among those rows.
        nodes: the other end, numbered within its type.
        weights: as given, or NaN, unless said otherwise.
    """

    rows: Tensor
    nodes: Tensor
    weights: Tensor

    @classmethod
    def none(cls) -> "Links":
        ends = torch.empty(0, dtype=torch.long)
        return cls(ends, ends, ends.double())

    @classmethod
    def of(
        cls, relations: Relations, relation: int, ends: Tensor, outwards: bool = False
    ) -> "Links":
        """The links into some targets of a relation; with `outwards`, those out of some sources."""
        incidence, weights = relations.incidences[relation], relations.weights[relation]
        nodes, rows, positions = sample_members(incidence.T if outwards else incidence, ends)
        if weights is None:
            return cls(rows, nodes, torch.full_like(rows, torch.nan, dtype=torch.float64))
        return cls(rows, nodes, weights[positions])

    @classmethod
    def joined(cls, parts: Sequence["Links"], distinct: bool = False) -> "Links":
        """Sorted by row and then by node. With `distinct`, the first of equal links is kept."""
        links = cls(*map(torch.cat, zip(cls.none(), *parts, strict=True)))
        codes = links._codes
        order = np.unique(codes, return_index=True)[1] if distinct else codes.argsort(kind="stable")
        return links.where(torch.from_numpy(order))

    @property
    def are_distinct(self) -> bool:
        """Whether they are sorted by node too, with none repeated."""
        return bool((np.diff(self._codes) > 0).all())

    def where(self, kept: Tensor) -> "Links":
        """`kept` holds a boolean for each link, or the places of some."""
        return Links(self.rows[kept], self.nodes[kept], self.weights[kept])

    def take(self, rows: Tensor) -> "Links":
        """The links of some rows, which may come in any order, and more than once."""
        firsts, ends = (torch.searchsorted(self.rows, rows + step) for step in (0, 1))
        places = torch.repeat_interleave(ends - firsts)
        skipped = ends - (ends - firsts).cumsum(0)
        return self.where(torch.arange(len(places)) + skipped[places])._replace(rows=places)

    def sums(self, values: Tensor, count: int) -> Tensor:
        """[count, D]: for each row, its nodes' `values` times their weights, added up."""
        offsets = torch.searchsorted(self.rows, torch.arange(count))
        weights = self.weights.to(values.dtype)
        return F.embedding_bag(self.nodes, values, offsets, mode="sum", per_sample_weights=weights)

    def sums_at(self, others: "Links", values: Tensor) -> Tensor:
        """For each of the `others`, the sum of the `values` [links, D] of the links here that have
        the same two ends."""
        codes, places = np.unique(self._codes, return_inverse=True)
        sums = values.new_zeros(len(codes) + 1, values.shape[1])
        sums.index_add_(0, torch.from_numpy(places), values)
        found = codes.searchsorted(wanted := others._codes)
        found[np.append(codes, -1)[found] != wanted] = len(codes)
        return sums[found]

    @property
    def _codes(self) -> np.ndarray:
        return self.rows.numpy() * _SPAN + self.nodes.numpy()


def reverse_of(schema: Schema, relation: int) -> int | None:
    """The relation that holds just this one's edges the other way round, if there is one."""
    if (twin := schema.relations[relation].reversed()) in schema.relations:
        return schema.relations.index(twin)
    mirrors = dict(schema.mirrors)
    return mirrors[relation] if mirrors.get(mirrors[relation]) == relation else None
