"""Reads one table, or a folder of them, as a graph."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from .._input import did_you_mean, is_frame
from ..dataset import Dataset
from ..options import ReadRequest
from .assembly import Assembly
from .building import LinkColumns, build
from .columns.dates import holds_dates
from .columns.features import vector_width
from .columns.numeric import holds_numbers
from .edge_list import EdgeList, are_alike, edge_list_ends, end_types
from .edges import NODE, Ends, end_side, found_ends, named_ends
from .folder import foreign_keys, key_of, read_folder
from .roles import Roles, Tables, column_for, for_nodes, link_parts, roles_by_type, with_only
from .sources import read_table
from .table import Table, column_key, type_named


def read_one_table(source: Any, request: ReadRequest) -> Dataset:
    usual = ["id", "label", "source", "target"]
    table = read_table(source, replace(request, wanted=request.names() or usual))
    if ends := edge_list_ends(table):
        if given := request.roles_of_nodes():
            raise table.error(f"its rows are edges, so `{given[0]}=` is not for it")
        request.details.append("an edge list")
        return build({}, {}, {}, {"edge": table}, request, [_edge_list("edge", table, ends, ())])
    roles = roles_by_type({"": table}, request, table.source)[""]
    column = column_for("id", roles) or _likely_id(table, roles)
    if column:
        roles.setdefault(column, ["id"])
    # Named as the options spell it, so that the header's letter case changes nothing.
    name = str(request.id).strip() if request.id is not None else column_key(column or "row")
    name = "row" if column_key(name) == "id" or (request.id is None and name.isdigit()) else name
    aliases = {} if is_frame(source) else {Path(source).name.partition(".")[0]: name}
    if not request.labelled and not request.link:
        if not request.layout and _is_adjacency_matrix(table):
            raise table.error(
                "it seems to be an adjacency matrix; save it as an edge list or "
                'as Matrix Market, or give `format="table"` if its rows are nodes'
            )
        ways = "name one with `link=`, or the ends of edges with `source=` and `target=`"
        table.note(f"no column is a link; {ways}")
    links = _named_links(request, {name: table}, {name: column}, aliases)
    return build({name: table}, {name: roles}, links, {}, request)


def read_graph(folder: Path, request: ReadRequest) -> Dataset:
    nodes, edges = read_folder(folder, replace(request, wanted=request.names()))
    if not nodes and not edges:
        raise ValueError("it holds no table")
    edge_lists = [
        _edge_list(name, table, _ends_in_folder(table), nodes)
        for name, table in edges.items()
        if not nodes or _is_log(table, nodes)
    ]
    # A side table may be called anything, where its key is named as an end.
    types = [node_type for edge_list in edge_lists for node_type in edge_list.types]
    free = [node_type for node_type in types if node_type not in nodes]
    nodes = {
        name if name in types else type_named(key_of(name, table), free) or name: table
        for name, table in nodes.items()
    }

    of_nodes = for_nodes(request, nodes, edges.values())
    roles = roles_by_type(nodes, of_nodes, str(folder)) if nodes else {}
    for node_type, table in nodes.items():
        known = roles[node_type]
        if not column_for("id", known):
            key = key_of(node_type, table)
            others = [role for role in known.get(key, ()) if role != "link"]
            is_own = key == table.find("id") or type_named(key, [node_type])
            if others not in ([], ["text"]) or (key in known and not others and not is_own):
                raise table.error("there is no column 'id'")
            known[key] = [*others, "id"]
    keys = {name: column_for("id", known) for name, known in roles.items()}
    links = _named_links(request, nodes, keys, {})
    for node_type, column, other in foreign_keys(nodes, keys):
        known = roles[node_type]
        is_free = with_only(nodes[node_type], known).get(column) in (None, ["id"])
        if is_free and column not in (nodes[node_type].find(c) for c, _ in links[node_type]):
            known.setdefault(column, ["link"])
            links[node_type].append((column, other))
    if len(nodes) > 1 and not edges and not any(links.values()):
        raise ValueError(
            "nothing joins its tables: none has the columns source and target, or another's key; "
            'name a column of keys, as in `link="buyer:customers"`, or give one of the files'
        )
    return build(nodes, roles, links, edges, request, edge_lists)


def _is_adjacency_matrix(table: Table) -> bool:
    names = list(table.columns)[-len(table) :]
    is_square = len(table) == len(names) >= max(3, len(table.columns) - 1)
    return is_square and all(table.text(n)[i].as_py() in ("0", "0.0") for i, n in enumerate(names))


def _ends_in_folder(table: Table) -> Ends:
    is_named = table.request.source is None or table.find(table.request.source)
    return (edge_list_ends(table) if is_named else None) or found_ends(table, Assembly(), ())


def _is_log(table: Table, nodes: Collection[str]) -> bool:
    """Whether an edge table is the data itself, and the tables of nodes only describe its ends."""
    request = table.request
    if request.source is not None:
        return bool(table.find(request.source)) and end_side(request.source) is None
    if request.labelled or named_ends(table) or not table.has_header or NODE in nodes:
        return False
    ends = edge_list_ends(table)
    return bool(ends and not are_alike(ends) and not all(type_named(end, nodes) for end in ends))


def _edge_list(name: str, table: Table, ends: Ends, nodes: Collection[str]) -> EdgeList:
    source, target = (type_named(end, nodes) or end for end in end_types(table, ends))
    time, weight = table.find(table.request.time), table.find(table.request.weight)
    return EdgeList(name, ends, (source, target), time, weight)


def _likely_id(table: Table, roles: Roles) -> str | None:
    """A column named id; or the first, if it is text that tells every row apart."""
    if (named := table.find("id")) and named not in roles:
        return named
    first = next(iter(table.columns))
    if first in roles or not table.is_filled(first).all():
        return None
    if holds_numbers(table, first) or holds_dates(table, first):
        return None
    is_distinct = pc.count_distinct(table.text(first)).as_py() == len(table)
    return first if is_distinct and not vector_width(table.columns[first]) else None


def _named_links(
    request: ReadRequest, nodes: Tables, ids: dict[str, str | None], aliases: dict[str, str]
) -> LinkColumns:
    """Those of `link=`. Each names a table's rows, or values that become nodes."""
    given = [link_parts(link, nodes.values()) for link in request.link]
    keys = {column: node_type for node_type, column in ids.items() if column}
    types = aliases | keys
    for column in (column for column, target in given if target is None):
        other = type_named(column, nodes) or keys.get(column)
        types[column] = other if other and len(nodes) > 1 else column
    shared = Counter(target for _, target in given if target)
    types = {name: name for name in shared if shared[name] > 1} | types | {k: k for k in nodes}
    links: LinkColumns = {node_type: [] for node_type in nodes}
    for column, target in given:
        holders = {name: table for name, table in nodes.items() if table.find(column)}
        name = column if target is None else type_named(target, reversed(types))
        if name is None or ids.get(types[name], "") is None:
            advice = did_you_mean(str(target), keys) or "; give `id=`"
            problem = f'in `link="{column}:{target}"`, {target!r} is not a column of ids{advice}'
            raise next(iter(holders.values())).error(problem)
        for node_type, table in holders.items():
            if table.find(column) != ids[node_type]:  # There it is the key that others name.
                links[node_type].append((column, types[name]))
    return links
