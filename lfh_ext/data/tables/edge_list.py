"""Tells a bare edge list from a table of nodes, and what its two ends are."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .. import _cells
from .assembly import Assembly
from .columns.dates import holds_dates
from .columns.numeric import are_like, holds_numbers
from .edges import NODE, AddedEdges, Ends, add_edges, end_side, found_ends, named_ends
from .table import Table, column_key

_ROWS_LOOKED_AT = 50_000
_FEWEST_TO_TELL = 50
_USERS = re.compile(r"user|customer|reviewer|buyer|visitor|session")
_ITEMS = re.compile(r"item|product|movie|film|book|isbn|song|track|artist|game|business|article")
_OF_EDGES = re.compile(r"rating|score|weight|count|quantity|plays?|time ?(stamp)?|date|year|split")


@dataclass(frozen=True)
class EdgeList:
    """How the rows of one table become edges, and make the nodes that they name.

    Attributes:
        relation: its name, unless a column holds it.
        ends, types: the two columns, and their types of node.
        time, weight: the columns, where training used such.
    """

    relation: str
    ends: Ends
    types: tuple[str, str]
    time: str | None = None
    weight: str | None = None

    def add(self, table: Table, parts: Assembly) -> AddedEdges:
        source, target = (table.find(end) or table.require(end) for end in self.ends)
        weight = table.find(self.weight)
        return add_edges(self.relation, table, parts, (), (source, target), self.types, weight)


def edge_list_ends(table: Table) -> Ends | None:
    """The two ends, if each row of the table is an edge."""
    request, names = table.request, list(table.columns)
    if request.source is not None or request.target is not None:
        if request.source is None or request.target is None:
            raise table.error("`source=` and `target=` go together")
        return table.require(str(request.source)), table.require(str(request.target))
    if request.layout == "edges":
        return named_ends(table) or _triple(table) or found_ends(table, Assembly(), ())
    are_nodes = request.roles_of_nodes() or (request.labelled and table.find("label"))
    if request.layout or are_nodes or len(names) < 2:
        return None
    if ends := named_ends(table):
        return ends if all(_holds_ids(table, name) for name in ends) else None
    return _ends_by_names(table) if table.has_header else _triple(table) or _bare_ends(table)


def _bare_ends(table: Table) -> Ends | None:
    """Without a header: two columns of ids, and at most a weight and a time."""
    ends, others = ("1", "2"), list(table.columns)[2:]
    if len(others) > 2 or not all(_holds_ids(table, name) for name in ends):
        return None
    if not others:
        return ends
    are_amounts = all(holds_numbers(table, name) for name in others)
    is_graph = _do_repeat(table, ends) and _overlap(table, ends) > 0.3
    return ends if are_amounts and is_graph and _are_pairs_distinct(table, ends) else None


def _ends_by_names(table: Table) -> Ends | None:
    """Under a header that has no usual names for ends. Most such tables list nodes."""
    keys = {name: column_key(name) for name in table.columns}
    users, items = ([n for n in keys if words.match(keys[n])] for words in (_USERS, _ITEMS))
    first, second, *_ = [*users, *items] if len(users) == len(items) == 1 else keys
    ends, others = (first, second), [keys[name] for name in keys if name not in (first, second)]
    if table.find("id") or not all(_holds_ids(table, name) for name in ends):
        return None
    are_numbers, overlap = holds_numbers(table, first), _overlap(table, ends)
    if are_alike(ends) and not (others and are_numbers and _is_plain(first)):
        return ends if overlap or not table.request.labelled else None
    if table.request.labelled:
        return None
    describe_edges = all(map(_OF_EDGES.fullmatch, others))
    is_log = describe_edges and first in users and second in items
    if is_log or (overlap > 0.5 and not are_numbers):
        return ends
    are_keys = describe_edges or first in users or all(keys[end].endswith("id") for end in ends)
    return ends if are_keys and _do_repeat(table, ends) else None


def end_types(table: Table, ends: Ends) -> tuple[str, str]:
    """One type of node for both ends, or a type for each that is called after its column."""
    request, one, (source, target) = table.request, (NODE, NODE), ends
    is_named = table.has_header and (are_alike(ends) or source == table.find("source"))
    if request.layout == "edges" or is_named:
        return one
    are_numbers, overlap = holds_numbers(table, source), _overlap(table, ends)
    if request.source is not None:
        if overlap > 0.5 and not are_numbers:
            table.note('most ids stand at both ends; add `format="edges"` if they are one type')
        return ends
    if not table.has_header:
        if not _are_numbered_apart(table, ends):
            return one
    elif not overlap or (_USERS.match(column_key(source)) and _ITEMS.match(column_key(target))):
        return ends  # The numbers of users and of items merely coincide.
    elif not are_numbers:
        return one
    raise table.error(
        f"columns {source!r} and {target!r} may number the same nodes, or two "
        'types such as users and items; give `format="edges"` for the same, or '
        f'`source={source!r}` and `target={target!r}` for two types; `format="table"` makes each '
        "row a node"
    )


def are_alike(ends: Ends) -> bool:
    """Whether the names differ only as those of two ends do: node_1 and node_2, or u and v."""
    words = r"source|target|src|dst|from|to|\d+|\b[abijuv]\b|\W"
    stems = {re.sub(words, "", column_key(name)) for name in ends}
    return len(stems) == 1 or [end_side(name) for name in ends] == [0, 1]


def _is_plain(name: str) -> bool:
    """Such as x1 or V1, which more often name features."""
    return not re.search(r"id|node|vertex|source|src|from|^[ui]$", column_key(name))


def _holds_ids(table: Table, name: str) -> bool:
    if pa.types.is_nested(table.columns[name].type) or holds_dates(table, name):
        return False
    is_odd = are_like(table, name, r"^$|^-?\d*[.,]\d*[1-9]\d*$|^\d?\d:\d\d|^(\S+\s+){8}")
    return bool(is_odd.mean() < 0.5)


def _triple(table: Table) -> Ends | None:
    """The ends of (head, relation, tail) or (head, tail, relation) without a header."""
    if table.has_header or len(table.columns) != 3:
        return None
    for *ends, other in (("1", "2", "3"), ("1", "3", "2")):
        is_apart = not holds_numbers(table, other) and not _overlap(table, ("1", other))
        if is_apart and not holds_numbers(table, "1") and _overlap(table, (ends[0], ends[1])) > 0.1:
            return ends[0], ends[1]
    return None


def _overlap(table: Table, ends: Ends) -> float:
    """The share of one end's values that also stand at the other."""
    few, many = sorted((table.text(name)[:_ROWS_LOOKED_AT].unique() for name in ends), key=len)
    return float((_cells.places_in(few, many) >= 0).mean())


def _do_repeat(table: Table, ends: Ends) -> bool:
    return all(len(table.text(name).unique()) < len(table) for name in ends)


def _are_pairs_distinct(table: Table, ends: Ends) -> bool:
    """Two columns of counts repeat their pairs far more than an edge list does."""
    first, second = (table.text(name)[:2000].to_pylist() for name in ends)
    return len(set(zip(first, second, strict=True))) > 0.95 * len(first)


def _are_numbered_apart(table: Table, ends: Ends) -> bool:
    """Whether each end seems to count its own nodes from the start, as users and items do."""
    ends_numbers = []
    for name in ends:
        cells = table.text(name).unique()
        if len(table) < _FEWEST_TO_TELL or not _cells.matches(cells, r"^\d{1,18}$").all():
            return False
        ends_numbers.append(_cells.numpy_of(cells.cast(pa.int64())))
    few, many = sorted(ends_numbers, key=np.max)
    is_counted = few.min() <= 1 and len(few) > 0.9 * np.ptp(few) and many.min() < few.max()
    return bool(is_counted and few.max() < 0.75 * many.max() and len(table) > 3 * len(few))
