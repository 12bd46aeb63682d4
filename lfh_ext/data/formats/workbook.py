"""Reads one sheet of an Excel workbook."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from .._input import listed, open_archive
from ..hypergraph import NamedHypergraph
from ..options import ReadRequest
from ..tables.groups.baskets import CellRows
from ..tables.groups.columns import COLUMN_NAMES, names_members
from ..tables.sources.header import ROWS_SEARCHED, Grid, find_header, first_data_row
from ..tables.table import Table, column_key, column_of, text_of
from .lines import with_or_without_header

MOST_SHEET_CELLS = 10**8


def read_table(path: Path, request: ReadRequest) -> Table:
    """The first visible sheet with the most wanted names. Formulas give their saved values."""
    _check_sheets(path)
    try:
        with CalamineWorkbook.from_path(str(path)) as book:
            sheet, top, place, hits = _chosen_sheet(book, request)
            start = first_data_row(top, place, hits, request)
            rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"the file is damaged, or is not a workbook ({error})") from None
    names = text_of(rows[place]).to_pylist() if start is None else None
    start = place + 1 if start is None else start
    cells = np.array(rows[start:], object).reshape(len(rows) - start, len(rows[place]))
    cells[cells == ""] = None
    arrays = [column_of(column.tolist()) for column in cells.T]
    numbers = 1 + np.arange(start, len(rows))
    facts = {"first_row": start + 1, "has_nulls": False}
    return Table.tidy(str(path), names, arrays, numbers, request, **facts)


def read_groups(path: Path, request: ReadRequest) -> NamedHypergraph | Table:
    table = read_table(path, replace(request, wanted=COLUMN_NAMES, notices=[]))
    if request.layout == "table" or (not request.layout and names_members(table.columns)):
        return read_table(path, replace(request, wanted=COLUMN_NAMES))
    table = read_table(path, replace(request, header=False))
    return with_or_without_header(CellRows.of(table), str(path), request, True)


def _chosen_sheet(book: CalamineWorkbook, request: ReadRequest) -> tuple[Any, Grid, int, int]:
    """The sheet, its first rows as text, and what `find_header` says of them."""
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if request.sheet is not None:
        names = [n for n in book.sheet_names if column_key(n) == column_key(str(request.sheet))]
        if not names:
            raise ValueError(f"there is no sheet {request.sheet!r}, but {listed(book.sheet_names)}")
    found = {}
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False, nrows=ROWS_SEARCHED)
        top = [[*map(str, row)] for row in rows]
        if any(cell.strip() for row in top for cell in row):
            found[name] = (sheet, top, *find_header(top, request.wanted))
    if not found:
        are_all = len(names) == len(book.sheet_names)
        raise ValueError("it is empty" if are_all else "its sheets are empty or hidden")
    # A cover sheet of notes has one column, or next to no rows.
    name = max(found, key=lambda n: (found[n][3], found[n][0].width > 1, found[n][0].height > 2))
    request.details.append(f"sheet {name!r}")
    if request.sheet is None and (others := [n for n in book.sheet_names if n != name]):
        request.note(f"other sheets are not read ({listed(others)}); `sheet=` names one")
    return found[name]


def _check_sheets(path: Path) -> None:
    """A sheet is loaded as the full rectangle around its cells, however few they are."""
    with open_archive(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as stream:
                span = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', stream.read(4096))
            if span:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(span[1][::-1]))
                if (cells := width * int(span[2])) > MOST_SHEET_CELLS:
                    limit = f"the limit is {MOST_SHEET_CELLS:,}"
                    raise ValueError(f"a sheet spans {cells:,} cells; {limit}")
