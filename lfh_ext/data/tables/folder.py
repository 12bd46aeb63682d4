"""Sorts a folder's tables into nodes and edges, and finds the keys that join them."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

from ...graph.limits import MOST_TYPES, check_limit
from .. import _cells
from .._input import listed, suffix_of
from ..options import ReadRequest
from ..read import TABLE_FILES, any_match
from .columns.numeric import spread
from .edge_list import edge_list_ends
from .edges import END_NAMES, NODE, named_ends
from .sources import read_table
from .table import Table, column_key, type_named

_NODE_WORDS = {"node", "nodes", "vertices"}
_PART_NAMES = re.compile(r"(?i)(.*_)?(labels?|features?|splits?)")
_EDGE_WORDS = {"edge", "edges", "link", "links", "edgelist"}


def read_folder(
    folder: Path, request: ReadRequest, known: Collection[str] = ()
) -> tuple[dict[str, Table], dict[str, Table]]:
    """The node tables by type, and the edge tables by name. `known` are types from elsewhere."""
    nodes: dict[str, Table] = {}
    edges: dict[str, Table] = {}
    files = {file: _title(file, folder) for file in _table_files(folder, request)}
    wanted = [*request.wanted, "id", *END_NAMES[0][:2], *END_NAMES[1][:2]]
    for file, (name, role) in files.items():
        table = read_table(file, replace(request, wanted=wanted, format=request.layout, details=[]))
        others = [*known, *(other for f, (other, r) in files.items() if f != file and r != "edge")]
        is_own = name and type_named(name, known)
        if role == "edge" or (role is None and not is_own and _holds_edges(table, name, others)):
            found, group = {name or "edge": table}, edges
        else:
            found, group = _by_type(table) if not name else {name: table}, nodes
        if twice := found.keys() & group.keys():
            raise ValueError(f"{file} and {group[min(twice)].source} both hold {min(twice)!r}")
        group |= found
    _join_parts(nodes)
    check_limit(len(nodes), "types of node", MOST_TYPES, str(folder))
    return nodes, edges


def _join_parts(nodes: dict[str, Table]) -> None:
    """labels.csv and features.csv are further columns of the only type of node, and no types."""
    keys = {column_key(key_of(name, table)) for name, table in nodes.items()}
    parts = [name for name in nodes if _PART_NAMES.fullmatch(name) and len(keys) == 1]
    if len(nodes) < 2 or len(nodes) - len(parts) > 1:
        return
    whole = max(nodes, key=lambda name: (name not in parts, len(nodes[name])))
    table = nodes.pop(whole)
    for name in (name for name in parts if name != whole):
        part = nodes.pop(name)
        table = table.joined(key_of(whole, table), part, key_of(whole, part))
    nodes[NODE if whole in parts else whole] = table


def key_of(node_type: str, table: Table) -> str:
    """The column `id`, or the one named after the type, or the first."""
    named = (name for name in table.columns if type_named(name, [node_type]))
    return table.find("id") or next(named, next(iter(table.columns)))


def foreign_keys(
    nodes: Mapping[str, Table], keys: Mapping[str, str | None]
) -> Iterator[tuple[str, str, str]]:
    """Each (type, column, other type) where the column is named as that type or as its key, and
    mostly holds its ids."""
    for node_type, table in nodes.items():
        others = [(other, key) for other, key in keys.items() if key and other != node_type]
        for (other, key), column in product(others, table.columns):
            is_key = column_key(column) == column_key(key) != "id"
            # Of two tables with one key, only one links to the other.
            if type_named(column, [other]) or (is_key and column != keys[node_type]):
                cells = _cells.without_zero_fractions(spread(table.text(column)))
                ids = _cells.without_zero_fractions(nodes[other].text(key))
                found = _cells.places_in(cells.filter(_cells.is_filled(cells)), ids) >= 0
                if 2 * found.sum() > len(found):
                    yield node_type, column, other


def _table_files(folder: Path, request: ReadRequest) -> list[Path]:
    words = _NODE_WORDS | _EDGE_WORDS
    inner = [place for place in folder.iterdir() if place.name.lower() in words and place.is_dir()]
    # Office keeps a lock file, ~$name, beside an open workbook.
    files = [file for place in (folder, *inner) for file in place.iterdir()]
    files = [file for file in files if not file.name.startswith((".", "~$"))]
    files = sorted(set(files) - set(inner), key=lambda file: file.name.casefold())
    tables = [f for f in files if f.is_file() and any_match([f], TABLE_FILES.split())]
    if others := [file.name for file in files if file not in tables]:
        request.note(f"other files are not read: {listed(others)}")
    return tables


def _holds_edges(table: Table, name: str, others: list[str]) -> bool:
    """Whether it has a source and a target, or starts with the keys of two other types."""
    # A table of flights has a from and a to as well, but starts with a key of its own.
    request, first_two = table.request, list(table.columns)[:2]
    if named_ends(table) and (request.source or not type_named(first_two[0], [name])):
        return True
    is_keyed = len(table.text(first_two[0]).unique()) == len(table) or table.find("id")
    if not is_keyed and not request.labelled and not request.source and edge_list_ends(table):
        return True
    strangers = [column for column in first_two if not type_named(column, others)]
    if len(first_two) < 2 or len(strangers) != 1:
        return len(first_two) == 2 and not strangers
    # The other end may have no table. It is then no key of this one, unless it is all there is.
    [other] = strangers
    is_key = re.search(r".\W?id$", column_key(other)) and not type_named(other, [name])
    return bool(is_key) and (not is_keyed or len(table.columns) == 2)


def _title(file: Path, folder: Path) -> tuple[str, str | None]:
    """The name without words such as "nodes", and the role that those words give."""
    stem = file.name[: file.name.lower().rindex(suffix_of(file))]
    words = re.split(r"[-_. ]+", re.sub(r"(?i)edge_list", "edges", stem))
    marks = {*map(str.lower, (*words, suffix_of(file)[1:], *file.parent.relative_to(folder).parts))}
    role = "edge" if marks & _EDGE_WORDS else "node" if marks & _NODE_WORDS else None
    return "_".join(w for w in words if w.lower() not in _NODE_WORDS | _EDGE_WORDS), role


def _by_type(table: Table) -> dict[str, Table]:
    column = table.find("type", "node type")
    if not column or column in (table.find(name) for _, name in table.request.columns()):
        return {NODE: table}
    table.filled(column, "is no type; every row needs one")
    (names, codes), rest = table.types_in(column), table.without(column)
    return {name: rest.where(codes == code) for code, name in enumerate(names)}
