"""Puts a table's rows and its link columns into a graph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from .. import _cells
from .assembly import Assembly
from .columns.features import Column, joined
from .table import Table


class LinkCounts(NamedTuple):
    """Of one column: the values in its cells, the most in one, and those that named no node."""

    values: int
    longest: int
    unknown: int


@dataclass(frozen=True)
class NodeTable:
    """How the rows of one table become the nodes of one type.

    Attributes:
        id: None where rows are known by their numbers.
        links: each link column, and the type of node that it names.
        separators: for each link column, what splits its cells; by default the encoding's.
    """

    type: str
    id: str | None
    links: Sequence[tuple[str, str]]
    columns: Sequence[Column]
    separators: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        own = [] if self.id is None else [self.id]
        return [*own, *(name for name, _ in self.links), *(c.name for c in self.columns)]

    def blank(self) -> csr_array:
        return joined([column.blank() for column in self.columns], 1)

    def add_rows(self, table: Table, parts: Assembly) -> np.ndarray:
        """Each row's number within its type."""
        if self.id is None:
            return parts.append(self.type, pa.array(table.rows - table.first_row).cast(_cells.TEXT))
        name = table.require(self.id)
        ids = table.filled(name, "is no id; every row needs one")
        numbers = parts.add(self.type, ids, are_distinct=True)
        if np.bincount(numbers - numbers.min()).max() > 1:
            _, firsts, codes = np.unique(numbers, return_index=True, return_inverse=True)
            place = (firsts[codes] != np.arange(len(table))).argmax()
            first = table.rows[firsts[codes[place]]]
            raise table.fault(name, place, f"is repeated: it is also the id of row {first}")
        return numbers

    def add_links(
        self,
        table: Table,
        numbers: np.ndarray,
        parts: Assembly,
        separators: Sequence[str],
        listed: Collection[str],
    ) -> dict[str, LinkCounts]:
        """Replaces these rows' links. A type in `listed` has a table, and gains no nodes here."""
        counts, before = {}, {node_type: parts.count(node_type) for node_type in parts.ids}
        for name, node_type in self.links:
            rows, values = table.values(table.require(name), self.separators.get(name, separators))
            targets = (parts.find if node_type in listed else parts.add)(node_type, values)
            unknown = int(((targets < 0) | (targets >= before.get(node_type, 0))).sum())
            counts[name] = LinkCounts(len(rows), int(np.bincount(rows).max(initial=0)), unknown)
            if unknown and node_type in listed:
                rows, targets = rows[targets >= 0], targets[targets >= 0]
            parts.unlink(relation := (self.type, name, node_type), numbers)
            parts.link(relation, numbers[rows], targets)
        return counts
