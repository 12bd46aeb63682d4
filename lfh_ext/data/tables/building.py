"""Builds a graph from tables whose roles are known, or from the attributes of a library's nodes."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...graph import UNLABELLED, NodeSplit
from ..dataset import Dataset
from ..options import ReadRequest
from .assembly import Assembly
from .columns.lists import default_separators, separators_for, split_at
from .edge_list import EdgeList
from .edges import add_edges, edge_values, found_ends, usual_weights
from .encoding import LinkCounts, NodeTable, TableEncoding, numeric_columns
from .roles import Roles, Tables, column_for, is_in, labelled_type, read_node_data, roles_by_type
from .table import ColumnChecks, Table, column_of, plain

LinkColumns = dict[str, list[tuple[str, str]]]
"""For each type of node, its link columns with the types that they name."""


def build(
    nodes: Tables,
    roles: dict[str, Roles],
    links: LinkColumns,
    edges: dict[str, Table],
    request: ReadRequest,
    edge_lists: Sequence[EdgeList] = (),
) -> Dataset:
    parts, checks, separators = Assembly(), ColumnChecks(), default_separators(request)
    labelled = labelled_type(nodes, roles)
    has_labels = labelled is not None and request.labelled
    _check_edge_columns(edges, request, nodes, has_labels)
    known, data, numbers = {}, {}, {}
    for name, table in nodes.items():
        marks = {}
        for column, _ in links[name]:
            with checks.of(table):
                marks[column] = separators_for(table, table.require(column), "link")
        data[name] = own = read_node_data(table, roles[name], name == labelled, checks)
        key = column_for("id", roles[name])
        known[name] = NodeTable(name, key, links[name], own.columns, marks)
        with checks.of(table):
            numbers[name] = known[name].add_rows(table, parts)
            parts.describe(name, numbers[name], own.features)
            parts.blanks[name] = known[name].blank()
    checks.raise_any(request)

    summary = []
    for name, table in nodes.items():
        counts = known[name].add_links(table, numbers[name], parts, separators, nodes)
        keys = _summary_of_keys(known[name], table, counts, parts, nodes)
        summary += data[name].lines(name if len(nodes) > 1 else None, keys)
    by_name, added, weights = {one.relation: one for one in edge_lists}, [], {}
    for name, table in edges.items():
        listed = by_name.get(name)
        ends = listed.ends if listed else found_ends(table, parts, nodes)
        if weight := table.find(request.weight) or (
            usual_weights(table, ends) if has_labels else None
        ):
            weights[name] = weight
        types, tabled = (listed.types, ()) if listed else (None, nodes)
        added.append(add_edges(name, table, parts, tabled, ends, types, weight))
        summary.append((Path(table.source).name, added[-1].summary))
    for name, table in nodes.items():
        if bare := len(parts.ids[name]) - len(table):
            table.note(f"{bare:,} {name} nodes are not in {table.source}, and get empty cells")

    tables, about = list(known.values()), edge_values(added, parts)
    others: dict[str, Any] = {"measurements": numeric_columns(tables)}
    decided: dict[str, Any] = {"whole_types": tuple(sorted(parts.whole)), "weight_columns": weights}
    if edge_lists and not has_labels:
        decided["edge_list"] = largest = max(edge_lists, key=lambda one: len(edges[one.relation]))
        main, table = largest.types[0], edges[largest.relation]
    else:
        main = next(iter(nodes)) if labelled is None else labelled
        table, own, rows = nodes[main], data[main], parts.starts[main] + numbers[main]
        others |= _placed(own.arrays, rows, sum(map(len, parts.ids.values())))
        about |= own.about | {"rows": torch.from_numpy(rows)}
        if own.labels:
            others["class_names"] = own.labels.names
            decided["label_separators"] = own.labels.separators
    decided |= {"has_header": table.has_header, "reads_lists": True}
    encoding = TableEncoding(tables, main, list(parts.edges), separators, **decided)
    return Dataset(parts.graph(**others), summary, encoding, **about)


def _check_edge_columns(
    edges: Tables, request: ReadRequest, nodes: Tables, has_labels: bool
) -> None:
    for option in ("source", "target", "weight", *["time"] * (not has_labels)):
        if (name := getattr(request, option)) is not None and not is_in(edges.values(), name):
            for table in edges.values():
                table.require(name)
            others = ", or that have a `label=`" * (option == "time" and request.labelled)
            way = "name both ends of edges with `source=` and `target=`"
            first = next(iter(nodes.values()))
            raise first.error(f"`{option}=` is for rows that are edges{others}; {way}")


def _placed(arrays: Mapping[str, Any], rows: np.ndarray, count: int) -> dict[str, Any]:
    """`NodeData.arrays` as `Graph` takes them. `rows` holds each row's node."""
    found: dict[str, Any] = {}
    for name, given in arrays.items():
        if name == "split":
            found[name] = NodeSplit(*(torch.from_numpy(np.sort(rows[part])) for part in given))
        else:
            none = UNLABELLED if name == "labels" else np.nan
            found[name] = torch.from_numpy(np.full((count, *given.shape[1:]), none, given.dtype))
            found[name].numpy()[rows] = given
    return found


