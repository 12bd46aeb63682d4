"""A table in memory, whatever it came from."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...graph.limits import MOST_TYPES, check_limit
from .. import _cells
from .._input import did_you_mean, listed, shown
from ..options import ReadRequest

MOST_COLUMNS = 100_000
MOST_CELLS = 2 * 10**9

_MOST_DESCRIBED = 8
_TOTALS = re.compile(r"(?i)((grand )?totals?|sum|average):? [^a-z]+")
_DATABASE_NAMES = (
    (r"(?i).*:id(\(.*\))?", "id"),
    (r"(?i):start_id(\(.*\))?", "source"),
    (r"(?i):end_id(\(.*\))?", "target"),
    (r"(?i)[:~](type|label)", "type"),
    (r"~(\w+)", r"\1"),
    (r"(.+):\w+(\[\])?", r"\1"),
)
"""The headers of Neo4j's and Gremlin's exports, and the plain names that also find them."""
_UNNAMED = re.compile(r"(Unnamed: \d+)?")


def column_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(re.sub(r"[_\-\u200b\ufeff]", " ", name).split())


def type_named(name: str, types: Iterable[str]) -> str | None:
    """`paper`, `Papers`, `paper_id` and `paperID` all name the type paper."""

    def stem(text: str) -> str:
        key = re.sub(r"([ .]?ids?| key)?( \(\d+\))?$", "", column_key(text), count=1)
        return re.sub(r"(ie|y|(?<=[sxh])e)?s?$", "", key.replace(" ", ""), count=1).rstrip("s")

    types = list(types)
    return name if name in types else next((t for t in types if stem(t) == stem(name)), None)


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of equal length.

    Attributes:
        columns: trimmed text with "" for an empty cell, or numbers, or lists.
        rows: each row's number as its user sees it.
        request: how to read it, and where notices go.
        first_row: the number that a first row of data has, even if that was empty.
        delimiter: of the file, if that was text. It hints at the decimal mark.
        has_nulls: whether its source had a missing value of its own, so that NA is only text.
        has_header: False where the columns are named by their places.
        unnamed: the places, from 1, of filled columns that have no name and are not read.
        repeated: for each column that is named as an earlier one, that name.
    """

    source: str
    columns: dict[str, pa.Array]
    rows: np.ndarray
    request: ReadRequest
    first_row: int = 0
    delimiter: str | None = None
    has_nulls: bool = True
    has_header: bool = True
    unnamed: tuple[int, ...] = ()
    repeated: dict[str, str] = field(default_factory=dict)
    cache: dict[str, Any] = field(default_factory=dict, repr=False)

    @staticmethod
    def check_size(rows: int, columns: int) -> None:
        check_limit(columns, "columns", MOST_COLUMNS)
        check_limit(rows * columns, "cells", MOST_CELLS)

    @classmethod
    def tidy(
        cls,
        source: str,
        names: Sequence[str] | None,
        arrays: Sequence[pa.Array],
        rows: np.ndarray,
        request: ReadRequest,
        **others: Any,
    ) -> "Table":
        """Without stray spaces, empty rows and repeats of the header. `names` is that header."""
        cls.check_size(len(rows), len(arrays))
        columns, unnamed, repeated = {}, [], {}
        given = [str(place + 1) for place in range(len(arrays))] if names is None else names
        for place, (name, array) in enumerate(zip(map(str.strip, given), arrays, strict=True), 1):
            if name in columns:
                repeated[f"{name} ({place})"], name = name, f"{name} ({place})"
            if not _UNNAMED.fullmatch(name):
                columns[name] = plain(array)
            elif _is_filled(plain(array)).any():
                unnamed.append(place)
        empty = np.ones(len(rows), bool)
        header = np.full(len(rows), len(columns) > 1 and names is not None)
        for name, array in columns.items():
            if empty.any():
                empty &= ~_is_filled(array)
            if header.any():
                header &= array.type == _cells.TEXT and _cells.numpy_of(pc.equal(array, name))
        if (empty | header).all():
            raise ValueError("it has no rows below its header")
        others |= {"has_header": names is not None, "unnamed": tuple(unnamed), "repeated": repeated}
        table = cls(source, columns, rows, request, **others).where(~(empty | header))
        last = [
            as_text(array[-1:])[0].as_py() for array in table.columns.values() if len(table) > 1
        ]
        if "" in last and _TOTALS.fullmatch(" ".join(filter(None, last))):
            raise ValueError(f"row {table.rows[-1]} holds totals, and is no row of data; delete it")
        if names is None and request.header is None:
            table.note(
                f"{source} has no header, so its columns are named 1 to {len(columns)}; give "
                "`header=True` if its first row is one"
            )
        return table

    def note(self, notice: str) -> None:
        self.request.notices.append(notice)

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, kept: np.ndarray) -> "Table":
        if kept.all():
            return self
        columns = {name: array.filter(kept) for name, array in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[kept])

    def without(self, name: str) -> "Table":
        return replace(self, columns={n: a for n, a in self.columns.items() if n != name})

    def joined(self, key: str, other: "Table", other_key: str) -> "Table":
        """With the further columns of a table about the same ids, or about some of them."""
        ids, others = self.text(key), other.text(other_key)
        found = _cells.places_in(others, ids)
        other.refuse(other_key, found < 0, f"is no id of {self.source}")
        places = _cells.places_in(ids, others)
        other.refuse(other_key, places[found] != np.arange(len(other)), "is repeated")
        rows = pa.array(places, mask=places < 0)
        more = {n: plain(a.take(rows)) for n, a in other.without(other_key).columns.items()}
        if twice := more.keys() & self.columns.keys():
            raise ValueError(f"{other.source} and {self.source} both have a column {min(twice)!r}")
        return replace(self, columns=self.columns | more)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        plain_names = {
            column_key(found.expand(plain_name)): name
            for pattern, plain_name in reversed(_DATABASE_NAMES)
            for name in self.columns
            if (":" in name or "~" in name) and (found := re.fullmatch(pattern, name))
        }
        return plain_names | {column_key(name): name for name in reversed(self.columns)}

    def find(self, *names: str | None) -> str | None:
        """The first of these that is a column, as the table spells it."""
        found = (n if n in self.columns else self._by_key.get(column_key(n)) for n in names if n)
        return next(filter(None, found), None)

    def require(self, name: str) -> str:
        if not (found := self.find(name)):
            raise self.error(no_such_column(name, self.columns))
        if found in self.repeated.values():
            raise self.error(f"two columns are named {found!r}")
        return found

    def is_filled(self, name: str) -> np.ndarray:
        return _is_filled(self.columns[name])

    def text(self, name: str) -> pa.Array:
        return as_text(self.columns[name])

    def values(self, name: str, separators: Sequence[str]) -> tuple[np.ndarray, pa.Array]:
        """Each value that the column's cells list, after the place of its row."""
        array = self.columns[name]
        if pa.types.is_large_list(array.type):
            return _cells.flattened(_lists_of_text(array))
        return _cells.split_cells(as_text(array), separators)

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.source}: {problem}")

    def fault(self, name: str, place: Any, problem: str) -> ValueError:
        """`problem` follows the cell's value."""
        value = self.text(name)[int(place)].as_py()
        cell = shown(value) if value else "an empty cell"
        return self.error(f"column {name!r}, row {self.rows[place]}: {cell} {problem}")

    def refuse(self, name: str, bad: Any, problem: str) -> None:
        """Raises the `fault` of the first row that is bad, if any is."""
        if bad.any():
            raise self.fault(name, bad.argmax(), problem)

    def filled(self, name: str, problem: str) -> pa.Array:
        """The text of a column that may have no empty cell."""
        self.refuse(name, ~self.is_filled(name), problem)
        return self.text(name)

    def types_in(self, name: str) -> tuple[list[str], np.ndarray]:
        """The types of node that a column names, and each row's place among them."""
        names, codes = _cells.sorted_codes(self.text(name))
        check_limit(len(names), "types of node", MOST_TYPES, self.source)
        return names.to_pylist(), codes


