"""Reads groups from a table: of (group, member, time) rows, of lists, or of a column an item."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ... import _cells
from ..._input import listed
from ...hypergraph import NamedHypergraph, memberships
from ...options import ReadRequest, as_names
from ..columns.dates import read_times
from ..columns.lists import USUAL_SEPARATORS, separators_for, split_at
from ..columns.numeric import are_like, spread
from ..edges import named_ends
from ..table import Table, column_key, columns_meant

GROUP_NAMES = ("group", "group id", "hyperedge", "hyperedge id", "edge", "edge id", "negative")
MEMBER_NAMES = ("member", "members", "member id", "node", "nodes", "node id")
TIME_NAMES = ("time", "timestamp", "date", "datetime", "year")
COLUMN_NAMES = GROUP_NAMES + MEMBER_NAMES + TIME_NAMES

_PADDING = pa.array(["NA", "NaN", "nan", "NULL", "null", "None", "?", "-1"], _cells.TEXT)
_NO, _COUNT = re.compile(r"|0|0\.0+|false|f|no|n|\?|na|nan|-", re.I), re.compile(r"\d+(\.0)?")
FLAG = re.compile(rf"(?i){_NO.pattern}|1|1\.0+|true|t|yes|y|x")
"""A cell of a table that has a column for each item."""


def names_members(header: Collection[str]) -> bool:
    """Whether these names leave no doubt that they head a table of groups."""
    names = {column_key(name) for name in header if name.strip()}
    is_alone = len(names) == 1 and names <= {"members", "nodes"}
    has_others = bool(names & {*GROUP_NAMES, *TIME_NAMES, "members"})
    return bool(names & set(MEMBER_NAMES)) and (is_alone or has_others)


def numbered_run(names: Sequence[str]) -> range:
    """The places of the most neighbouring names such as Item 1, Item 2, ..., if there are two."""
    parts = [re.fullmatch(r"(\D*)(\d{1,6})", name) for name in names]
    keys = [part and (part[1], int(part[2]) - place) for place, part in enumerate(parts)]
    best = range(0)
    for start, (part, key) in enumerate(zip(parts, keys, strict=True)):
        if part and int(part[2]) <= 1 and start not in best:
            end = next((i for i in range(start, len(keys)) if keys[i] != key), len(keys))
            best = max(best, range(start, end), key=len)
    return best if len(best) > 1 else range(0)


def read_group_table(table: Table) -> NamedHypergraph:
    """Without a group column each row is a group. Groups keep the order of their first rows, and
    one whose rows differ in time has the latest, when it was complete."""
    request = table.request
    groups, members = _columns(table, request.group), _columns(table, request.member)
    time = request.time and table.require(request.time)
    named = [*groups, *members, time]

    def usual(names: Sequence[str], taken: Collection[str | None]) -> list[str]:
        return [c for c in map(table.find, names) if c and c not in taken][:1]

    is_wide = request.layout in ("baskets", "one-hot")
    members = members or ([] if is_wide else usual(MEMBER_NAMES, named))
    flags = [] if members else _flag_columns(table, named)
    members = members or flags or _item_columns(table, named)
    groups = groups or usual(GROUP_NAMES, [*named, *members])
    time = time or next(iter(usual(TIME_NAMES, members)), None)
    if not flags:
        filled = np.any([table.is_filled(name) for name in members], axis=0)
        if not filled.any():
            raise table.error(f"column {members[0]!r} is empty")
        table = table.where(filled)
    ids, edges = _groups(table, groups) if groups else (table.rows, np.arange(len(table)))
    rows, names = _flagged(table, flags) if flags else _members(table, members, len(ids))
    if len(ids) == len(names) > 1 and not flags:
        raise table.error(
            f"column {members[0]!r} gives every group one member; name the column "
            "that gathers rows with `group=`, or what parts the members of a cell with `separator=`"
        )
    times = None
    by_row = time and (read_times if request.time else usual_times)(table, time)
    if isinstance(by_row, np.ndarray):
        times = np.full(len(ids), by_row.min())
        np.maximum.at(times, edges, by_row)
        request.details.append(f"times in {time!r}")
    request.details.extend([f"groups in {listed(groups)}"] * bool(groups))
    if unused := [name for name in table.columns if name not in {*groups, *members, time}]:
        table.note(f"not used: {listed(unused)}")
    return hypergraph_of(edges[rows], names, ids, times)


def hypergraph_of(
    groups: np.ndarray, members: pa.Array, ids: np.ndarray, times: np.ndarray | None = None
) -> NamedHypergraph:
    """From each membership's group number and name. Groups without members are left out."""
    if not len(members):
        raise ValueError("it holds no groups")
    names, nodes = _cells.sorted_codes(members)
    if (respelt := _cells.without_formula_guards(_cells.as_whole(names))) != names:
        names, codes = _cells.sorted_codes(respelt)
        nodes = codes[nodes]
    if not (is_used := np.bincount(groups, minlength=len(ids)) > 0).all():
        groups, ids = (is_used.cumsum() - 1)[groups], ids[is_used]
        times = None if times is None else times[is_used]
    incidence = memberships(nodes, groups, len(names), len(ids))
    return NamedHypergraph(incidence, _cells.numpy_of(names), ids, times)


def without_padding(
    rows: np.ndarray, members: pa.Array, request: ReadRequest
) -> tuple[np.ndarray, pa.Array]:
    """NA fills the short rows where some row has it twice; once in a row, it may be a name."""
    is_mark = _cells.numpy_of(pc.is_in(members, _PADDING))
    if len(np.unique(rows[is_mark])) == is_mark.sum():
        return rows, members
    request.note(f"{listed(members.filter(is_mark).unique())} is read as an empty cell")
    return rows[~is_mark], members.filter(~is_mark)


