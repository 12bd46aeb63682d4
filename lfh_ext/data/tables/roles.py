"""Decides what part each column of a table plays, and reads those that describe its rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._input import listed
from ..options import ReadOptions, ReadRequest
from .columns.checks import ColumnChecks
from .columns.dates import holds_dates, holds_periods, read_times
from .columns.features import Column, joined, read_column
from .columns.labels import Labels, holds_a_split, holds_display_names, read_labels, read_split
from .table import Table, column_key, no_such_column

Roles = dict[str, list[str]]
"""For each column that has any."""

_COMPATIBLE = ({"link", "text"}, {"link", "category"}, {"id", "text"})
_UNREAD = {
    "ignore": "ignored",
    "left out": "not read: `only=` does not name it",
    "display": "skipped: each row has its own, so these are names and not classes",
}


def wanted_names(options: ReadOptions) -> list[str]:
    names = [name for _, name in options.columns()]
    links = (name.rpartition(":")[0] for name in options.link if ":" in name)
    return [
        *names,
        *links,
        *filter(None, (options.source, options.target, options.time, options.weight)),
    ]


def for_nodes(
    request: ReadRequest, nodes: Collection[Table], edges: Collection[Table]
) -> ReadRequest:
    """Without the options that are for the edges."""

    def is_in(tables: Collection[Table], name: str | None) -> bool:
        return any(table.find(name or "") for table in tables)

    ignored = [name for name in request.ignore if is_in(nodes, name) or not is_in(edges, name)]
    split = None if is_in(edges, request.split) else request.split
    return replace(request, ignore=ignored, split=split, weight=None)


def link_parts(link: str, tables: Sequence[Table]) -> tuple[str, str | None]:
    """The column, and the type after a colon."""
    if ":" not in link or any(table.find(link) for table in tables):
        return link.strip(), None
    column, _, target = link.rpartition(":")
    return column.strip(), target.strip()


def roles_by_table(tables: Sequence[Table], options: ReadRequest, source: str) -> list[Roles]:
    """For each table, the roles of the columns that the options name. Some table must have each."""

    def columns_named(name: str) -> list[str]:
        """The command's `--ignore a,b` means two columns, unless one has that name."""
        is_one = any(table.find(name) for table in tables)
        names = [name] if is_one else [part.strip() for part in name.split(",")]
        if all(any(table.find(one) for table in tables) for one in names):
            return names
        missing = next(one for one in names if not any(table.find(one) for table in tables))
        known = (column for table in tables for column in table.columns)
        raise ValueError(f"{source}: {no_such_column(missing, known)}")

    roles: list[Roles] = [{} for _ in tables]
    for name in filter(None, options.separators()):
        columns_named(name)
    for role, given in options.columns():
        names = columns_named(link_parts(given, tables)[0] if role == "link" else given)
        if len(names) > 1 and role in ("id", "label", "split", "link"):
            raise ValueError(f"{source}: `{role}=` takes one column at a time, not {given!r}")
        for table, known_roles in zip(tables, roles, strict=True):
            for column in filter(None, map(table.find, names if role != "only" else ())):
                both = known_roles.setdefault(column, [])
                both += [role] * (role not in both)
                if len(both) > 1 and set(both) not in _COMPATIBLE:
                    raise ValueError(
                        f"{source}: column {column!r} is given as `{both[0]}=` and as `{role}=`"
                    )
    for table, known_roles in zip(tables, roles, strict=True):
        label, split = table.find("label"), table.find("split")
        if label and options.label is None and label not in known_roles:
            known_roles[label] = ["display" if holds_display_names(table, label) else "label"]
        is_free = options.split is None and split not in known_roles
        if split and is_free and holds_a_split(table, split):
            known_roles[split] = ["split"]
        known_roles |= {
            name: ["ignore"]
            for name, first in table.repeated.items()
            if known_roles.get(first) == ["ignore"]
        }
    return roles


