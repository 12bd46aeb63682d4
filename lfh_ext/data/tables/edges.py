"""Puts a table whose rows are edges into a graph."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch

from ...graph.limits import MOST_RELATIONS, check_limit
from .. import _cells
from .._input import counted, listed
from ..options import WEIGHT_NAMES
from .assembly import Assembly, EdgeKey
from .columns.dates import holds_dates, read_times
from .columns.labels import holds_a_split, split_parts
from .columns.numeric import are_like, holds_numbers, read_numbers, spread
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
    given = table.find(table.request.source), table.find(table.request.target)
    if given[0] and given[1]:
        return given[0], given[1]
    ends = []
    for side, names in enumerate(END_NAMES):
        usual = (name for name in table.columns if end_side(name) == side)
        ends.append(table.find(*names[:4]) or next(usual, None))
    source, target = ends
    # A plain start and end are more often times or places in a text.
    return (source, target) if source and target and column_key(source) != "start" else None


def found_ends(table: Table, parts: Assembly, listed_types: Collection[str]) -> Ends:
    """Of a table that is known to hold edges, by names or else by what its cells hold."""
    if ends := named_ends(table):
        return ends
    names = list(table.columns)
    if len(names) < 2:
        raise table.error("an edge table needs a source and a target column")
    if len(joins := [name for name in names if type_named(name, listed_types)]) >= 2:
        return joins[0], joins[1]
    if len(names) > 2 and _is_own_id(table, names, parts, listed_types):
        names = names[1:]
    known = [name for name in names[:6] if _known_share(table, name, parts, listed_types) > 0.5]
    is_triple = known[:2] == names[0:3:2] and len(names) > 2 and not type_named(names[1], parts.ids)
    return names[0], names[2 if is_triple and _is_words(table, names[1]) else 1]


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
    return np.any([np.zeros(len(cells)), *(parts.find(t, cells) >= 0 for t in types)], 0).mean()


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
    request, time = table.request, table.find(table.request.time)
    split = None if request.labelled else table.find(request.split or "split")
    split = split if split and (request.split or holds_a_split(table, split)) else None
    roles = {"relations": relation, "times": time, "weights": weight, "split": split}
    used = {*ends, *roles.values(), *(_type_column(table, side) for side in range(2))}
    unread = [column for column in table.columns if column not in used]
    summary = [
        f"{counted(len(table), 'edge')} from {ends[0]!r} to {ends[1]!r}",
        ", ".join(dict.fromkeys(f"{key[0]} to {key[2]}" for key in relations)),
        *(f"{role} in {column!r}" for role, column in roles.items() if column),
        *[f"not used: {listed(unread)}"] * bool(unread),
    ]
    return AddedEdges(table, sources, targets, relations, time, split, "; ".join(summary))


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
    ids, typed = table.filled(column, "is no id; an edge needs two ends"), _type_column(table, side)
    if typed and not listed_types:  # Where no table lists the nodes, a column of types makes them.
        (names, codes), found = table.types_in(typed), np.empty((2, len(table)), np.int64)
        for code, name in enumerate(names):
            found[1, codes == code] = parts.add(name or NODE, ids.filter(codes == code))
            found[0, codes == code] = list(parts.ids).index(name or NODE)
        return found[0], found[1]
    node_type = None if typed else hint if is_settled else type_named(column, parts.ids) or hint
    is_usual = end_side(column) is not None or column in (named_ends(table) or ())
    if node_type is None and not listed_types:
        node_type = NODE if is_usual or not table.has_header else column
    elif node_type is None and not typed and not is_usual and table.has_header:
        if any(parts.find(t, pa.array([column], _cells.TEXT)) >= 0 for t in listed_types):
            raise table.error("it has no header; add one, such as source,target")
        # As in "citing, cited", mostly known ids are those nodes; others make a type of their own.
        node_type = None if _known_share(table, column, parts, listed_types) > 0.5 else column
    if node_type is not None and node_type not in listed_types:
        numbers = parts.add(node_type, ids)
        return np.full(len(table), list(parts.ids).index(node_type)), numbers
    types, absent = list(parts.ids), np.full(len(table), -1)
    numbers = np.stack([parts.find(t, ids) if node_type in (None, t) else absent for t in types])
    if typed:
        given, codes = _cells.sorted_codes(table.text(typed))
        places = np.array([[*types, None].index(type_named(n, types)) for n in given.to_pylist()])
        problem = f"is not a type of node: {', '.join(types)}"
        table.refuse(typed, places[codes] == len(types), problem)
        numbers[np.arange(len(types))[:, None] != places[codes]] = -1
    homes = (numbers >= 0).sum(axis=0)
    table.refuse(column, homes == 0, f"is not the id of any {node_type or NODE}")
    problem = f"is the id of several types of node; add a column {END_NAMES[side][0]}_type"
    table.refuse(column, homes > 1, problem)
    return np.arange(len(types)) @ (numbers >= 0), numbers.max(axis=0)


def usual_weights(table: Table, ends: Collection[str] = ()) -> str | None:
    """The column of numbers that has a usual name for weights, or is the third of three without a
    header."""
    taken = {*ends, *map(table.find, (*table.request.ignore, table.request.time))}
    free = [name for name in table.columns if name not in taken and holds_numbers(table, name)]
    stems = {name: re.sub(r"^edge |s?( ?:.*)?$", "", column_key(name)) for name in free}
    found = [name for usual in WEIGHT_NAMES for name in free if stems[name] == usual]
    if not found and not table.has_header and len(table.columns) == 3:
        found = [name for name in free if not are_like(table, name, r"^1\d{9,12}$").all()]
        found = [name for name in found if not holds_dates(table, name)]
    return next(iter(found), None)


def read_weights(table: Table, name: str) -> np.ndarray:
    """For links to predict, every edge needs one."""
    advice = "" if table.request.weight else f"; `ignore={name!r}` leaves these weights out"
    weights = read_numbers(table, name, advice)[0]
    if not table.request.labelled:
        table.refuse(name, np.isnan(weights), "is no weight; every edge needs one")
    return weights


def edge_values(added: Sequence[AddedEdges], parts: Assembly) -> dict[str, Any]:
    """`Dataset`'s `edge_time` and `edge_split`, for those that some table has, in the order that
    the graph holds the edges. A repeated edge has its first time and its earliest part."""
    sizes = [pairs.shape[1] for pairs in parts.edges.values()]
    starts = dict(zip(parts.edges, np.cumsum([0, *sizes]), strict=False))
    found: dict[str, np.ndarray] = {}
    for table, sources, targets, relations, time, split, _ in added:
        columns = {"edge_time": read_times(table, time, "edge").astype(float)} if time else {}
        if split:
            columns["edge_split"] = np.where((part := split_parts(table, split)) < 0, np.nan, part)
        for key, rows in relations.items() if columns else ():
            places = starts[key] + parts.places(key, sources[rows], targets[rows])
            for name, values in columns.items():
                merged = found.setdefault(name, np.full(sum(sizes), np.nan))
                np.fmin.at(merged, places, values[rows])
    if "edge_split" in found:
        found["edge_split"] = np.nan_to_num(found["edge_split"], nan=-1).astype(np.int8)
    return {name: torch.from_numpy(values) for name, values in found.items()}
