"""Finds a table's header below any title, and tells a header from a first row of data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise, zip_longest

from ...options import ReadRequest
from ..table import column_key

ROWS_SEARCHED = 200
NUMBER = "9"
"""The `shape` of any number."""

Grid = Sequence[Sequence[str]]

_FULL_ENOUGH = 0.7
_STRAY_BELOW = 0.3
"""A column that fewer of the rows fill may lie beside the table, and not in it."""
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?")
_YEAR = re.compile(r"(19|20)\d\d(\.0)?")
_GAPS = {"", "?", "na", "nan", "n/a", "null", "\\n"}


def find_header(rows: Grid, wanted: Collection[str]) -> tuple[int, int]:
    """The header's place among the first rows, and how many of the wanted names it holds.

    It is the row with the most wanted names; failing that, the first that spans the table.
    """
    # The columns of a file without a header are named by numbers, which any row may hold.
    names = {column_key(name) for name in wanted if not name.isdigit()}
    filled = [[place for place, cell in enumerate(row) if cell.strip()] for row in rows]
    if not any(filled):
        raise ValueError("it is empty")
    uses, count = Counter(place for row in filled for place in row), sum(map(bool, filled))
    width = sum(used >= _STRAY_BELOW * count for used in uses.values())
    enough = min(max(2, _FULL_ENOUGH * width), max(map(len, filled)))
    if width == 1 and count > 1 / _STRAY_BELOW:
        enough = 1
    first = next(place for place, cells in enumerate(filled) if len(cells) >= enough)
    # A header with unnamed columns lies above the first full row; a full title, just above its own.
    near = range(min(first + 10, len(rows)))
    hits = [len(names.intersection(map(column_key, rows[place]))) for place in near]
    best = max(near, key=lambda place: (hits[place], place == first, len(filled[place]), -place))
    return best, hits[best]


def first_data_row(rows: Grid, place: int, hits: int, request: ReadRequest) -> int | None:
    """Where the data starts, if the row that `find_header` chose is no header."""
    header, top = request.header, [cell.strip().removesuffix(".0") for cell in rows[place]]
    by_number = any(n.isdigit() and n not in top and int(n) <= len(top) for n in request.wanted)
    if header is None:
        header = bool(hits) or not (by_number or _is_data(rows[place], rows[place + 1 :]))
    if header:
        return None
    least = 1 if request.header is False else min(2, len(rows[place]))  # One cell alone is a title.
    as_wide = (i for i, row in enumerate(rows[:place]) if len(row) == len(rows[place]))
    return next((i for i in as_wide if sum(bool(c.strip()) for c in rows[i]) >= least), place)


def shape(cell: str) -> str:
    """What cells such as `n7` and `n12`, or any two numbers, have in common."""
    return NUMBER if _NUMBER.fullmatch(cell) else re.sub(r"\d+", NUMBER, cell)


def usual_shape(cells: Sequence[str]) -> str | None:
    """The shape of most of the cells, if it has digits."""
    found, count = Counter(map(shape, cells)).most_common(1)[0] if cells else ("", 0)
    return found if NUMBER in found and count >= 0.6 * len(cells) else None


def _is_data(top: Sequence[str], below: Grid) -> bool:
    """A row is data if it is like the rows below it, in its shapes or in its very values."""
    top, below = [cell.strip() for cell in top], [row for row in below if row != top]
    columns = [
        [cell for cell in map(str.strip, column) if cell.lower() not in _GAPS]
        for column in zip_longest(*below, fillvalue="")
    ]
    given = [(c, cells) for c, cells in zip(top, columns, strict=False) if c.lower() not in _GAPS]
    seen = {cell for cells in columns for cell in cells}
    alike = 0
    for cell, cells in given:
        if usual := usual_shape(cells[:40]):
            if (NUMBER not in shape(cell) and cell not in seen) or usual == NUMBER != shape(cell):
                return False
            alike += shape(cell) == usual
    if _are_numbered_names(top, given):
        return False
    recurring = sum(cell in seen for cell, _ in given)
    is_edge_list = len(columns) == 2 and not set(columns[0]).isdisjoint(columns[1])
    has_sentence = any(cell.count(" ") > 4 for cell in top)
    return alike > 0 or 2 * recurring + (is_edge_list or has_sentence) > len(given)


def _are_numbered_names(top: Sequence[str], given: list[tuple[str, list[str]]]) -> bool:
    """Such as pandas' 0, 1, 2, or years, or wavelengths."""
    named = [(cell, cells) for cell, cells in given if re.fullmatch(r"\d+(\.0)?", cell)]
    if not named or len(named) < sum(shape(cell) == NUMBER for cell, _ in given):
        return False
    body = [cell for _, cells in named for cell in cells]
    if all(_YEAR.fullmatch(cell) for cell, _ in named):
        return 2 * sum(bool(_YEAR.fullmatch(cell)) for cell in body) < len(body)
    steps = {float(b) - float(a) for (a, _), (b, _) in pairwise(named)}
    if len(steps) != 1 or min(steps) <= 0:
        return False
    are_whole = all(re.fullmatch(r"-?\d+(\.0)?", cell) for cell in body)
    counts_up = steps == {1} and float(named[0][0]) <= 1
    return len(named) > 3 or (counts_up and (not are_whole or not top[0]))
