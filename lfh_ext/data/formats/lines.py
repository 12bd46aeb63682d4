"""Reads text. Its groups are a table if it has a header, and else one group a row."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _cells
from .._input import listed, read_text
from ..hypergraph import NamedHypergraph
from ..options import ReadRequest
from ..tables.groups.baskets import CellRows, header_place, read_rows
from ..tables.groups.columns import COLUMN_NAMES, names_members
from ..tables.sources import delimited
from ..tables.table import Table

SEPARATORS = ("\t", ";", "|", ",")

_LINES_SAMPLED = 10_000
_NAMED = r'^[^:,;|\t"]+:\s'


def read_table(path: Path, request: ReadRequest) -> Table:
    return delimited.parse(read_text(path, request.encoding), str(path), request)


def read_groups(path: Path, request: ReadRequest) -> NamedHypergraph | Table:
    content = read_text(path, request.encoding)
    is_free = request.layout is None and request.header is not False
    names = delimited.best_layout(content, COLUMN_NAMES).names if is_free else ()
    if request.layout == "table" or names_members(names):
        return delimited.parse(content, str(path), replace(request, wanted=COLUMN_NAMES))
    numbers, lines = listed_lines(content)
    if _cells.matches(lines[:_LINES_SAMPLED], _cells.BRACKETED).mean() > 0.9:
        request.details.append("a list in brackets on each line")
        lists = _cells.as_lists(pc.utf8_trim_whitespace(lines), [_cells.BRACKETS])
        return read_rows(CellRows(numbers, lists), replace(request, format="lines"))
    if not request.layout and _cells.matches(lines[:_LINES_SAMPLED], _NAMED).all():
        request.note('the name before each colon is not used; `format="lines"` keeps it')
        lines = pc.replace_substring_regex(lines, _NAMED, "")
    separator = request.separators().get(None) or _separator(numbers, lines)
    rows = split_lines(numbers, lines, separator)
    if pc.max(rows.lists[:_LINES_SAMPLED].value_lengths()).as_py() > 1:
        request.details.append(delimited.separated_by(separator))
    is_csv = path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))
    return with_or_without_header(rows, str(path), request, is_csv and not request.separator)


def with_or_without_header(
    rows: CellRows, source: str, request: ReadRequest, is_spreadsheet: bool
) -> NamedHypergraph | Table:
    place, names_columns = header_place(rows, request, is_spreadsheet)
    if names_columns:
        # The separator has parted the cells, and no longer the members within one.
        return rows.as_table(place, source, replace(request, separator=None))
    if place >= 0 and not request.header:
        first = listed(rows.sample()[place], 3)
        request.note(f"{first} is taken for a heading; `header=False` makes it a group")
    return read_rows(rows.after(place), request)


def listed_lines(content: bytes) -> tuple[np.ndarray, pa.Array]:
    """The lines that are neither blank nor comments, after their numbers."""
    numbers, lines = _cells.lines_of(content, trim=False)
    skipped = _cells.matches(lines, r'^\s*([#%](\s|$)|```|"?sep=.?"?$|[\s,;|]*$)')
    if skipped.all():
        raise ValueError("it holds no groups")
    return (numbers[~skipped], lines.filter(~skipped)) if skipped.any() else (numbers, lines)


def split_lines(numbers: np.ndarray, lines: pa.Array, separator: str) -> CellRows:
    """Quotes keep a cell whole."""
    if len(separator) > 1 or separator == "\n" or not _cells.matches(lines, '(^|[\\s,;|])"').any():
        return CellRows(numbers, _cells.as_lists(lines, [separator]))
    reader = csv.reader(lines.to_pylist(), delimiter=separator, skipinitialspace=True)
    try:
        cells = list(reader)
    except csv.Error as error:
        raise ValueError(f"line {numbers[reader.line_num - 1]}: {error}") from None
    if len(cells) != len(lines):
        unclosed = _cells.numpy_of(pc.count_substring(lines, '"')) % 2 == 1
        raise ValueError(f"line {numbers[unclosed.argmax()]} opens a quote that it does not close")
    return CellRows(numbers, pa.array(cells, pa.large_list(_cells.TEXT)))


def _separator(numbers: np.ndarray, lines: pa.Array) -> str:
    """The first that half of the lines with several words have; or spaces, if no line has any."""
    bare = pc.replace_substring_regex(lines[:_LINES_SAMPLED], '"[^"]*"', "q")
    bare = pc.utf8_trim(bare, " ")
    several = _cells.matches(bare, r"[\s,;|]").sum()
    uses = {mark: _cells.numpy_of(pc.match_substring(bare, mark)) for mark in SEPARATORS}
    # Commas that part every line alike are a table's, whatever its cells hold.
    commas = _cells.numpy_of(pc.count_substring(bare, ","))
    if commas.min() == commas.max() > 0 and not any(uses[mark].all() for mark in "\t;|"):
        return ","
    for mark, used in uses.items():
        if used.any() and 2 * used.sum() >= several:
            return mark
    for mark, used in uses.items():
        if used.any() and mark != "\t":
            raise ValueError(
                f"line {numbers[used.argmax()]} has {mark!r}, but most lines have only spaces; "
                f'give `separator={mark!r}` if names hold spaces, or else `separator="space"`'
            )
    return " "