@dataclass
class ColumnChecks:
    """Gathers what is doubtful in a table's columns, so that one message names it all.

    Attributes:
        faults: each one's source, and its message without that.
        optional: the faulty columns that could be left out.
    """

    faults: list[tuple[str, str]] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)

    @contextmanager
    def of(self, table: Table, optional_column: str | None = None) -> Iterator[None]:
        """Keeps the block's ValueError for later."""
        try:
            yield
        except ValueError as error:
            if optional_column is None or len(self.optional) < _MOST_DESCRIBED:
                self.faults.append((table.source, str(error).removeprefix(f"{table.source}: ")))
            self.optional += [] if optional_column is None else [optional_column]

    def raise_any(self, options: ReadRequest) -> None:
        sources = [source for source, _ in self.faults]
        parts = [
            fault if source in sources[place - 1 : place] else f"{source}: {fault}"
            for place, (source, fault) in enumerate(self.faults)
        ]
        if self.optional:
            ignored = [*options.ignore, *self.optional]
            categories = [*options.category, *self.optional]
            parts.append(
                f"Correct the cells, or give `ignore={ignored}` or `category={categories}`, or "
                "name the columns to read with `only=`"
            )
        if parts:
            raise ValueError(". ".join(parts))


def columns_meant(name: str, tables: Iterable[Table]) -> list[str]:
    """The command's `--ignore a,b` means two columns, unless one has that name."""
    is_one = any(table.find(name) for table in tables)
    return [name] if is_one else [part.strip() for part in name.split(",")]