def _summary_of_keys(
    known: NodeTable, table: Table, counts: dict[str, LinkCounts], parts: Assembly, listed: Tables
) -> dict[str, str]:
    """Of the id and the link columns."""
    summary = {known.id: f"id of {len(table):,} {known.type} nodes"} if known.id else {}
    for name, target in known.links:
        column, made = table.require(name), parts.edges[known.type, name, target].shape[1]
        if not made:
            problem = f"links to no {target}, and nor does any other row"
            raise table.fault(column, table.is_filled(column).argmax(), problem)
        how = f"{made:,} links to {len(parts.ids[target]):,} {target} nodes"
        how += f", up to {counts[name].longest:,} in a row" * (counts[name].longest > 1)
        how += split_at(tuple(known.separators[name]))
        if target in listed and counts[name].unknown:
            how += f"; {counts[name].unknown:,} more name no row, and are left out"
        elif target not in listed and made == len(parts.ids[target]) > 2:
            table.note(f"no two rows share a value of {column!r}, so its links join nothing")
        summary[column] = "; ".join(filter(None, (summary.get(column), how)))
    return summary if known.id else summary | {"(no id column)": "rows are numbered from 0"}


def attribute_table(source: str, pairs: Iterable[tuple[Any, Any]], request: ReadRequest) -> Table:
    """From each id with its attributes. A message names a row by its id."""
    ids, records = tuple(zip(*pairs, strict=True)) or ((), ())
    names = dict.fromkeys(name for record in records for name in record)
    columns = {str(n): plain(column_of([_value(r.get(n)) for r in records])) for n in names}
    return Table(source, columns, np.fromiter(ids, object), request)


def read_attributes(nodes: Tables, options: ReadRequest, source: str) -> tuple[dict[str, Any], ...]:
    """Reads them as columns. Gives arguments for `Graph.from_types`, and for `Dataset`."""
    for option in ("id", "link", "source", "target", "weight"):
        if getattr(options, option):
            raise ValueError(f"`{option}=` is for tables; {source} has its own ids and links")
    roles, checks = roles_by_type(nodes, options, source), ColumnChecks()
    labelled = labelled_type(nodes, roles)
    if options.time and (labelled is None or not options.labelled):
        raise ValueError(f"`time=` is for nodes that have a `label=`, and {source} has none")
    data = {t: read_node_data(table, roles[t], t == labelled, checks) for t, table in nodes.items()}
    checks.raise_any(options)
    parts: dict[str, Any] = {"nodes": {}, "ids": {}, "measurements": numeric_columns(data.values())}
    about: dict[str, Any] = {"columns": []}
    for name, own in data.items():
        parts["nodes"][name], parts["ids"][name] = own.features, nodes[name].rows
        parts |= {part: {name: given} for part, given in own.arrays.items()}
        parts |= {"class_names": own.labels.names} if own.labels else {}
        about |= own.about
        about["columns"] += own.lines(name if len(nodes) > 1 else None, {})
    return parts, about


def _value(value: Any) -> Any:
    if isinstance(value, torch.Tensor | np.ndarray):
        return value.tolist()
    return sorted(value, key=str) if isinstance(value, set | frozenset) else value
