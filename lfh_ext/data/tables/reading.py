"""Reads one table, or a folder of them, as a graph."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import torch

from ...graph import UNLABELLED, Split
from .._input import is_frame, nearest
from ..dataset import Dataset, ReadOptions
from .assembly import Assembly
from .dates import holds_dates
from .doubts import refuse_comma_lists
from .encoding import TableEncoding, measurements_of
from .folder import add_edges, read_folder, type_named
from .nodes import NodeTable
from .numeric import holds_numbers
from .roles import (
    Rows,
    column_for,
    labelled_place,
    link_parts,
    read_rows,
    roles_by_table,
    separators_of,
    wanted_names,
)
from .sources import read_table
from .table import Table, folded

Roles = dict[str, list[str]]


def read_one_table(source: Any, options: ReadOptions) -> Dataset:
    table = read_table(source, wanted_names(options) or ["id", "label"])
    [roles] = roles_by_table([table], options, table.source)
    column = column_for("id", roles) or _likely_id(table, roles)
    if column:
        roles.setdefault(column, ["id"])
    # Named as the options spell it, so that the header's letter case changes nothing.
    kind = str(options.id).strip() if options.id is not None else folded(column or "row")
    kind = "row" if folded(kind) == "id" else kind
    aliases = {} if is_frame(source) else {Path(source).name.partition(".")[0]: kind}
    return _read({kind: table}, [roles], {}, options, aliases)


def read_table_folder(folder: Path, options: ReadOptions) -> Dataset:
    nodes, edges = read_folder(folder, wanted_names(options))
    if not nodes:
        raise ValueError(f"{folder} has no table of nodes")
    if len(nodes) > 1 and not edges and not options.link:
        raise ValueError(f"{folder} has no table of edges, with the columns source and target")
    roles = roles_by_table(list(nodes.values()), options, str(folder))
    for (kind, table), known in zip(nodes.items(), roles, strict=True):
        if not column_for("id", known):
            named = (name for name in table.columns if type_named(name, [kind]))
            column = table.find("id") or next(named, next(iter(table.columns)))
            if "text" not in known.setdefault(column, ["id"]) and known[column] != ["id"]:
                raise ValueError(f"{table.source}: there is no column 'id'")
            known[column] = list(dict.fromkeys([*known[column], "id"]))
    return _read(nodes, roles, edges, options, {})


def _likely_id(table: Table, roles: Roles) -> str | None:
    """A column named id; or the first, if it is text that tells every row apart."""
    if (named := table.find("id")) and named not in roles:
        return named
    first = next(iter(table.columns))
    if (
        first in roles
        or not table.is_filled(first).all()
        or holds_numbers(table, first)
        or holds_dates(table, first)
    ):
        return None
    return first if pc.count_distinct(table.text(first)).as_py() == len(table) else None


def _read(
    nodes: dict[str, Table],
    roles: list[Roles],
    edges: dict[str, Table],
    options: ReadOptions,
    aliases: dict[str, str],
) -> Dataset:
    tables, separators = list(nodes.values()), separators_of(options.separator)
    labelled = labelled_place(tables, roles, nodes)
    ids = {kind: column_for("id", known) for kind, known in zip(nodes, roles, strict=True)}
    links = _links(options, nodes, ids, aliases)
    parts, kinds = Assembly(), []
    numbers: list[np.ndarray] = []
    described: list[Rows] = []
    for place, (name, table) in enumerate(nodes.items()):
        own = [link for link in links if table.find(link[0])]
        for column, _ in own if options.separator is None else ():
            refuse_comma_lists(table, table.require(column), tuple(separators))
        numbers.append(NodeTable(name, ids[name], own, ()).add_rows(table, parts))
        described.append(read_rows(table, roles[place], separators, place == labelled))
        parts.describe(name, numbers[place], described[place].features)
        kinds.append(NodeTable(name, ids[name], own, described[place].columns))

    account = []
    for kind, table, rows, own_numbers in zip(kinds, tables, described, numbers, strict=True):
        counts = kind.add_links(table, own_numbers, parts, separators, nodes)
        roles_read = _account_of_links(kind, table, counts, parts)
        roles_read[kind.id or "(no id column)"] = (
            f"id of {len(table):,} {kind.type} nodes" if kind.id else "rows are numbered from 0"
        )
        for name in rows.account | roles_read:
            how = "; ".join(filter(None, (roles_read.get(name), rows.account.get(name))))
            account.append((f"{kind.type}.{name}" if len(kinds) > 1 else name, how or "not used"))
    for name, table in edges.items():
        account.append((Path(table.source).name, add_edges(name, table, parts, nodes)))

    main = labelled or 0
    rows, given = parts.starts[kinds[main].type] + numbers[main], described[main]
    others: dict[str, Any] = {"measurements": measurements_of(kinds)}
    if given.labels:
        values = given.labels.values
        labels = np.full(
            (sum(map(len, parts.ids.values())), *values.shape[1:]), UNLABELLED, values.dtype
        )
        labels[rows] = values
        others |= {"labels": torch.from_numpy(labels), "class_names": given.labels.names}
    if given.split:
        others["split"] = Split(*(torch.from_numpy(np.sort(rows[part])) for part in given.split))
    encoding = TableEncoding(kinds, kinds[main].type, list(parts.edges), separators)
    return Dataset(parts.graph(**others), account, encoding, torch.from_numpy(rows))


def _links(
    options: ReadOptions,
    nodes: dict[str, Table],
    ids: dict[str, str | None],
    aliases: dict[str, str],
) -> list[tuple[str, str]]:
    """Each link column with the type that it names: a table's rows, or values that become nodes."""
    given = [link_parts(link, list(nodes.values())) for link in options.link]
    types = aliases | {column: kind for kind, column in ids.items() if column}
    types |= {
        column: type_named(column, nodes if len(nodes) > 1 else ()) or column
        for column, target in given
        if target is None
    }
    shared = Counter(target for _, target in given if target)
    types = (
        {name: name for name, uses in shared.items() if uses > 1} | types | {k: k for k in nodes}
    )
    links = []
    for column, target in given:
        table = next(table for table in nodes.values() if table.find(column))
        name = column if target is None else type_named(target, reversed(types))
        if name is None or ids.get(types[name], "") is None:
            advice = nearest(str(target), filter(None, ids.values())) or "; give the --id column"
            raise ValueError(
                f"{table.source}: in --link {column}:{target}, {target!r} is not a column of ids"
                f"{advice}"
            )
        links.append((column, types[name]))
    return links


def _account_of_links(
    kind: NodeTable, table: Table, counts: dict[str, tuple[int, int]], parts: Assembly
) -> dict[str, str]:
    account = {}
    for name, target in kind.links:
        (made, unknown), column = counts[name], table.require(name)
        if not made:
            place = table.is_filled(column).argmax()
            raise table.fault(column, place, f"links to no {target}, and nor does any other row")
        account[column] = f"{made:,} links to {len(parts.ids[target]):,} {target} nodes"
        if unknown:
            account[column] += f"; {unknown:,} more name no row, and are left out"
    return account