def no_such_column(name: str, known: Iterable[str]) -> str:
    known = list(dict.fromkeys(known))
    near = "" if name.isdigit() else did_you_mean(name, known)
    return f"there is no column {name!r}{near or f'; the columns are {listed(known)}'}"


def as_texts(values: Any) -> np.ndarray:
    """The text that each of these values has as a table's id, label or link."""
    return _cells.numpy_of(text_of(values))


def text_of(values: Any) -> pa.Array:
    return as_text(plain(column_of(values)))


def column_of(cells: Sequence[Any]) -> pa.Array:
    """Python values as a column. A mixture of types becomes text."""
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        by_type: dict[type, list[int]] = {}
        cells = list(cells)
        for place, cell in enumerate(cells):
            by_type.setdefault(type(cell), []).append(place)
    texts = np.empty(len(cells), object)
    if list in by_type and by_type.keys() <= {list, str, int, float, type(None)}:
        cells = [[] if c is None or c != c else c if isinstance(c, list) else [c] for c in cells]
        offsets = np.cumsum([0, *map(len, cells)])
        values = [str(v) if isinstance(v, list | dict) else v for cell in cells for v in cell]
        return pa.LargeListArray.from_arrays(offsets, text_of(values))
    for places in by_type.values():
        alike = [cells[place] for place in places]
        try:
            texts[places] = _cells.numpy_of(as_text(plain(pa.array(alike, from_pandas=True))))
        except (pa.ArrowException, OverflowError, TypeError):
            texts[places] = list(map(str, alike))
    return pa.array(texts, _cells.TEXT)


def plain(array: Any) -> pa.Array:
    """Any Arrow column as text, numbers, or lists of either."""
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    dtype = array.type
    if pa.types.is_dictionary(dtype):
        return plain(array.dictionary_decode())
    if pa.types.is_integer(dtype):
        return array
    if pa.types.is_floating(dtype) or pa.types.is_decimal(dtype) or pa.types.is_duration(dtype):
        if not pa.types.is_floating(dtype):  # Arrow's own cast rounds a decimal's last digit off.
            array = array.cast(pa.int64() if pa.types.is_duration(dtype) else _cells.TEXT)
        array = array.cast(pa.float64(), safe=False)
        return pc.if_else(pc.is_nan(array), None, array)
    if hasattr(dtype, "value_type") and not pa.types.is_nested(dtype.value_type):
        lists = array.cast(pa.large_list(dtype.value_type))
        offsets = np.r_[0, _cells.numpy_of(lists.value_lengths().fill_null(0)).cumsum()]
        return pa.LargeListArray.from_arrays(offsets, plain(lists.flatten()))
    try:
        text = array.cast(_cells.TEXT)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        text = pa.array([None if c is None else str(c) for c in array.to_pylist()], _cells.TEXT)
    return pc.utf8_trim_whitespace(text.fill_null(""))


def as_text(array: pa.Array) -> pa.Array:
    if pa.types.is_large_list(array.type):
        return pc.binary_join(_lists_of_text(array), pa.scalar(";", _cells.TEXT))
    if pa.types.is_floating(array.type):  # Ids that pandas has made floats are written whole.
        whole = pc.and_(pc.equal(array, pc.floor(array)), pc.less(pc.abs(array), 2.0**63))
        integers = array.cast(pa.int64(), safe=False).cast(_cells.TEXT)
        array = pc.if_else(whole, integers, array.cast(_cells.TEXT))
    return array.cast(_cells.TEXT).fill_null("")


def _lists_of_text(lists: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(lists.offsets, as_text(lists.values))


def _is_filled(array: pa.Array) -> np.ndarray:
    if pa.types.is_large_list(array.type):
        return _cells.numpy_of(array.value_lengths()) > 0
    if array.type == _cells.TEXT:
        return _cells.is_filled(array)
    return _cells.numpy_of(array.is_valid())
