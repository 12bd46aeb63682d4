"""Reads one group a row, and tells members from a header, row numbers, counts and dates."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ... import _cells
from ..._input import listed
from ...hypergraph import NamedHypergraph
from ...options import ReadRequest
from ..columns.dates import DATE
from ..sources.header import NUMBER, ROWS_SEARCHED, Grid, shape, usual_shape
from ..table import Table, column_key
from .columns import FLAG, hypergraph_of, numbered_run, usual_times, without_padding

_HEADINGS = re.compile(
    r"((trans(action)?|order|invoice|basket|customer|user|group|item(set)?|product|member|node|"
    r"source|target|from|to|tag|author|name)s? ?(id|no|list)?|t?id|count|date|time|weight)"
)
_NO_MEMBERS = {"a date": rf"{DATE}|^1\d{{9}}$", "a weight": r"^-?\d*\.\d+(e[-+]?\d+)?$"}
_MOST_TITLE_ROWS = 5
_AS_LINES = '`format="lines"` if every cell is a member'


@dataclass(frozen=True)
class CellRows:
    """Rows of any lengths: each one's number, and its list of cells with the empty ones."""

    numbers: np.ndarray
    lists: pa.Array

    @classmethod
    def of(cls, table: Table) -> "CellRows":
        count, width = len(table), len(table.columns)
        cells = pa.concat_arrays([table.text(name) for name in table.columns])
        by_row = cells.take(np.arange(count * width).reshape(width, count).T.ravel())
        return cls(table.rows, pa.LargeListArray.from_arrays(np.arange(count + 1) * width, by_row))

    def after(self, place: int) -> "CellRows":
        return CellRows(self.numbers[place + 1 :], self.lists[place + 1 :])

    def sample(self) -> list[list[str]]:
        return [[cell.strip() for cell in row] for row in self.lists[:ROWS_SEARCHED].to_pylist()]

    def as_table(self, place: int, source: str, request: ReadRequest) -> Table:
        """With the row at `place` as its header. Short rows are filled with empty cells."""
        names, body = self.lists[place].as_py(), self.after(place)
        lengths = _cells.numpy_of(body.lists.value_lengths())
        beyond = _cells.flattened(pc.list_slice(body.lists, len(names)))[0]
        if len(beyond):
            raise ValueError(
                f"row {body.numbers[beyond[0]]} has {lengths[beyond[0]]} cells, but the header has "
                f"{len(names)}; put quotes around a cell that holds the separator"
            )
        Table.check_size(len(lengths), len(names))
        cells, starts = body.lists.flatten(), lengths.cumsum() - lengths
        arrays = [cells.take(pa.array(starts + i, mask=lengths <= i)) for i in range(len(names))]
        return Table.tidy(source, names, arrays, body.numbers, request, has_nulls=False)


def header_place(rows: CellRows, request: ReadRequest, is_spreadsheet: bool) -> tuple[int, bool]:
    """The header's place or -1, and whether it has a name for each column."""
    sample = rows.sample()
    if request.header is False or request.layout in ("lines", "keyed", "pairs"):
        return 0 if request.header else -1, False
    for place, top in enumerate(sample[: min(_MOST_TITLE_ROWS, len(sample) - 1)]):
        body = [row for row in sample[place + 1 :] if row != top] or [top]
        if _is_numbered(top, body) or _is_one_hot(top, body):
            return place, True
        words, seen = [cell for cell in top if cell], {cell for row in body for cell in row}
        is_new = not seen.intersection(words)
        known = sum(bool(_HEADINGS.fullmatch(column_key(cell))) for cell in words)
        is_known = is_new and 2 * known >= len(words) > 0
        fit = np.mean([len(row) == len(top) for row in body]) if len(top) > 1 else 0
        is_header = fit >= 0.7 and len(words) > 1 and is_new
        if is_header and (is_known or _names_columns(top, body, is_spreadsheet)):
            return place, True
        if top in (["0"], ["", "0"]) and _numeric_share([row[-1:] for row in body]) < 0.1:
            return place, len(top) > 1  # As pandas writes a Series.
        if is_known and (len(words) > 1 or place == 0):
            return place, False
        if len(words) > 1 + (len(top) > 3) or not is_new:  # Then it is no title either.
            break
    if not request.header and not request.layout and (headings := _count_headings(rows, sample)):
        return headings - 1, False
    is_told = bool(request.header or request.layout in ("baskets", "one-hot"))
    return (0, True) if is_told else (-1, False)


