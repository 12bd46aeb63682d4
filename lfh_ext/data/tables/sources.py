"""Reads a table from a file or a DataFrame."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .. import _cells
from .._input import check_size, faults_of, is_frame, open_archive, suffix_of
from .delimited import read_delimited
from .header import ROWS_SEARCHED, find_header
from .table import Table, as_text, plain

MOST_CELLS = 2 * 10**9
MOST_SHEET_CELLS = 10**8

BINARY_SUFFIXES = (".parquet", ".pq", ".xlsx", ".xlsm")


def read_table(source: Any, wanted: Collection[str] = ()) -> Table:
    """`wanted` are names that the header is expected to hold, which help to find it."""
    if is_frame(source):
        with faults_of("the table"):
            return _from_frame(source, "the table")
    path = Path(source)
    with faults_of(path):
        if suffix_of(path) in (".parquet", ".pq"):
            return _read_parquet(path)
        if suffix_of(path) in (".xlsx", ".xlsm"):
            return _read_workbook(path, wanted)
        if suffix_of(path) in (".xls", ".ods", ".numbers"):
            raise ValueError("this kind of spreadsheet is not read; save it as .xlsx or .csv")
        return read_delimited(path, wanted)


def column_of(cells: Sequence[Any]) -> pa.Array:
    """Python values as a column. A mixture of kinds becomes text."""
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        kinds: dict[type, list[int]] = {}
        cells = list(cells)
        for place, cell in enumerate(cells):
            kinds.setdefault(type(cell), []).append(place)
    texts = np.empty(len(cells), object)
    for places in kinds.values():
        alike = [cells[place] for place in places]
        try:
            texts[places] = _cells.numpy_of(as_text(plain(pa.array(alike, from_pandas=True))))
        except (pa.ArrowException, OverflowError, TypeError):
            texts[places] = list(map(str, alike))
    return pa.array(texts, _cells.TEXT)


def _from_frame(frame: Any, source: str) -> Table:
    if hasattr(frame, "reset_index"):
        names = list(map(str, frame.columns))
        arrays = [column_of(frame.iloc[:, place]) for place in range(len(names))]
        for level, name in enumerate(frame.index.names):
            index = frame.index.get_level_values(level)
            name = "id" if name is None and index.dtype.kind == "O" else name
            if name is not None and str(name) not in names:
                names, arrays = [str(name), *names], [column_of(index.to_series()), *arrays]
    else:
        table = pa.table(frame)
        names, arrays = table.column_names, table.columns
    return Table.tidy(source, names, arrays, np.arange(len(frame)))


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet

    with path.open("rb") as stream:
        try:
            file = pyarrow.parquet.ParquetFile(stream)
            about = file.metadata
            check_size(sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
            if (cells := about.num_rows * about.num_columns) > MOST_CELLS:
                raise ValueError(f"it has {cells:,} cells; the limit is {MOST_CELLS:,}")
            table = file.read()
        except pa.ArrowException as error:
            raise ValueError(f"the file is damaged, or is not Parquet ({error})") from None
    # pandas saves an index without a name under this one.
    names = [re.sub(r"^__index_level_\d+__$", "", name) for name in table.column_names]
    return Table.tidy(str(path), names, table.columns, np.arange(len(table)))


def _read_workbook(path: Path, wanted: Collection[str]) -> Table:
    """The first sheet with the most wanted names. Formulas give their saved values."""
    from python_calamine import CalamineError, CalamineWorkbook

    _check_sheets(path)
    try:
        with CalamineWorkbook.from_path(str(path)) as book:
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
            ]
            tops = [s.to_python(skip_empty_area=False, nrows=ROWS_SEARCHED) for s in sheets]
            found = [
                (*find_header([list(map(str, row)) for row in top], wanted), sheet)
                for sheet, top in zip(sheets, tops, strict=True)
                if any(str(cell).strip() for row in top for cell in row)
            ]
            if not found:
                raise ValueError("it is empty")
            place, _, sheet = max(found, key=lambda option: option[1])
            header, *rows = sheet.to_python(skip_empty_area=False)[place:]
    except CalamineError as error:
        raise ValueError(f"the file is damaged, or is not a workbook ({error})") from None
    cells = np.array(rows, object).reshape(len(rows), len(header))
    cells[cells == ""] = None
    names = as_text(plain(column_of(header))).to_pylist()
    arrays = [column_of(column.tolist()) for column in cells.T]
    return Table.tidy(str(path), names, arrays, place + 2 + np.arange(len(rows)))


def _check_sheets(path: Path) -> None:
    """A sheet is loaded as the full rectangle around its cells, however few they are."""
    with open_archive(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as stream:
                span = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', stream.read(4096))
            if span:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(span[1][::-1]))
                if (cells := width * int(span[2])) > MOST_SHEET_CELLS:
                    raise ValueError(
                        f"a sheet spans {cells:,} cells; the limit is {MOST_SHEET_CELLS:,}"
                    )
