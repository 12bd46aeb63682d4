"""Reads the attributes of nodes, as HIF, networkx and XGI hold them, as a table's columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ..dataset import ReadOptions
from .encoding import measurements_of
from .nodes import NodeTable
from .roles import labelled_place, read_rows, roles_by_table, separators_of
from .sources import column_of
from .table import Table, plain


def attribute_table(source: str, ids: Iterable[Any], records: Sequence[Mapping[Any, Any]]) -> Table:
    """A message names a row by its id."""
    names = dict.fromkeys(name for record in records for name in record)
    columns = {
        str(name): plain(column_of([_value(record.get(name)) for record in records]))
        for name in names
    }
    return Table(source, columns, np.fromiter(ids, object))


def read_attributes(
    tables: Mapping[str, Table], options: ReadOptions, source: str
) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """Arguments for `Graph.from_types`, and an account of each attribute."""
    for option in ("id", "link"):
        if getattr(options, option):
            raise ValueError(f"--{option} is for tables; {source} has its own ids and links")
    roles = roles_by_table(list(tables.values()), options, source)
    labelled = labelled_place(list(tables.values()), roles, tables)
    parts: dict[str, Any] = {"nodes": {}, "ids": {kind: t.rows for kind, t in tables.items()}}
    account, kinds = [], []
    for place, (kind, table) in enumerate(tables.items()):
        rows = read_rows(table, roles[place], separators_of(options.separator), place == labelled)
        parts["nodes"][kind] = rows.features
        kinds.append(NodeTable(kind, None, (), rows.columns))
        prefix = f"{kind}." if len(tables) > 1 else ""
        account += [(prefix + name, how or "not used") for name, how in rows.account.items()]
        if rows.labels:
            parts |= {"labels": {kind: rows.labels.values}, "class_names": rows.labels.names}
        if rows.split:
            parts["split"] = {kind: rows.split}
    return parts | {"measurements": measurements_of(kinds)}, account


def _value(value: Any) -> Any:
    if isinstance(value, torch.Tensor | np.ndarray):
        return value.tolist()
    return sorted(value, key=str) if isinstance(value, set | frozenset) else value