def _count_headings(rows: CellRows, sample: list[list[str]]) -> int:
    """The first rows whose words never come again, in a file whose other names nearly all do."""
    uses = Counter(cell for row in sample for cell in row)
    later = Counter(cell for row in sample[2:] for cell in row[1:] if cell)
    if len(sample) < 6 or sum(uses[cell] == 1 for cell in later) > 0.03 * later.total() - 0.1:
        return 0
    shapes = {shape(cell) for cell in later if NUMBER in shape(cell)}
    for place, row in enumerate(sample[:_MOST_TITLE_ROWS]):
        words = [cell for cell in row if cell]
        if any(shape(word) in shapes or shape(word) == NUMBER for word in words):
            return place
        cells = pc.utf8_trim_whitespace(rows.after(place).lists.flatten())
        if pc.any(pc.is_in(cells, pa.array(words, _cells.TEXT))).as_py():
            return place
    return 0


def _is_numbered(top: list[str], body: Grid) -> bool:
    """Item 1, Item 2, ...; or the 0, 1, ... of pandas, which a group of numbers could also be."""
    if not (run := numbered_run(top)) or max(map(_filled_width, body)) > len(top):
        return False
    cells = [cell for row in body for cell in row[run[0] : run[-1] + 1] if cell]
    if not top[run[0]].isdigit():
        return sum(shape(cell) == shape(top[run[0]]) for cell in cells) < 0.2 * len(cells)
    is_padded = all(len(row) == len(top) for row in body) and any(not row[-1] for row in body)
    is_written = is_padded or not top[0] or any(cell.endswith(".0") for cell in cells)
    is_alone = not any(cell.isdigit() for cell in top[: run[0]]) and run[-1] == len(top) - 1
    return is_alone and (is_written or _numeric_share([cells]) < 0.5)


def _is_one_hot(top: list[str], body: Grid) -> bool:
    if len(top) < 2 or any(len(row) != len(top) for row in body):
        return False
    pairs = zip(top, zip(*body, strict=True), strict=True)
    names = [name for name, cells in pairs if all(FLAG.fullmatch(c) or c == name for c in cells)]
    are_names = len(set(names)) == len(names) and not all(FLAG.fullmatch(name) for name in names)
    # Rows that only repeat the first one's cells are groups, unless they leave gaps among them.
    marked = ((row, c, n) for row in body for c, n in zip(row, top, strict=True) if n in names)
    has_marks = any(cell != name and (cell or row[-1]) for row, cell, name in marked)
    return are_names and all(names) and has_marks and len(names) >= max(2, len(top) - 2)


def _names_columns(top: list[str], body: Grid, is_spreadsheet: bool) -> bool:
    """Whether a first row whose words never come again is a header rather than a group."""
    columns = [{row[i] for row in body if len(row) == len(top)} - {""} for i in range(len(top))]
    shapes = [usual_shape(list(cells)) for cells in columns]
    if any(shape(cell) in (NUMBER, usual) for cell, usual in zip(top, shapes, strict=True)):
        return False
    # Members stand in any column; a table's values keep to their own.
    are_apart = len(set().union(*columns)) > 0.9 * sum(map(len, columns))
    do_repeat = sum(map(len, columns)) < sum(map(_filled_width, body))
    return any(shapes) or (len(body) >= 4 and (is_spreadsheet or (are_apart and do_repeat)))