def with_only(table: Table, roles: Roles) -> Roles:
    """With the columns that `only=` leaves out."""
    given = table.request.only
    named = (*given, *filter(None, [table.request.time]))
    kept = {table.find(name) for one in named for name in (one, *one.split(","))}
    return {name: ["left out"] for name in table.columns if given and name not in kept} | roles


def column_for(role: str, roles: Roles) -> str | None:
    return next((name for name, given in roles.items() if role in given), None)


def labelled_place(
    tables: Sequence[Table], roles: Sequence[Roles], types: Collection[str]
) -> int | None:
    """Which table holds the labels."""
    columns = {place: name for place, r in enumerate(roles) if (name := column_for("label", r))}
    filled = [place for place, name in columns.items() if tables[place].is_filled(name).any()]
    if len(filled) > 1 and not tables[0].request.labelled:
        return None
    if len(filled) > 1:
        first, second = (list(types)[place] for place in filled[:2])
        raise ValueError(
            f"{tables[filled[1]].source}: column {columns[filled[1]]!r} labels nodes of the types "
            f"{first} and {second}; only one type can have labels"
        )
    return next(iter(filled or columns), None)


@dataclass
class NodeData:
    """What a table says of its own rows, in its order."""

    features: csr_array
    columns: list[Column]
    summary: dict[str, str] = field(default_factory=dict)
    labels: Labels | None = None
    split: list[np.ndarray] | None = None
    times: np.ndarray | None = None
    about: dict[str, Any] = field(default_factory=dict)
    """For `Dataset`."""

    def of_each_node(self) -> dict[str, np.ndarray]:
        """The labels and times, under `Graph`'s names for them."""
        found = {} if self.times is None else {"times": self.times}
        if self.labels:
            found["values" if self.labels.names is None else "labels"] = self.labels.values
        return found


def read_node_data(table: Table, roles: Roles, is_labelled: bool, checks: ColumnChecks) -> NodeData:
    """Feature columns are in the order of their names, whatever the file's."""
    roles, readings = with_only(table, roles), {}
    for name in sorted(table.columns, key=column_key):
        given = next((role for role in roles.get(name, ()) if role in ("text", "category")), None)
        if given or name not in roles:
            with checks.of(table, None if name in roles else name):
                readings[name] = read_column(table, name, given)
    used = [reading for reading in readings.values() if reading.column]
    data = NodeData(
        joined([reading.features for reading in used], len(table)),
        [reading.column for reading in used if reading.column],
        {name: readings[name].summary if name in readings else "" for name in table.columns},
    )
    data.summary |= {
        name: _UNREAD[given[0]] for name, given in roles.items() if given[0] in _UNREAD
    }
    data.summary |= {f"column {place}": "skipped: it has no name" for place in table.unnamed}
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
                data.split, data.summary[split] = read_split(table, split, labels.is_given)
            data.labels, data.summary[label] = labels, labels.summary
            data.about["label_name"] = label
        if (time := table.request.time) and table.request.labelled:
            with checks.of(table):
                _add_times(data, table, table.require(time), label)
    return data


def _add_times(data: NodeData, table: Table, name: str, label: str) -> None:
    if name == label:
        raise ValueError(f"{table.source}: column {name!r} is given as `label=` and as `time=`")
    data.times = read_times(table, name, None).astype(float)
    if (missing := np.isnan(data.times)).all():
        raise ValueError(f"{table.source}: column {name!r} is empty, so no row has a time")
    data.about["times_are_dates"] = holds_dates(table, name) or holds_periods(table, name)
    first, last = (table.text(name)[int(f(data.times))] for f in (np.nanargmin, np.nanargmax))
    how = f"time, from {first} to {last}" + f", {missing.sum():,} empty" * bool(missing.any())
    data.summary[name] = "; as a feature: ".join(filter(None, (how, data.summary[name])))
