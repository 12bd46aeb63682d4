"""Reads CSV and its relatives, with every cell as the text that was typed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ... import _cells
from ...options import ReadRequest
from ..table import Table
from .header import ROWS_SEARCHED, find_header, first_data_row

_DELIMITERS = ",;\t|"
_SAMPLE = 1 << 21
_BLOCK = 1 << 24
_SPELT = {",": "commas", "\t": "tabs", " ": "spaces"}
_COMMENT = re.compile(r"[#%]+(\s|$)|```|sep=", re.IGNORECASE)
_QUOTED = r'"(?:[^"\\]|\\.|"")*"'
_ATTRIBUTES = r"(?m) \{.*\}$"
"""As networkx writes them after an edge."""


class Layout(NamedTuple):
    """
    Attributes:
        fitness: the wanted names in the header, the rows that are as wide, and that width.
        rows: the first ones, with none of the cells of a comment.
        ends: where each of them ends in the text.
    """

    fitness: tuple[int, int, int]
    delimiter: str
    header_row: int
    names: list[str]
    rows: list[list[str]]
    ends: list[int]


def parse(content: bytes, source: str, request: ReadRequest) -> Table:
    layout = best_layout(content, request.wanted)
    if odd := _odd_delimiter(content, layout):
        content = _with_tabs(content, odd)
        layout = _layout(_sample(content), "\t", request.wanted)
    width, place = len(layout.names), layout.header_row
    if not width:
        raise ValueError("it is empty")
    Table.check_size(0, width)
    data_row = first_data_row(layout.rows, place, layout.fitness[0], request)
    skipped = place + 1 if data_row is None else data_row
    head = _sample(content)[: [0, *layout.ends][skipped]]
    start, first_row, delimiter = len(head.encode()), skipped + 1, layout.delimiter
    if start == len(content):
        raise ValueError("it has no rows below its header")
    cells = [len(row[0].split()) for row in layout.rows[place:] if row]
    is_ragged = width == 1 and len(set(cells)) > 2 and cells[0] > 1 and not layout.fitness[0]
    if is_ragged and not request.format:
        raise ValueError(
            'its lines hold different numbers of words, so it is no table; give `format="lines"` '
            'if each is a group, or `format="csv"` if each is one cell'
        )
    if width > 1:
        request.details.append(separated_by(odd or delimiter))
    body, has_quotes = memoryview(content)[start:], content.find(b'"', start) >= 0
    header = _sample(content)[slice(*[0, *layout.ends][place : place + 2])]  # As it was typed.
    is_spaced = any(cell.startswith(" ") for cell in header.split(delimiter))
    if has_quotes and (is_spaced or b'\\"' in content):
        body = memoryview(_requoted(body, delimiter, first_row))
    if width == 1:  # Then a comma is text, and an id such as "Lee, K" is whole.
        delimiter = "\x1f"
    try:
        arrays, rows, count = _parse(body, delimiter, width, first_row, has_quotes)
    except ValueError:
        _requoted(body, delimiter, first_row)  # An open quote is the likelier cause.
        raise
    # Arrow lets a stray quote swallow rows.
    if has_quotes and count <= content.count(b"\n", start, -1):
        _requoted(body, delimiter, first_row)
    names = layout.names if data_row is None else None
    facts = {"first_row": first_row, "delimiter": delimiter, "has_nulls": False}
    return Table.tidy(source, names, arrays, rows, request, **facts)


def separated_by(delimiter: str) -> str:
    return f"separated by {_SPELT.get(delimiter, repr(delimiter))}"


def best_layout(content: bytes, wanted: Collection[str]) -> Layout:
    text = _sample(content)
    declared = re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE)
    layouts = [_layout(text, mark, wanted) for mark in (declared[1] if declared else _DELIMITERS)]
    # Text seldom holds tabs, so where they part as many rows as commas do, they are meant.
    best = max(layout.fitness[:2] for layout in layouts)
    layouts = [layout for layout in layouts if layout.fitness[:2] == best]
    return max(layouts, key=lambda x: (x.delimiter == "\t" and best[1] > 0, x.fitness[2]))


def _sample(content: bytes) -> str:
    lines = islice(io.BytesIO(content), ROWS_SEARCHED * 10)
    return content[: min(sum(map(len, lines)), _SAMPLE)].decode(errors="ignore")


def _odd_delimiter(content: bytes, layout: Layout) -> str | None:
    """`::` or spaces, where those part every line alike and no usual delimiter does."""
    lines = _sample(content).splitlines()[:ROWS_SEARCHED]
    lines = [re.sub(_QUOTED, "q", line) for line in lines if line.strip() and line[0] not in "#%"]
    counts = {line.count("::") for line in lines}
    hits, fitting, _ = layout.fitness
    if len(counts) == 1 and min(counts) > (2 * fitting > len(lines)):
        return "::"
    is_mixed = layout.delimiter == "\t" and all(re.match(r" *[-\d.]+ +[-\d.]+\s", x) for x in lines)
    if hits > 0 or (2 * fitting > len(lines) and not is_mixed) or not lines:
        return None
    widths = Counter(len(re.sub(_ATTRIBUTES, "", line).split()) for line in lines)
    width, count = widths.most_common(1)[0]
    return " " if width > 1 and count >= 0.7 * len(lines) else None


def _with_tabs(content: bytes, delimiter: str) -> bytes:
    if delimiter != " ":
        return content.replace(delimiter.encode(), b"\t")
    content = re.sub(_ATTRIBUTES.encode(), b"", content) if b"{" in content else content
    if b'"' in content:
        lines = (re.findall(rf"{_QUOTED}|\S+", line) for line in content.decode().split("\n"))
        return "\n".join(map("\t".join, lines)).encode()
    content = content.replace(b" ", b"\t")
    for loose, tight in ((b"\t\t", b"\t"), (b"\n\t", b"\n"), (b"\t\n", b"\n")):
        while loose in content:
            content = content.replace(loose, tight)
    # A comment must not be taken for a row that happens to be as wide.
    content = re.sub(rb"\n[#%].*", b"\n", b"\n" + content)[1:]
    return content.strip(b"\t")


def _layout(text: str, delimiter: str, wanted: Collection[str]) -> Layout:
    sample = io.StringIO(text, newline="\n")
    reader, rows, ends = csv.reader(sample, delimiter=delimiter, skipinitialspace=True), [], []
    with suppress(csv.Error):
        for row in islice(reader, ROWS_SEARCHED):
            rows.append(row)
            ends.append(sample.tell())
    _blank_comments(rows)
    if not any(cell.strip() for row in rows for cell in row):
        return Layout((-1, 0, 0), delimiter, 0, [], rows, ends)
    place, hits = find_header(rows, wanted)
    widths = Counter(len(row) for row in rows[place:] if "".join(row).strip())
    usual = max(widths, key=lambda width: (widths[width], width))
    names, below = rows[place], rows[place + 1 :]
    if usual > len(names) > 1 and not any("".join(row[len(names) :]).strip() for row in below):
        names = names + [""] * (usual - len(names))
    elif usual == len(names) + 1 and widths[usual] == len(below) and text.startswith('"'):
        names = rows[place] = ["", *names]  # R's write.table has no name for the rows' names.
    while len(names) > usual and not names[-1].strip():
        names = names[:-1]
    fitness = (hits, widths[len(names)] * (len(names) > 1), len(names))
    return Layout(fitness, delimiter, place, names, rows, ends)


def _blank_comments(rows: list[list[str]]) -> None:
    """Of the leading comments the last stays, if it is as wide as the table: it is the header."""
    count = len(list(takewhile(lambda row: not row or _COMMENT.match(row[0]), rows)))
    last, following = rows[count - 1 : count + 1] if 0 < count < len(rows) else ([], [])
    if len(last) == len(following) > 1 and "sep=" not in last[0].lower():
        has_own = first_data_row(rows[count:], 0, 0, ReadRequest()) is None
        if all(map(str.strip, last)) and (len(last[0].split()) == 1 or not has_own or count == 1):
            count -= 1
            rows[count][0] = re.sub(r"^[#%]+ (?=\S+$)", "", rows[count][0])
    rows[:count] = [[] for _ in range(count)]


def _parse(
    body: memoryview, delimiter: str, width: int, first_row: int, has_quotes: bool
) -> tuple[list[pa.Array], np.ndarray, int]:
    """The columns, each row's number, and the count of rows with the blank ones."""
    blank: list[int] = []
    ragged: list[Any] = []

    def on_other_width(row: Any) -> str:
        if row.text.replace(delimiter, "").strip() and not _COMMENT.match(row.text):
            ragged.append(row)
            return "error"
        blank.append(row.number - 1)
        return "skip"

    names = list(map(str, range(width)))
    reading = pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK)
    parsing = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_quotes)
    parsing.ignore_empty_lines, parsing.invalid_row_handler = False, on_other_width
    types = dict.fromkeys(names, _cells.TEXT)
    converting = pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False)
    try:
        table = pyarrow.csv.read_csv(pa.BufferReader(body), reading, parsing, converting)
    except pa.ArrowInvalid:
        if not ragged:
            raise ValueError(f"a row is longer than the limit of {_BLOCK:,} bytes") from None
        number, cells = first_row + ragged[0].number - 1, ragged[0].actual_columns
        advice = f"; put quotes around a cell that holds {delimiter!r}" * (cells > width)
        problem = f"row {number} has {cells} cells, but the header has {width}{advice}"
        raise ValueError(problem) from None
    count = len(table) + len(blank)
    return table.columns, first_row + np.delete(np.arange(count), blank), count


def _requoted(body: memoryview, delimiter: str, first_row: int) -> bytes:
    """Without spaces before opening quotes, and with R's \\" as "". A quote that does not end its
    cell is refused."""
    text, result = str(body, "utf-8"), io.StringIO()
    limit, faults = csv.field_size_limit(_BLOCK), []
    try:
        for spelling in dict.fromkeys([text, text.replace('\\"', '""')]):
            rows: list[list[str]] = []
            lines = io.StringIO(spelling, newline="\n")
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
            with suppress(csv.Error):
                rows.extend(reader)
                csv.writer(result, delimiter=delimiter, lineterminator="\n").writerows(rows)
                return result.getvalue().encode()
            faults.append(first_row + len(rows))
    finally:
        csv.field_size_limit(limit)
    raise ValueError(f"row {max(faults)} opens a quote that does not close at the end of its cell")
