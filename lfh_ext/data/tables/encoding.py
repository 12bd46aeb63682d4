"""What training decided about its tables, by which their rows and further ones become nodes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ...graph import Graph
from .. import _cells
from ..dataset import Dataset
from ..options import ReadRequest
from .assembly import Assembly, EdgeKey
from .columns.features import Column, side_by_side
from .edge_list import EdgeList
from .roles import NodeData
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
        return side_by_side([column.blank() for column in self.columns], 1)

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


@dataclass(frozen=True)
class TableEncoding:
    """All that training decided about its tables, so that further rows are read alike.

    Attributes:
        main_type: the type whose rows are predicted.
        relations: in the order of the graph's edge types.
        separators: between a cell's values, for columns that have none of their own.
        whole_types: the types whose ids are whole numbers, so that 101.0 is 101.
        label_separators: between a cell's labels; by default `separators`.
        has_header: False where training's table had none.
        reads_lists: whether new cells such as ['a', 'b'] are lists. In format 1 they are not.
        edge_list: where further rows are edges, how to read them.
        weight_columns: for each edge table that had weights, by its name, their column.
    """

    tables: Sequence[NodeTable]
    main_type: str
    relations: Sequence[EdgeKey]
    separators: Sequence[str]
    whole_types: Sequence[str] = ()
    label_separators: Sequence[str] = ()
    has_header: bool = True
    reads_lists: bool = False
    edge_list: EdgeList | None = None
    weight_columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def feature_names(self) -> list[str]:
        """A name for each of the graph's feature columns."""
        return [name for t in self.tables for column in t.columns for name in column.feature_names]

    def weight_column(self, name: str, table: Table) -> str | None:
        """Of a further edge table. One that is named as in training must have it."""
        if name in self.weight_columns:
            return table.require(self.weight_columns[name])
        return table.find(*self.weight_columns.values())

    def feature_columns(self, node_type: str) -> dict[str, range]:
        """Where each column of a type's table is in the graph's features.

        Args:
            node_type: the type's name.

        Returns:
            A range of feature columns for each column's name; nothing for a type without a table.
        """
        columns = [(table.type, column) for table in self.tables for column in table.columns]
        spans = pairwise(accumulate((column.width for _, column in columns), initial=0))
        pairs = zip(columns, spans, strict=True)
        return {column.name: range(*span) for (owner, column), span in pairs if owner == node_type}

    def to_store(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Settings and arrays for `store.save`. Each array's name starts with `table.`."""
        bare = [replace(t, columns=[replace(c, values=()) for c in t.columns]) for t in self.tables]
        values = [value for t in self.tables for column in t.columns for value in column.values]
        return asdict(replace(self, tables=bare)), {"table.values": np.array(values, object)}

    @classmethod
    def from_store(
        cls, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> "TableEncoding":
        """What `to_store` gave. Settings that format 1 lacks take the values that it implied."""
        values, tables = iter(arrays["table.values"].tolist()), []
        for table in settings["tables"]:
            columns = []
            for column in map(_with_tuples, table["columns"]):
                is_listed = column["kind"] in ("text", "category")
                column["values"] = [*islice(values, column["width"])] if is_listed else ()
                columns.append(Column(**column))
            links = [(name, target) for name, target in table["links"]]
            marks = _with_tuples(table.get("separators", {}))
            tables.append(NodeTable(table["type"], table["id"], links, columns, marks))
        others = _with_tuples(settings)
        others["tables"], others["relations"] = tables, [*map(tuple, settings["relations"])]
        if given := settings.get("edge_list"):
            others["edge_list"] = EdgeList(**_with_tuples(given))
        return cls(**others)

    def extend(self, graph: Graph, source: Any, **file_options: Any) -> tuple[Graph, Tensor]:
        """Put further rows into the graph, reading them as training's were read.

        A row whose id is in the graph replaces that node's features and links. A label column is
        not read. New nodes follow the old ones of their type, so later types are renumbered.
        After training on an edge list the rows are further edges, and the nodes are their sources.

        Args:
            graph: as it was read, before any scaling.
            source: a table file or a DataFrame; or a folder of node and edge tables.
            file_options: how `source` was saved, such as its `encoding` or `sheet`.

        Returns:
            The graph with the rows in it, and their nodes in the rows' order.
        """
        dataset = self.extended(graph, source, **file_options)
        assert dataset.rows is not None
        return dataset.graph, dataset.rows

    def extended(self, graph: Graph, source: Any, **file_options: Any) -> Dataset:
        """As `extend`, with the nodes as `rows`, and with the new edges' times and weights."""
        from .new_rows import extended

        return extended(self, graph, source, ReadRequest(**file_options))


def _with_tuples(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in settings.items()}


def numeric_columns(tables: Iterable[NodeTable | NodeData]) -> Tensor:
    flags = [flag for table in tables for column in table.columns for flag in column.numeric_flags]
    return torch.tensor(flags, dtype=torch.bool)
