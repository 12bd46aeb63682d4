"""Decides what part each column of a table plays, and reads those that describe its rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._input import listed
from ..options import ReadRequest
from .columns.dates import holds_dates, holds_periods, read_times
from .columns.features import Column, read_column, side_by_side
from .columns.labels import Labels, holds_a_split, holds_display_names, read_labels, read_split
from .table import ColumnChecks, Table, column_key, columns_meant, no_such_column

Roles = dict[str, list[str]]
"""For each column that has any."""
Tables = Mapping[str, Table]
"""By their types of node."""

_COMPATIBLE = ({"link", "text"}, {"link", "category"}, {"id", "text"})
_UNREAD = {
    "ignore": "ignored",
    "left out": "not read: `only=` does not name it",
    "display": "skipped: each row has its own, so these are names and not classes",
}


def is_in(tables: Collection[Table], column: str | None) -> bool:
    return any(table.find(column) for table in tables)


def for_nodes(request: ReadRequest, nodes: Tables, edges: Collection[Table]) -> ReadRequest:
    """Without the options that are for the edges."""
    ignored = [c for c in request.ignore if is_in(nodes.values(), c) or not is_in(edges, c)]
    split = None if is_in(edges, request.split) else request.split
    return replace(request, ignore=ignored, split=split, weight=None)


def link_parts(link: str, tables: Collection[Table]) -> tuple[str, str | None]:
    """The column, and the type after a colon."""
    if ":" not in link or is_in(tables, link):
        return link.strip(), None
    column, _, target = link.rpartition(":")
    return column.strip(), target.strip()


def roles_by_type(nodes: Tables, options: ReadRequest, source: str) -> dict[str, Roles]:
    """For each table, the roles of the columns that the options name. Some table must have each."""
    tables, named = nodes.values(), []
    for role, given in [*(("", c) for c in options.separators() if c), *options.columns()]:
        names = columns_meant(link_parts(given, tables)[0] if role == "link" else given, tables)
        if missing := [name for name in names if not is_in(tables, name)]:
            known = (column for table in tables for column in table.columns)
            raise ValueError(f"{source}: {no_such_column(missing[0], known)}")
        if len(names) > 1 and role in ("id", "label", "split", "link"):
            raise ValueError(f"{source}: `{role}=` takes one column at a time, not {given!r}")
        named += [(role, name) for name in names if role not in ("", "only")]
    by_type: dict[str, Roles] = {}
    for node_type, table in nodes.items():
        roles = by_type[node_type] = {}
        for role, column in dict.fromkeys((role, table.find(name)) for role, name in named):
            both = roles.setdefault(column, []) if column else []
            both.append(role)
            if len(both) > 1 and set(both) not in _COMPATIBLE:
                problem = f"column {column!r} is given as `{both[0]}=` and as `{role}=`"
                raise ValueError(f"{source}: {problem}")
        label, split = table.find("label"), table.find("split")
        if label and options.label is None and label not in roles:
            roles[label] = ["display" if holds_display_names(table, label) else "label"]
        if split and options.split is None and split not in roles and holds_a_split(table, split):
            roles[split] = ["split"]
        ignored = (name for name, first in table.repeated.items() if roles.get(first) == ["ignore"])
        roles |= {name: ["ignore"] for name in ignored}
    return by_type


def with_only(table: Table, roles: Roles) -> Roles:
    """With the columns that `only=` leaves out."""
    given = table.request.only
    named = [name for one in given for name in (one, *one.split(","))]
    kept = {*map(table.find, (*named, table.request.time))}
    return {name: ["left out"] for name in table.columns if given and name not in kept} | roles


def column_for(role: str, roles: Roles) -> str | None:
    return next((name for name, given in roles.items() if role in given), None)


def labelled_type(nodes: Tables, roles: Mapping[str, Roles]) -> str | None:
    """The one whose table holds the labels."""
    columns = {t: name for t in nodes if (name := column_for("label", roles[t]))}
    filled = [t for t, name in columns.items() if nodes[t].is_filled(name).any()]
    if len(filled) > 1 and (table := nodes[filled[1]]).request.labelled:
        found = f"labels nodes of the types {filled[0]} and {filled[1]}"
        raise table.error(f"column {columns[filled[1]]!r} {found}; only one type can have labels")
    return None if len(filled) > 1 else next(iter(filled or columns), None)


@dataclass
class NodeData:
    """What a table says of its own rows, in its order.

    Attributes:
        arrays: its labels or values, times and split, under `Graph`'s names for them.
        about: for `Dataset`.
    """

    features: csr_array
    columns: list[Column]
    summary: dict[str, str]
    labels: Labels | None = None
    arrays: dict[str, Any] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)

    def lines(self, node_type: str | None, keys: Mapping[str, str]) -> list[tuple[str, str]]:
        """For `Dataset.columns`, with what is said of the id and the links as `keys`."""
        both = {name: (keys.get(name), self.summary.get(name)) for name in (*self.summary, *keys)}
        prefix = "" if node_type is None else f"{node_type}."
        return [(prefix + c, "; ".join(filter(None, how)) or "not used") for c, how in both.items()]


def read_node_data(table: Table, roles: Roles, is_labelled: bool, checks: ColumnChecks) -> NodeData:
    """Feature columns are in the order of their names, whatever the file's."""
    roles, readings = with_only(table, roles), {}
    for name in sorted(table.columns, key=column_key):
        given = next((role for role in roles.get(name, ()) if role in ("text", "category")), None)
        if given or name not in roles:
            with checks.of(table, None if name in roles else name):
                readings[name] = read_column(table, name, given)
    used = [reading for reading in readings.values() if reading.column]
    summary = {name: readings[name].summary if name in readings else "" for name in table.columns}
    summary |= {name: _UNREAD[given[0]] for name, given in roles.items() if given[0] in _UNREAD}
    summary |= {f"column {place}": "skipped: it has no name" for place in table.unnamed}
    features = side_by_side([reading.features for reading in used], len(table))
    data = NodeData(features, [reading.column for reading in used if reading.column], summary)
    if codes := [name for name, reading in readings.items() if reading.may_be_codes]:
        table.note(
            f"the whole numbers of {listed(codes)} are read as amounts; for those that are codes, "
            f"give `category={codes[:12]}`"
        )
    label, split = column_for("label", roles), column_for("split", roles)
    if label and is_labelled:
        # Where labels are not needed, their faults are dropped.
        with (checks if table.request.labelled else ColumnChecks()).of(table):
            labels = read_labels(table, label, split)
            if split:
                data.arrays["split"], summary[split] = read_split(table, split, labels.is_given)
            data.arrays["values" if labels.names is None else "labels"] = labels.values
            data.labels, data.about["label_name"], summary[label] = labels, label, labels.summary
        if (time := table.request.time) and table.request.labelled:
            with checks.of(table):
                _add_times(data, table, table.require(time), label)
    return data


def _add_times(data: NodeData, table: Table, name: str, label: str) -> None:
    if name == label:
        raise table.error(f"column {name!r} is given as `label=` and as `time=`")
    data.arrays["times"] = times = read_times(table, name, None).astype(float)
    if (missing := np.isnan(times)).all():
        raise table.error(f"column {name!r} is empty, so no row has a time")
    data.about["times_are_dates"] = holds_dates(table, name) or holds_periods(table, name)
    first, last = (table.text(name)[int(f(times))] for f in (np.nanargmin, np.nanargmax))
    how = f"time, from {first} to {last}" + f", {missing.sum():,} empty" * bool(missing.any())
    data.summary[name] = "; as a feature: ".join(filter(None, (how, data.summary[name])))
