"""Puts a table whose rows are edges into a graph."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...graph.limits import MOST_RELATIONS, MOST_TYPES, check_limit
from .. import _cells
from .._input import counted, listed
from .assembly import Assembly, EdgeKey
from .columns.labels import holds_a_split
from .columns.numeric import spread
from .edge_values import read_weights
from .table import Table, column_key, type_named

END_NAMES = (
    ("source", "src", "from", "head", "start"),
    ("target", "dst", "to", "tail", "end", "destination", "dest", "tgt"),
)
"""Each also with `id` or `node`, as in FromNodeId."""
NODE = "node"
"""The type of nodes that nothing else names."""

Ends = tuple[str, str]


class AddedEdges(NamedTuple):
    """What one table put into a graph.

    Attributes:
        sources, targets: for each row, its ends' numbers within their types.
        relations: the rows of each.
        time, split: the columns of these, if any.
    """

    table: Table
    sources: np.ndarray
    targets: np.ndarray
    relations: dict[EdgeKey, np.ndarray | slice]
    time: str | None
    split: str | None
    summary: str


def end_side(column: str) -> int | None:
    """0 for a name that means source, and 1 for one that means target."""
    word = re.sub(r"^node|(node)?(id|index|idx)?$", "", column_key(column).replace(" ", ""))
    return next((side for side, names in enumerate(END_NAMES) if word in names), None)


def named_ends(table: Table) -> Ends | None:
    """The columns that `source=` and `target=` name, or that have the usual names."""
    given = table.request.source, table.request.target
    if all(given) and all(found := [table.find(str(name)) for name in given]):
        return str(found[0]), str(found[1])
    ends = []
    for side, names in enumerate(END_NAMES):
        usual = (name for name in table.columns if end_side(name) == side)
        ends.append(table.find(*names[:4]) or next(usual, None))
    source, target = ends
    if source is None or target is None:
        return None
    # A plain start and end are more often times or places in a text.
    return None if column_key(source) == "start" else (source, target)


def found_ends(table: Table, parts: Assembly, listed_types: Collection[str]) -> Ends:
    """Of a table that is known to hold edges, by names or else by what its cells hold."""
    if ends := named_ends(table):
        return ends
    names = list(table.columns)
    if len(names) < 2:
        raise ValueError(f"{table.source}: an edge table needs a source and a target column")
    if len(joins := [name for name in names if type_named(name, listed_types)]) >= 2:
        return joins[0], joins[1]
    if len(names) > 2 and _is_own_id(table, names, parts, listed_types):
        names = names[1:]
    known = [name for name in names[:6] if _known_share(table, name, parts, listed_types) > 0.5]
    is_triple = known[:2] == names[0:3:2] and len(names) > 2 and not type_named(names[1], parts.ids)
    return (
        (names[0], names[2]) if is_triple and _is_words(table, names[1]) else (names[0], names[1])
    )


def _is_own_id(table: Table, names: list[str], parts: Assembly, types: Collection[str]) -> bool:
    """Whether the first column names the edges themselves."""
    if re.fullmatch(r"~?(edge|link|rel|row)? ?(id|key|no|index)", column_key(names[0])):
        return True
    first = table.text(names[0])
    if len(first.unique()) < len(first) or type_named(names[0], types):
        return False
    own, *others = (_known_share(table, name, parts, types) for name in names[:3])
    start = first[:9].to_pylist()
    is_counter = any(start == [*map(str, range(n, n + len(start)))] for n in (0, 1))
    if min(others) > 0.9:
        return own < 1 or is_counter
    return own == 0 < others[0] and column_key(names[2]).endswith("id")


def _known_share(table: Table, name: str, parts: Assembly, types: Collection[str]) -> float:
    cells = spread(table.text(name), 2000)
    return float(
        np.any([np.zeros(len(cells)), *(parts.find(t, cells) >= 0 for t in types)], 0).mean()
    )


def _is_words(table: Table, name: str) -> bool:
    cells = spread(table.text(name))
    return bool(_cells.matches(cells, r"\pL").all()) and 2 * len(cells.unique()) <= len(cells)


def add_edges(
    name: str,
    table: Table,
    parts: Assembly,
    listed_types: Collection[str],
    ends: Ends | None = None,
    types: tuple[str, str] | None = None,
    weight: str | None = None,
) -> AddedEdges:
    """Adds each row as an edge.

    Args:
        name: the relation, unless a column holds it.
        listed_types: those that have a table, which must hold each of their ids.
        ends, types: the two columns and their types of node, where those are known.
        weight: the column of weights.
    """
    ends = ends or found_ends(table, parts, listed_types)
    titled = [found for word in name.split("_") if (found := type_named(word, parts.ids))]
    hints = types or (titled if len(titled) == 2 else (None, None))
    (source_types, sources), (target_types, targets) = (
        _end(table, ends[side], side, hints[side], bool(types), parts, listed_types)
        for side in range(2)
    )
    names, codes = [name], np.zeros(len(table), np.int64)
    if relation := _relation_column(table, ends):
        distinct, codes = _cells.sorted_codes(table.text(relation))
        names = [given or name for given in distinct.to_pylist()]
    check_limit(len(names), "relations", MOST_RELATIONS, table.source)
    all_types = list(parts.ids)
    shape = len(names), len(all_types), len(all_types)
    codes = np.ravel_multi_index((codes, source_types, target_types), shape)
    present = np.flatnonzero(np.bincount(codes))
    check_limit(len(present), "relations", MOST_RELATIONS, table.source)
    relations: dict[EdgeKey, np.ndarray | slice] = {}
    weights = read_weights(table, weight) if weight else None
    for code in present:
        number, source, target = np.unravel_index(code, shape)
        key = all_types[source], names[number], all_types[target]
        relations[key] = rows = np.flatnonzero(codes == code) if len(present) > 1 else slice(None)
        parts.link(key, sources[rows], targets[rows], None if weights is None else weights[rows])
    request = table.request
    time = request.time and table.find(request.time)
    split = table.find(request.split or "split")
    is_split = split and not request.labelled and (request.split or holds_a_split(table, split))
    roles = {
        "relations": relation,
        "times": time,
        "weights": weight,
        "split": split if is_split else None,
    }
    used = {*ends, *roles.values(), *(_type_column(table, side) for side in range(2))}
    unread = [column for column in table.columns if column not in used]
    summary = [
        f"{counted(len(table), 'edge')} from {ends[0]!r} to {ends[1]!r}",
        ", ".join(dict.fromkeys(f"{key[0]} to {key[2]}" for key in relations)),
        *(f"{role} in {column!r}" for role, column in roles.items() if column),
        *[f"not used: {listed(unread)}"] * bool(unread),
    ]
    return AddedEdges(table, sources, targets, relations, time, roles["split"], "; ".join(summary))


def _relation_column(table: Table, ends: Ends) -> str | None:
    named = table.find("relation", "type", "edge type")
    ignored = [table.find(name) for name in table.request.ignore]
    if not table.has_header and len(table.columns) == 3:  # Triples, as knowledge graphs come.
        [other] = table.columns.keys() - ends
        named = other if _is_words(table, other) else None
    return None if named in (*ends, *ignored) else named


def _type_column(table: Table, side: int) -> str | None:
    return table.find(*(f"{word} type" for word in END_NAMES[side]))


def _end(
    table: Table,
    column: str,
    side: int,
    hint: str | None,
    is_settled: bool,
    parts: Assembly,
    listed_types: Collection[str],
) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's type and number at one end. The type is told by a column of types, by the
    column's name, by the `hint` of the file's name, or else by where the ids are found."""
    ids, typed = table.text(column), _type_column(table, side)
    if not (filled := table.is_filled(column)).all():
        raise table.fault(column, filled.argmin(), "is no id; an edge needs two ends")
    if typed and not listed_types:
        return _typed_end(table, ids, typed, parts)
    node_type = None if typed else hint if is_settled else type_named(column, parts.ids) or hint
    is_usual = end_side(column) is not None or column in (named_ends(table) or ())
    if node_type is None and not listed_types:
        node_type = NODE if is_usual or not table.has_header else column
    elif node_type is None and not typed and not is_usual and table.has_header:
        if any(parts.find(t, pa.array([column], _cells.TEXT)) >= 0 for t in listed_types):
            raise ValueError(f"{table.source}: it has no header; add one, such as source,target")
        # As in "citing, cited", mostly known ids are those nodes; others make a type of their own.
        node_type = None if _known_share(table, column, parts, listed_types) > 0.5 else column
    if node_type is not None and node_type not in listed_types:
        numbers = parts.add(node_type, ids)
        return np.full(len(table), list(parts.ids).index(node_type)), numbers
    types, absent = list(parts.ids), np.full(len(table), -1)
    numbers = np.stack([parts.find(t, ids) if node_type in (None, t) else absent for t in types])
    if typed:
        names, codes = _cells.sorted_codes(table.text(typed))
        places = np.array([[*types, None].index(type_named(n, types)) for n in names.to_pylist()])
        if (unknown := places[codes] == len(types)).any():
            raise table.fault(typed, unknown.argmax(), f"is not a type of node: {', '.join(types)}")
        numbers[np.arange(len(types))[:, None] != places[codes]] = -1
    homes = (numbers >= 0).sum(axis=0)
    if (homes == 0).any():
        raise table.fault(column, homes.argmin(), f"is not the id of any {node_type or NODE}")
    if (homes > 1).any():
        problem = f"is the id of several types of node; add a column {END_NAMES[side][0]}_type"
        raise table.fault(column, (homes > 1).argmax(), problem)
    return np.arange(len(types)) @ (numbers >= 0), numbers.max(axis=0)


def _typed_end(
    table: Table, ids: pa.Array, typed: str, parts: Assembly
) -> tuple[np.ndarray, np.ndarray]:
    """Where no table lists the nodes, a column of types makes them."""
    names, codes = _cells.sorted_codes(table.text(typed))
    check_limit(len(names), "types of node", MOST_TYPES, table.source)
    types, numbers = np.empty((2, len(table)), np.int64)
    for code, name in enumerate(names.to_pylist()):
        numbers[codes == code] = parts.add(name or NODE, ids.filter(codes == code))
        types[codes == code] = list(parts.ids).index(name or NODE)
    return types, numbers
