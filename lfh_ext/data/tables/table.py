"""A table in memory, whatever it came from."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...graph.limits import check_limit
from .. import _cells
from .._input import listed, nearest, shown
from ..options import ReadRequest

MOST_COLUMNS = 100_000
MOST_CELLS = 2 * 10**9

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
        last = [as_text(array[-1:])[0].as_py() for array in table.columns.values()]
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
        if (found < 0).any():
            raise other.fault(other_key, found.argmin(), f"is no id of {self.source}")
        places = _cells.places_in(ids, others)
        if (again := places[found] != np.arange(len(other))).any():
            raise other.fault(other_key, again.argmax(), "is repeated")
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

    def find(self, *names: str) -> str | None:
        """The first of these that is a column, as the table spells it."""
        found = (n if n in self.columns else self._by_key.get(column_key(n)) for n in names)
        return next(filter(None, found), None)

    def require(self, name: str) -> str:
        if not (found := self.find(name)):
            raise ValueError(f"{self.source}: {no_such_column(name, self.columns)}")
        if found in self.repeated.values():
            raise ValueError(f"{self.source}: two columns are named {found!r}")
        return found

    def is_filled(self, name: str) -> np.ndarray:
        return _is_filled(self.columns[name])

    def text(self, name: str) -> pa.Array:
        return as_text(self.columns[name])

    def values(self, name: str, separators: Sequence[str]) -> tuple[np.ndarray, pa.Array]:
        """Each value that the column's cells list, after the place of its row."""
        array = self.columns[name]
        if pa.types.is_large_list(array.type):
            return _cells.flattened(
                pa.LargeListArray.from_arrays(array.offsets, as_text(array.values))
            )
        return _cells.split_cells(as_text(array), separators)

    def fault(self, name: str, place: Any, problem: str) -> ValueError:
        """`problem` follows the cell's value."""
        value = self.text(name)[int(place)].as_py()
        return ValueError(
            f"{self.source}: column {name!r}, row {self.rows[place]}: "
            f"{shown(value) if value else 'an empty cell'} {problem}"
        )


def no_such_column(name: str, known: Iterable[str]) -> str:
    known = list(dict.fromkeys(known))
    near = "" if name.isdigit() else nearest(name, known)
    return f"there is no column {name!r}{near or f'; the columns are {listed(known)}'}"


def as_texts(values: Any) -> np.ndarray:
    """The text that each of these values has as a table's id, label or link."""
    return _cells.numpy_of(as_text(plain(column_of(values))))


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
        return pa.LargeListArray.from_arrays(offsets, as_text(plain(column_of(values))))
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
        lists = pa.LargeListArray.from_arrays(array.offsets, as_text(array.values))
        return pc.binary_join(lists, pa.scalar(";", _cells.TEXT))
    if pa.types.is_floating(array.type):  # Ids that pandas has made floats are written whole.
        whole = pc.and_(pc.equal(array, pc.floor(array)), pc.less(pc.abs(array), 2.0**63))
        integers = array.cast(pa.int64(), safe=False).cast(_cells.TEXT)
        array = pc.if_else(whole, integers, array.cast(_cells.TEXT))
    return array.cast(_cells.TEXT).fill_null("")


def _is_filled(array: pa.Array) -> np.ndarray:
    if pa.types.is_large_list(array.type):
        return _cells.numpy_of(array.value_lengths()) > 0
    if array.type == _cells.TEXT:
        return _cells.is_filled(array)
    return _cells.numpy_of(array.is_valid())
