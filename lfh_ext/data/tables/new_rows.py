"""Reads further rows as training's were read, and puts them into its graph."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from ...graph import UNLABELLED, Graph, NodeSplit
from .. import _cells
from .._input import announce, counted, is_frame, listed, shown
from ..dataset import Dataset
from ..options import ReadRequest
from .assembly import Assembly
from .columns.features import side_by_side
from .columns.labels import spelling_key
from .edge_list import EdgeList
from .edges import AddedEdges, add_edges, edge_values
from .encoding import LinkCounts, NodeTable, TableEncoding, numeric_columns
from .folder import key_of, read_folder
from .sources import read_table
from .table import ColumnChecks, Table, type_named

Tables = dict[str, Table]


class AddedRows(NamedTuple):
    """What some tables gave an `Assembly`.

    Attributes:
        described: for each type that has a table, its rows' numbers within it, and their features.
        asked: the numbers of the nodes to answer for, within their type.
        counts: of each link column.
    """

    described: dict[str, tuple[np.ndarray, csr_array]]
    asked: np.ndarray
    counts: dict[str, LinkCounts]
    edges: list[AddedEdges]


@dataclass(frozen=True)
class NewTables:
    """Further tables of nodes by their types, and of edges by their relations."""

    encoding: TableEncoding
    nodes: Tables
    edges: Tables
    name: str
    request: ReadRequest

    @classmethod
    def read(cls, encoding: TableEncoding, source: Any, request: ReadRequest) -> "NewTables":
        name = "the table" if is_frame(source) else str(source)
        return cls(encoding, *_tables_of(encoding, source, request), name, request)

    def may_be_of(self, graph: Graph) -> bool:
        """Whether they lack ids, and are as long as the graph's own. Without ids, only the training
        table itself can be told from new rows."""
        lacks_ids = self._main is not None and self._main.id is None
        return lacks_ids and all(len(t) == graph.node_counts[n] for n, t in self.nodes.items())

    def add_to(self, parts: Assembly, graph: Graph, replacing: bool) -> AddedRows:
        """Gives `parts` the ids and edges. If `replacing`, the rows are the graph's in turn."""
        encoding, added = self.encoding, AddedRows({}, np.empty(0, int), {}, [])
        parts.whole, listed_types = set(encoding.whole_types), [t.type for t in encoding.tables]
        given = [
            (_for(encoding, known, self.nodes[known.type]), self.nodes[known.type])
            for known in encoding.tables
            if known.type in self.nodes
        ]
        for known, table in given:
            numbers = np.arange(len(table)) if replacing else known.add_rows(table, parts)
            added.described[known.type] = numbers, _features(encoding, known, table)
            if known.type == encoding.main_type:
                added = added._replace(asked=numbers)
        for known, table in given:
            rest = (added.described[known.type][0], parts, encoding.separators, listed_types)
            added.counts.update(known.add_links(table, *rest))
        if len(self.nodes) == 1 and not self.edges:
            _refuse_rows_without_edges(encoding, graph, self.nodes[encoding.main_type], added.asked)
        for name, table in self.edges.items():
            if encoding.edge_list and name == encoding.edge_list.relation:
                added = added._replace(
                    asked=_add_edge_list(encoding.edge_list, table, parts, added)
                )
            else:
                weight = encoding.weight_column(name, table)
                added.edges.append(add_edges(name, table, parts, listed_types, weight=weight))
            if len(parts.edges) > len(encoding.relations):
                unseen = " ".join(list(parts.edges)[-1])
                raise ValueError(f"{table.source}: training saw no relation {unseen!r}")
        return added

    def put_into(self, graph: Graph, replacing: bool) -> tuple[Dataset, AddedRows]:
        """The whole graph with the rows in it."""
        encoding = self.encoding
        widths = {t.type: sum(column.width for column in t.columns) for t in encoding.tables}
        parts = Assembly.of(graph, widths, encoding.relations)
        mirrors, parts.blanks = parts.mirrors(), {t.type: t.blank() for t in encoding.tables}
        added = self.add_to(parts, graph, replacing)
        for name, (numbers, features) in added.described.items():
            blank_rows = parts.count(name) - parts.features[name].shape[0]
            blanks = parts.blanks[name][np.zeros(blank_rows, int)]
            parts.features[name] = vstack([parts.features[name], blanks], "csr")
            parts.describe(name, numbers, features)
        # An edge without its mirror would imply a reverse relation that the model has not learned.
        for one, other in mirrors:
            parts.mirror(one, other)
        starts, total = parts.starts, sum(map(len, parts.ids.values()))
        moved = torch.cat([starts[name] + torch.arange(n) for name, n in graph.node_counts.items()])

        def padded(given: Tensor | None, missing: float) -> Tensor | None:
            if given is None:
                return None
            return given.new_full((total, *given.shape[1:]), missing).index_copy(0, moved, given)

        whole = parts.graph(
            labels=padded(graph.labels, UNLABELLED),
            values=padded(graph.values, torch.nan),
            times=padded(graph.times, torch.nan),
            split=graph.split and NodeSplit(*(moved[part.long()] for part in graph.split)),
            measurements=numeric_columns(encoding.tables),
            class_names=graph.class_names,
        )
        rows = torch.from_numpy(starts[encoding.main_type] + added.asked)
        return Dataset(whole, (), encoding, rows, **edge_values(added.edges, parts)), added

    def announce(self, added: AddedRows, old: Graph, new: Graph, rows: Tensor) -> dict[str, Any]:
        """Warns of unknown values, and logs what was read. It gives that as `Dataset` fields."""
        for column, count in added.counts.items():
            if 2 * count.unknown > count.values:
                warnings.warn(
                    f"{self.name}: {count.unknown:,} of the {counted(count.values, 'value')} in "
                    f"column {column!r} are unknown to the model, so they tell it little",
                    stacklevel=4,
                )
        if self._main is not None:
            table = self.nodes[self._main.type]
            read = set(map(table.find, self._main.names))
            if unused := [column for column in table.columns if column not in read]:
                self.request.notices.append(f"not used: {listed(unused)}")
        main, about = self.encoding.main_type, self.request.findings(self.name)
        about["origin"] += (
            f": {counted(len(rows), 'node')} to answer for, "
            f"{new.node_counts[main] - old.node_counts[main]:,} new, "
            f"the first {shown(new.ids_of(rows[:1])[0])}. The model's graph"
        )
        about["columns"] = [
            *(
                (name, f"{counted(count.values, 'value')}, {count.unknown:,} unknown")
                for name, count in added.counts.items()
            ),
            *((Path(one.table.source).name, one.summary) for one in added.edges),
        ]
        announce(Dataset(old, **about))
        return about

    @property
    def _main(self) -> NodeTable | None:
        name = self.encoding.main_type
        return next(
            (t for t in self.encoding.tables if t.type == name and name in self.nodes), None
        )


