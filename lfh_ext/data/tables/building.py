"""Builds a graph from tables whose roles, links and edges are known."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...graph import UNLABELLED, NodeSplit
from ..dataset import Dataset
from ..options import ReadRequest
from .assembly import Assembly
from .columns.checks import ColumnChecks
from .columns.lists import default_separators, described, separators_for
from .edge_list import EdgeList
from .edge_values import edge_values, usual_weights
from .edges import add_edges, found_ends
from .encoding import TableEncoding, numeric_columns
from .nodes import LinkCounts, NodeTable
from .roles import (
    NodeData,
    Roles,
    column_for,
    labelled_place,
    read_node_data,
)
from .table import Table

Links = dict[str, list[tuple[str, str]]]
"""For each type of node, its link columns with the types that they name."""


def build(
    nodes: dict[str, Table],
    roles: list[Roles],
    links: Links,
    edges: dict[str, Table],
    request: ReadRequest,
    edge_lists: Sequence[EdgeList] = (),
) -> Dataset:
    tables, parts, checks = list(nodes.values()), Assembly(), ColumnChecks()
    labelled, separators = labelled_place(tables, roles, nodes), default_separators(request)
    has_labels = labelled is not None and request.labelled
    _check_edge_columns(edges.values(), request, tables, has_labels)
    read: list[tuple[NodeTable, Table, NodeData, np.ndarray]] = []
    for place, (name, table) in enumerate(nodes.items()):
        marks = {}
        for column, _ in links[name]:
            with checks.of(table):
                marks[column] = separators_for(table, table.require(column), "link")
        data = read_node_data(table, roles[place], place == labelled, checks)
        known = NodeTable(name, column_for("id", roles[place]), links[name], data.columns, marks)
        with checks.of(table):
            read.append((known, table, data, known.add_rows(table, parts)))
            parts.describe(name, read[-1][-1], data.features)
            parts.blanks[name] = known.blank()
    checks.raise_any(request)

    summary = []
    for known, table, data, numbers in read:
        counts = known.add_links(table, numbers, parts, separators, nodes)
        keys = _summary_of_keys(known, table, counts, parts, nodes)
        for name in data.summary | keys:
            how = "; ".join(filter(None, (keys.get(name), data.summary.get(name))))
            summary.append((f"{known.type}.{name}" if len(nodes) > 1 else name, how or "not used"))
    by_name, added, weights = {one.relation: one for one in edge_lists}, [], {}
    for name, table in edges.items():
        ends = by_name[name].ends if name in by_name else found_ends(table, parts, nodes)
        weight = request.weight and table.find(request.weight)
        if weight := weight or (usual_weights(table, ends) if has_labels else None):
            weights[name] = weight
        if name in by_name:
            added.append(replace(by_name[name], weight=weight).add(table, parts))
        else:
            added.append(add_edges(name, table, parts, nodes, ends, weight=weight))
    summary += [(Path(one.table.source).name, one.summary) for one in added]
    for name, table in nodes.items():
        if bare := len(parts.ids[name]) - len(table):
            table.note(f"{bare:,} {name} nodes are not in {table.source}, and get empty cells")

    node_tables = [known for known, *_ in read]
    others: dict[str, Any] = {"measurements": numeric_columns(node_tables)}
    decided: dict[str, Any] = {"whole_types": tuple(sorted(parts.whole)), "reads_lists": True}
    if edge_lists and not has_labels:
        decided["edge_list"] = largest = max(edge_lists, key=lambda one: len(edges[one.relation]))
        main_type, rows, table = largest.types[0], None, edges[largest.relation]
        about = {}
    else:
        main, table, data, numbers = read[labelled or 0]
        about = data.about
        main_type, rows = main.type, torch.from_numpy(parts.starts[main.type] + numbers)
        others |= _labels_and_split(data, rows.numpy(), sum(map(len, parts.ids.values())))
        decided["label_separators"] = data.labels.separators if data.labels else ()
    decided |= {"has_header": table.has_header, "weight_columns": weights}
    encoding = TableEncoding(node_tables, main_type, list(parts.edges), separators, **decided)
    graph, of_edges = parts.graph(**others), edge_values(added, parts)
    return Dataset(graph, summary, encoding, rows, **about, **of_edges)


def _check_edge_columns(
    edges: Collection[Table], request: ReadRequest, nodes: Collection[Table], has_labels: bool
) -> None:
    for option in ("source", "target", "weight", *["time"] * (not has_labels)):
        name = getattr(request, option)
        if name is not None and not any(table.find(name) for table in edges):
            if edges:
                next(iter(edges)).require(name)
            others = ", or that have a `label=`" * (option == "time" and request.labelled)
            raise ValueError(
                f"{next(iter(nodes)).source}: `{option}=` is for rows that are edges{others}; name "
                "both ends of edges with `source=` and `target=`"
            )


def _labels_and_split(data: NodeData, rows: np.ndarray, count: int) -> dict[str, Any]:
    """As `Graph` takes them. `rows` holds each row's node."""
    found: dict[str, Any] = {"class_names": data.labels and data.labels.names}
    for name, given in data.of_each_node().items():
        none = UNLABELLED if name == "labels" else np.nan
        placed = np.full((count, *given.shape[1:]), none, given.dtype)
        placed[rows] = given
        found[name] = torch.from_numpy(placed)
    if data.split:
        found["split"] = NodeSplit(*(torch.from_numpy(np.sort(rows[p])) for p in data.split))
    return found


def _summary_of_keys(
    known: NodeTable,
    table: Table,
    counts: dict[str, LinkCounts],
    parts: Assembly,
    listed_types: dict[str, Table],
) -> dict[str, str]:
    """Of the id and the link columns."""
    summary = {known.id: f"id of {len(table):,} {known.type} nodes"} if known.id else {}
    for name, target in known.links:
        column, made = table.require(name), parts.edges[known.type, name, target].shape[1]
        if not made:
            place = table.is_filled(column).argmax()
            raise table.fault(column, place, f"links to no {target}, and nor does any other row")
        how = f"{made:,} links to {len(parts.ids[target]):,} {target} nodes"
        how += f", up to {counts[name].longest:,} in a row" * (counts[name].longest > 1)
        how += described(tuple(known.separators[name]))
        if target in listed_types and counts[name].unknown:
            how += f"; {counts[name].unknown:,} more name no row, and are left out"
        elif target not in listed_types and made == len(parts.ids[target]) > 2:
            table.note(f"no two rows share a value of {column!r}, so its links join nothing")
        summary[column] = "; ".join(filter(None, (summary.get(column), how)))
    return summary if known.id else summary | {"(no id column)": "rows are numbered from 0"}