def read_rows(rows: CellRows, request: ReadRequest) -> NamedHypergraph:
    """Each row is a group, whose id is the row's number unless the layout gives it a key."""
    if not len(rows.numbers):
        raise ValueError("it holds no groups")
    owners, cells = _cells.flattened(rows.lists)
    if request.layout in ("pairs", "keyed"):
        return _keyed(rows, owners, cells, request)
    request.details.append("one group a row")
    if len({len(row) for row in rows.sample()}) == 1:
        owners, cells = without_padding(owners, cells, request)
    times = None
    for _ in range(3 if request.layout is None else 0):  # A row number, a count and a date.
        sample = _by_row(owners, cells)
        if not (found := _not_a_member(sample, len(rows.numbers))):
            break
        side, what = found
        starts = np.diff(owners, prepend=-1) if side == "first" else np.diff(owners, append=-1)
        dropped = starts != 0
        if what == "a date" and dropped.sum() == len(rows.numbers):
            table = Table("", {"date": cells.filter(dropped)}, rows.numbers, request)
            times = usual_times(table, "date")
        else:
            request.note(
                f"the {side} cell of each row is {what}, and is not used; give {_AS_LINES}"
            )
        owners, cells = owners[~dropped], cells.filter(~dropped)
    if not np.any(np.diff(owners) == 0):
        owners, cells = _within_cells(owners, cells, request)
    elif request.layout is None and (np.bincount(owners) == 2).all():
        request.note(
            'each row is a group of two; give `format="pairs"` if it is a member and its group, or '
            '`format="keyed"` if it is a group and its member'
        )
    return hypergraph_of(owners, cells, rows.numbers, times)


def _within_cells(
    owners: np.ndarray, cells: pa.Array, request: ReadRequest
) -> tuple[np.ndarray, pa.Array]:
    """Where each row has one cell, which lists its members."""
    usual = (_cells.BRACKETED, ";", r"\|", ",")
    if not (marks := [m for m in usual if _cells.matches(cells[:1000], m).mean() > 0.2]):
        return owners, cells
    request.details.append("each in one cell")
    mark = _cells.BRACKETS if marks[0] == _cells.BRACKETED else marks[0][-1]
    places, members = _cells.split_cells(cells, [mark])
    return owners[places], members


def _keyed(
    rows: CellRows, owners: np.ndarray, cells: pa.Array, request: ReadRequest
) -> NamedHypergraph:
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)
    sizes = np.bincount(owners, minlength=len(rows.numbers))
    are_pairs = request.layout == "pairs"
    if are_pairs and (odd := (sizes < 2) | (sizes != sizes[0])).any():
        number, size = rows.numbers[odd.argmax()], sizes[odd.argmax()]
        raise ValueError(f"row {number} has {size} cells; expected a member and its group")
    request.note("the cells after a row's second are not used", are_pairs and sizes[0] > 2)
    is_key, is_member = (places == 1, places == 0) if are_pairs else (places == 0, places > 0)
    request.details.append("a member and its group" if are_pairs else "a group and its members")
    keys = pc.dictionary_encode(cells.filter(is_key))
    groups = np.zeros(len(sizes), np.int64)
    groups[owners[is_key]] = _cells.numpy_of(keys.indices)
    ids = _cells.numpy_of(keys.dictionary)
    return hypergraph_of(groups[owners[is_member]], cells.filter(is_member), ids)


def _by_row(owners: np.ndarray, cells: pa.Array) -> list[list[str]]:
    bounds = np.unique(np.searchsorted(owners, np.arange(ROWS_SEARCHED + 1)))
    values = cells[: bounds[-1]].to_pylist()
    return [values[start:end] for start, end in pairwise(bounds)]