def extended(encoding: TableEncoding, graph: Graph, source: Any, request: ReadRequest) -> Dataset:
    """What `TableEncoding.extended` gives."""
    tables = NewTables.read(encoding, source, request)
    found = tables.put_into(graph, replacing=True) if tables.may_be_of(graph) else None
    if found is None or not _are_alike(found[0].graph, graph):
        found = tables.put_into(graph, replacing=False)
    dataset, added = found
    assert dataset.rows is not None
    return replace(dataset, **tables.announce(added, graph, dataset.graph, dataset.rows))


def label_places(
    source: Any, column: str, classes: Sequence[Any], encoding: TableEncoding | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Read a table's labels as a model's classes.

    Args:
        source, column: a table, and its column of labels.
        classes: the model's.
        encoding: the model's, where `source` is rows to predict.

    Returns:
        For each label its row's place, and its place among `classes` or -1.
    """
    table = (
        _tables_of(encoding, source, ReadRequest())[0][encoding.main_type]
        if encoding
        else read_table(source)
    )
    marks = (encoding.label_separators or encoding.separators) if encoding else ";"
    rows, labels = table.values(table.require(column), [mark for mark in marks if mark != " "])
    known = pa.array(map(str, classes), _cells.TEXT)
    distinct, codes = _cells.sorted_codes(labels)
    places = _cells.places_in(distinct, known)
    if (places < 0).any():  # Training may have merged spellings, or read 1.0 as 1.
        by_key = {spelling_key(name): place for place, name in enumerate(known.to_pylist())}
        keys = map(spelling_key, _cells.without_zero_fractions(distinct).to_pylist())
        places = np.where(places < 0, [by_key.get(key, -1) for key in keys], places)
    return rows, places[codes]


def _tables_of(encoding: TableEncoding, source: Any, request: ReadRequest) -> tuple[Tables, Tables]:
    """The tables of nodes by their types, and those of edges by their relations."""
    types, edge_list = [table.type for table in encoding.tables], encoding.edge_list
    request = replace(request, wanted=[name for table in encoding.tables for name in table.names])
    if edge_list:
        request = replace(request, wanted=[*request.wanted, *edge_list.ends])
        request = replace(request, source=edge_list.ends[0], target=edge_list.ends[1])
        request = replace(request, time=edge_list.time, weight=edge_list.weight)
    if is_frame(source) or not Path(source).is_dir():
        header = encoding.has_header if request.header is None else request.header
        table = read_table(source, replace(request, header=header))
        return ({}, {edge_list.relation: table}) if edge_list else ({encoding.main_type: table}, {})
    found, edges = read_folder(Path(source), request, types)
    nodes = {
        type_named(name, types) or type_named(key_of(name, table), types) or name: table
        for name, table in found.items()
    }
    if unknown := nodes.keys() - types:
        raise ValueError(f"{source}: training saw no table of the type {min(unknown)!r}")
    if edge_list and len(edges) == 1:
        return nodes, {edge_list.relation: next(iter(edges.values()))}
    if encoding.main_type not in nodes and not (edge_list and edge_list.relation in edges):
        raise ValueError(f"{source}: there is no table of {encoding.main_type} rows to predict")
    return nodes, edges


def _features(encoding: TableEncoding, known: NodeTable, table: Table) -> csr_array:
    """One message names all the columns that are missing or faulty."""
    checks, features = ColumnChecks(), []
    for name, _ in known.links:
        with checks.of(table):
            table.require(name)
    for column in known.columns:
        with checks.of(table):
            features.append(column.encode(table, encoding.separators))
    checks.raise_any(table.request)
    return side_by_side(features, len(table))


def _add_edge_list(
    edge_list: EdgeList, table: Table, parts: Assembly, added: AddedRows
) -> np.ndarray:
    """Gives the distinct sources as they first come. A table may hold sources alone."""
    columns = [table.require(edge_list.ends[0]), *filter(None, [table.find(edge_list.ends[1])])]
    if not (filled := table.is_filled(columns[0])).all():
        raise table.fault(columns[0], filled.argmin(), "is no id; every row needs one")
    for column, node_type in zip(columns, edge_list.types, strict=False):
        cells = table.text(column).filter(table.is_filled(column))
        unknown = int((parts.find(node_type, cells) < 0).sum())
        added.counts[column] = LinkCounts(len(cells), 1, unknown)
    if len(columns) == 2:
        # A new source with known targets is the usual case, and no mistake.
        added.counts.pop(columns[0], None)
    sources = parts.add(edge_list.types[0], table.text(columns[0]))
    if len(columns) == 2 and (has_target := table.is_filled(columns[1])).any():
        added.edges.append(edge_list.add(table.where(has_target), parts))
    return sources[np.sort(np.unique(sources, return_index=True)[1])]


def _for(encoding: TableEncoding, known: NodeTable, table: Table) -> NodeTable:
    """For a table that writes as ['a', 'b'] the lists that training's wrote otherwise."""

    def marks(name: str, saved: Sequence[str]) -> tuple[str, ...]:
        column = table.find(name) if encoding.reads_lists else None
        cells = table.text(column)[:1000] if column else pa.array([], _cells.TEXT)
        has_brackets = pc.any(pc.starts_with(cells, "[")).as_py()  # Cheaper than the pattern.
        is_list = has_brackets and _cells.matches(cells, _cells.QUOTED_LIST).any()
        return (*[_cells.BRACKETS] * bool(is_list), *(saved or encoding.separators))

    columns = [
        replace(c, separators=marks(c.name, c.separators)) if c.kind == "category" else c
        for c in known.columns
    ]
    links = {name: marks(name, known.separators.get(name, ())) for name, _ in known.links}
    return replace(known, columns=columns, separators=links)


def _refuse_rows_without_edges(
    encoding: TableEncoding, graph: Graph, table: Table, numbers: np.ndarray
) -> None:
    in_columns = {(t.type, *link) for t in encoding.tables for link in t.links}
    needs_tables = any(encoding.main_type in r[::2] for r in set(encoding.relations) - in_columns)
    if needs_tables and (is_new := numbers >= graph.node_counts[encoding.main_type]).any():
        raise ValueError(
            f"{table.source}: row {table.rows[is_new.argmax()]} is new, and training took its "
            "edges from edge tables; give a folder with the new rows and their edges"
        )


def _are_alike(first: Graph, second: Graph) -> bool:
    if first.node_counts != second.node_counts:
        return False
    one, other = (graph.features.cpu().float().to_sparse_coo() for graph in (first, second))
    same_edges = torch.equal(first.edge_index, second.edge_index.cpu().long())
    return same_edges and not (one - other).coalesce().values().any()
