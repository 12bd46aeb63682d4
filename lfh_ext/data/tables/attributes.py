"""Reads the attributes of nodes, as HIF, networkx and XGI hold them, as a table's columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ..options import ReadRequest
from .columns.checks import ColumnChecks
from .encoding import numeric_columns
from .nodes import NodeTable
from .roles import labelled_place, read_node_data, roles_by_table
from .table import Table, column_of, plain


def attribute_table(
    source: str, ids: Iterable[Any], records: Sequence[Mapping[Any, Any]], request: ReadRequest
) -> Table:
    """A message names a row by its id."""
    names = dict.fromkeys(name for record in records for name in record)
    columns = {
        str(name): plain(column_of([_value(record.get(name)) for record in records]))
        for name in names
    }
    return Table(source, columns, np.fromiter(ids, object), request)


def read_attributes(
    tables: Mapping[str, Table], options: ReadRequest, source: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Arguments for `Graph.from_types`, and for `Dataset`."""
    for option in ("id", "link", "source", "target", "weight"):
        if getattr(options, option):
            raise ValueError(f"`{option}=` is for tables; {source} has its own ids and links")
    roles = roles_by_table(list(tables.values()), options, source)
    labelled = labelled_place(list(tables.values()), roles, tables)
    if options.time and (labelled is None or not options.labelled):
        raise ValueError(f"`time=` is for nodes that have a `label=`, and {source} has none")
    about: dict[str, Any] = {}
    parts: dict[str, Any] = {
        "nodes": {},
        "ids": {node_type: t.rows for node_type, t in tables.items()},
    }
    summary, node_tables, checks = [], [], ColumnChecks()
    for place, (node_type, table) in enumerate(tables.items()):
        rows = read_node_data(table, roles[place], place == labelled, checks)
        parts["nodes"][node_type] = rows.features
        node_tables.append(NodeTable(node_type, None, (), rows.columns))
        prefix = f"{node_type}." if len(tables) > 1 else ""
        summary += [(prefix + name, how or "not used") for name, how in rows.summary.items()]
        parts |= {name: {node_type: given} for name, given in rows.of_each_node().items()}
        if rows.labels:
            parts["class_names"], about = rows.labels.names, rows.about
        if rows.split:
            parts["split"] = {node_type: rows.split}
    checks.raise_any(options)
    return parts | {"measurements": numeric_columns(node_tables)}, about | {"columns": summary}


def _value(value: Any) -> Any:
    if isinstance(value, torch.Tensor | np.ndarray):
        return value.tolist()
    return sorted(value, key=str) if isinstance(value, set | frozenset) else value