def _columns(table: Table, given: str | Sequence[str] | None) -> list[str]:
    return [table.require(c) for name in as_names(given) for c in columns_meant(name, [table])]


def _groups(table: Table, columns: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The groups' ids, and each row's place among them."""
    problem = "is no group; every member needs one"
    keys = [_cells.as_whole(table.filled(name, problem)) for name in columns]
    if len(keys) > 1:  # Joined by what no cell holds, so that ("a b", "c") is not ("a", "b c").
        keys = [pc.binary_join_element_wise(*keys, pa.scalar("\x1f", _cells.TEXT))]
    encoded = pc.dictionary_encode(keys[0])
    ids = pc.replace_substring(encoded.dictionary, "\x1f", " / ")
    return _cells.numpy_of(ids), _cells.numpy_of(encoded.indices)


def _members(table: Table, columns: list[str], groups: int) -> tuple[np.ndarray, pa.Array]:
    """Each member after its row. Where a group spans rows or columns, a cell is one name."""
    marks: tuple[str, ...] = tuple(table.request.separators().values())
    first = columns[0]
    has_usual_marks = are_like(table, first, "[;|]", 2000).any()
    if len(columns) == 1 and (
        groups == len(table) or are_like(table, first, _cells.QUOTED_LIST).all()
    ):
        marks = separators_for(table, first, "member")
        # With one member each there would be no groups, so common commas must be separators.
        is_bare = table.columns[first].type == _cells.TEXT and not has_usual_marks
        if marks == USUAL_SEPARATORS and is_bare and are_like(table, first, ",", 2000).mean() > 0.5:
            marks = (",",)
    elif not marks and has_usual_marks:
        table.note(f"names in {first!r} hold ; or |, and are kept whole; `separator=` splits them")
    how = split_at(marks) if marks else ""
    table.request.details.append(f"members in {listed(columns, 3)}{how}")
    rows, names = zip(*(table.values(name, marks) for name in columns), strict=True)
    return without_padding(np.concatenate(rows), pa.concat_arrays(list(names)), table.request)


def _flag_columns(table: Table, taken: Collection[str | None]) -> list[str]:
    """Those of a table that has a column for each item. A count of an item is as good as a flag."""
    names = [name for name in table.columns if name not in taken]
    flags, counts = [], []
    for name in names if table.request.layout in (None, "one-hot", "table") else ():
        cells = [cell for cell in spread(table.text(name)).to_pylist() if cell != name]
        marks = [cell for cell in cells if not _NO.fullmatch(cell)]
        if all(map(FLAG.fullmatch, marks)):
            flags.append(name)
        elif len(marks) <= 0.8 * len(cells) and all(map(_COUNT.fullmatch, marks)):
            counts.append(name)
    is_told = table.request.layout == "one-hot"
    if counts and (is_told or not numbered_run(names)):
        flags = [name for name in names if name in {*flags, *counts}]
    if is_told and not flags:
        raise table.error("none of its columns holds only such marks as 0 and 1")
    return flags if is_told or len(flags) >= max(2, len(names) - 2) else []


def _flagged(table: Table, columns: list[str]) -> tuple[np.ndarray, pa.Array]:
    rows = []
    for name in columns:
        encoded = pc.dictionary_encode(table.text(name))
        codes, cells = _cells.numpy_of(encoded.indices), encoded.dictionary.to_pylist()
        fits = [cell == name or FLAG.fullmatch(cell) or _COUNT.fullmatch(cell) for cell in cells]
        table.refuse(name, ~np.array(fits, bool)[codes], "is no mark such as 0 or 1")
        rows.append(np.flatnonzero(np.array([not _NO.fullmatch(cell) for cell in cells])[codes]))
    table.request.details.append("a column for each item")
    names = pa.array(columns, _cells.TEXT).take(np.arange(len(rows)).repeat([*map(len, rows)]))
    return np.concatenate(rows), names


def _item_columns(table: Table, taken: Collection[str | None]) -> list[str]:
    """Where no name tells them: numbered columns, or the only one that could list members."""
    names = [name for name in table.columns if name not in taken]
    others = [name for name in names if column_key(name) not in TIME_NAMES + GROUP_NAMES]
    if table.request.layout == "baskets" and not numbered_run(names):
        return others
    run = [names[place] for place in numbered_run(names)] if table.has_header else []
    if run and not any(are_like(table, name, r"^-?\d*\.\d*[1-9]").any() for name in run):
        return run
    if ends := named_ends(table):
        return list(ends)
    if len(nested := [n for n in others if pa.types.is_nested(table.columns[n].type)]) == 1:
        return nested
    if len(others) == 2 and len(table.text(others[0]).unique()) == len(table):
        lists = f"[,;|]|{_cells.BRACKETED}"
        key, rest = (are_like(table, name, lists).mean() for name in others)
        others = others[1:] if rest > 0.3 and not key else others
    if len(others) == 1:
        return others
    raise table.error(
        f"it has the columns {', '.join(list(table.columns)[:12])}; name those to "
        'read with `member=`, `group=` and `time=`. Or give `format="baskets"` if all hold '
        'members, or `format="lines"` if the first row is a group too'
    )


def usual_times(table: Table, name: str) -> np.ndarray | None:
    """Of a column that nobody asked for, and whose faults must therefore stop nothing."""
    try:
        return read_times(table, name)
    except ValueError as error:
        table.note(f"the times are not used: {str(error).removeprefix(f'{table.source}: ')}")
        return None