def _not_a_member(rows: list[list[str]], count: int) -> tuple[str, str] | None:
    """Which cell of each row is none, and what it is. A doubt raises an error."""
    firsts, rests = [row[0] for row in rows], [row[1:] for row in rows]
    others = {cell for rest in rests for cell in rest}
    if len(rows) < 3 or not others:
        return None
    if len(rows[0]) > 2 and len({*map(len, rows)}) == 1 and others | {*firsts} <= {"0", "1"}:
        raise ValueError(
            "it seems to be a matrix of 0 and 1; add a header that names its columns, or give "
            '`format="one-hot"` and `header=False` to number them'
        )
    if _announces_its_lines(rows, count):
        raise ValueError(f'it seems to be hMETIS; give `format="hmetis"` if it is, or {_AS_LINES}')
    for side, ends in (("first", firsts), ("last", [row[-1] for row in rows])):
        inner = [cell for row in rows for cell in (row[1:] if side == "first" else row[:-1])]
        is_id = ends[0].isdigit() and len(ends[0]) == 8
        for what, pattern in _NO_MEMBERS.items():
            fits = [_cells.matches(pa.array(part, _cells.TEXT), pattern) for part in (ends, inner)]
            if fits[0].all() and not fits[1].any() and not is_id:
                return side, what
    are_numbers, rest_share = all(map(str.isdecimal, firsts)), _numeric_share(rests)
    sizes = [len(rest) for rest in rests]
    is_no_chance = len(set(sizes)) > 1 or rest_share < 0.1 or len(rows) >= 20
    if firsts == [*map(str, sizes)] and is_no_chance:
        return "first", "a count"
    if max(sizes) <= 1 and not any(re.search("[,;|]", cell) for cell in others):
        return None
    is_unique, shared = len(set(firsts)) == len(firsts), np.mean([f in others for f in firsts])
    is_run = are_numbers and all(int(b) - int(a) == 1 for a, b in pairwise(firsts))
    if is_run and all(rest[:1] == [str(len(rest) - 1)] for rest in rests):
        return "first", "its number"
    own = usual_shape(firsts)
    is_unlike = own is not None and sum(shape(cell) == own for cell in others) < 0.1 * len(others)
    is_unlike = is_unlike and all(shape(first) == own for first in firsts)
    if len(set(sizes)) == 1 and sizes[0] > 1 and _are_columns_of_a_table(rests if is_run else rows):
        raise ValueError(
            "it seems to be a table without a header; name its columns by their numbers, as in "
            f'`group="1"` and `member="2"`, or give {_AS_LINES}'
        )
    if is_unlike and _keep_to_columns(rests) and not is_run:
        return None  # Such as a user, an item and a tag, which are all members.
    largest = max((int(cell) for cell in others if cell.isdecimal()), default=0)
    runs_beyond = is_run and shared <= 0.5 and len(rows) >= 20 and int(firsts[-1]) > largest
    if (is_unlike and is_unique) or runs_beyond:
        return "first", "its number" if are_numbers else "its id"
    if (is_run and len(rows) >= 5) or (is_unlike and not shared):
        raise ValueError(
            f"the first cells of its rows ({listed(firsts, 3)}) may name the groups; give "
            f'`format="keyed"` if they do, or {_AS_LINES}'
        )
    return None


def _announces_its_lines(rows: list[list[str]], count: int) -> bool:
    top = rows[0]
    if len(top) not in (2, 3) or not all(cell.isdecimal() for row in rows for cell in row):
        return False
    edges, nodes, code, *_ = *map(int, top), 0
    members = (cell for row in rows[1 : edges + 1] for cell in row[code % 2 :])
    largest = max(map(int, members), default=0)
    is_whole = code in (0, 1, 10, 11) and count == 1 + edges + nodes * (code >= 10)
    return is_whole and (largest == nodes or (largest < nodes and count > 20))


def _are_columns_of_a_table(rows: Grid) -> bool:
    """Whether a later column holds amounts: numbers beside words, or fractions."""
    shares = [_numeric_share([column]) for column in zip(*rows, strict=True)]
    has_fractions = sum("." in row[-2] for row in rows) > len(rows) / 2 and shares[-2] == 1
    return has_fractions or (min(shares) == 0 and 1 in shares[1:])


def _keep_to_columns(rows: Grid) -> bool:
    if len({len(row) for row in rows}) > 1 or len(rows[0]) < 2:
        return False
    columns = [set(column) for column in zip(*rows, strict=True)]
    return len(set().union(*columns)) == sum(map(len, columns))


def _numeric_share(rows: Grid) -> float:
    return fmean([shape(cell) == NUMBER for row in rows for cell in row if cell] or [False])


def _filled_width(row: Sequence[str]) -> int:
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)
