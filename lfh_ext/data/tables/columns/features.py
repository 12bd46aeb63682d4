"""Turns a column into features. Values stay raw: training scales them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from ... import _cells
from ..table import Table
from .dates import DAY, holds_dates, read_dates
from .lists import separators_for, split_at
from .numeric import check_sizes, holds_numbers, is_missing, read_numbers, sample_of

MOST_WORDS = 30_000
MOST_CATEGORIES = 30_000

_DAYS_TO_1970 = 25_569
"""Dates count days as spreadsheets do, so that one saved as its serial number reads the same."""
_SERIAL = r"^\d{5}(\.\d+)?$"
_SHORTEST_COUNTER = 20
_ADVICE = ", unlike most of the column"
_CODE_NAMES = re.compile(
    r"(?i)(\b|_)(id|key|no|nr|zip|sku|type|category|class|group|status|region)$|code|(?-i:[a-z]I[dD])$"
)
_AMOUNT_NAMES = re.compile(
    r"(?i)(\b|_)(n|num|min|max|avg|total|count|"
    r"age|time|days?|years?|hours?|size|price|score|rating)(\b|_)"
)
_MOST_CODES = 50
_ASCII_BREAKS = [(r"[^a-z0-9_]+", " ")]
_BREAKS = (r"[^\pL\pM\pN_]+", " "), (r"[\p{Han}\p{Hiragana}\p{Katakana}]", r" \0 ")
_VECTOR = rf"^[\[(]?\s*{_cells.NUMBER}([,;\s]+{_cells.NUMBER})+\s*[\])]?$"


@dataclass(frozen=True)
class Column:
    """How one column becomes features.

    Attributes:
        kind: "number", "date", "vector", "category" or "text".
        is_measurement: whether training standardises it, rather than weighting it as a word.
        values: the categories or words, a feature for each.
        fill: the median, which stands in for an empty number or date.
        marks_gaps: a second feature tells where it does.
        day_first, decimal: how training's file wrote dates and numbers, where it told.
        separators: between a cell's categories; by default the table's.
        whole: whether the category 101.0 is 101.
    """

    name: str
    kind: str
    width: int
    is_measurement: bool = False
    values: Sequence[str] = ()
    fill: float = 0
    marks_gaps: bool = False
    day_first: bool | None = None
    decimal: str | None = None
    separators: Sequence[str] = ()
    whole: bool = False

    @property
    def numeric_flags(self) -> list[bool]:
        return [self.is_measurement] * (self.width - self.marks_gaps) + [False] * self.marks_gaps

    @property
    def feature_names(self) -> list[str]:
        others = self.values or ["", *(["empty"] if self.marks_gaps else range(1, self.width))]
        return [f"{self.name}: {value}" if value else self.name for value in others]

    @cached_property
    def _lookup(self) -> _cells.Lookup:
        return _cells.Lookup(pa.array(self.values, _cells.TEXT))

    def encode(self, table: Table, separators: Sequence[str]) -> csr_array:
        """Words and categories that training did not see are left out."""
        name = table.require(self.name)
        is_date = self.kind == "date"  # A spreadsheet may save dates as their serial numbers.
        is_serial = is_date and _cells.matches(sample_of(table.columns[name]), _SERIAL).all()
        if self.kind == "number" or is_serial:
            return self._numbers(read_numbers(table, name, saved_mark=self.decimal)[0])
        if is_date:
            return self._numbers(read_dates(table, name, self.day_first)[0] / DAY + _DAYS_TO_1970)
        if self.kind == "vector":
            return _vectors(table, name, self.width)
        is_text, separators = self.kind == "text", self.separators or separators
        counts, values = _counted(table, name, is_text, separators, self.whole)
        places = self._lookup.places(values)
        known = np.flatnonzero(places >= 0)
        return counts @ _count_matrix(known, places[known], (len(values), self.width))

    def blank(self) -> csr_array:
        """The features of an empty cell."""
        is_numeric = self.kind in ("number", "date")
        return self._numbers(np.full(1, np.nan)) if is_numeric else csr_array((1, self.width))

    def _numbers(self, values: np.ndarray) -> csr_array:
        gaps = np.isnan(values)
        filled = np.where(gaps, self.fill, values)
        return _sparse(np.stack([filled, gaps], axis=1) if self.marks_gaps else filled[:, None])


class Reading(NamedTuple):
    summary: str
    column: Column | None = None
    features: csr_array | None = None
    may_be_codes: bool = False


def read_column(table: Table, name: str, column_type: str | None) -> Reading:
    """`column_type` is "text" or "category" where the user has said so; else the cells decide."""
    cells = table.columns[table.require(name)]
    sample = sample_of(cells)
    if not len(sample) and (column_type is None or not table.is_filled(name).any()):
        return Reading("skipped: empty")
    if column_type is None and holds_dates(table, name):
        stamps, day_first = read_dates(table, name, advice=_ADVICE)
        return _numeric(name, "date", stamps / DAY + _DAYS_TO_1970, day_first=day_first)
    if column_type is None and holds_numbers(table, name):
        values, mark = read_numbers(table, name, _ADVICE)
        if _is_counter(values) and table.require(name) != table.find(table.request.time):
            return Reading("skipped: it numbers the rows")  # In a sorted file it tells the label.
        reading = _numeric(name, "number", values, decimal=mark)
        is_amount = reading.column is not None and reading.column.is_measurement
        return reading._replace(may_be_codes=is_amount and _may_be_codes(name, sample))
    if column_type is None and (width := vector_width(cells)):
        features = _vectors(table, name, width)
        column = Column(name, "vector", width, 2 * features.nnz > len(table) * width)
        return Reading(f"vectors of {width:,} numbers", column, features)

    is_text = column_type == "text"
    separators = () if is_text else separators_for(table, name, "feature")
    whole = column_type == "category" and _cells.are_whole(table.text(name))
    counts, values = _counted(table, name, is_text, separators, whole)
    uses = np.bincount(counts.indices, minlength=len(values))
    if column_type is None and len(values) > 2 and 2 * len(values) > counts.nnz:
        return Reading("skipped: nearly every value is unique; use `text=` or `link=` to read it")
    least, most = (2, MOST_WORDS) if is_text else (1, MOST_CATEGORIES)
    kept = np.sort(np.argsort(-uses, kind="stable")[: min(most, (uses >= least).sum())])
    if not (width := len(kept)):
        return Reading("skipped: no word is in two rows" if is_text else "skipped: empty")
    column = Column(name, column_type or "category", width, separators=separators, whole=whole)
    column = replace(column, values=values.take(kept).to_pylist())
    summary = f"text, {width:,} words" if is_text else f"{width:,} categories"
    if not is_text:
        summary += split_at(separators)
        summary += f", the commonest of {len(values):,}" * (width < len(values))
    return Reading(summary, column, counts if width == len(values) else counts[:, kept])


def side_by_side(parts: Sequence[csr_array], count: int) -> csr_array:
    return hstack(parts, format="csr") if parts else csr_array((count, 0))


def _counted(
    table: Table, name: str, is_text: bool, separators: Sequence[str], whole: bool
) -> tuple[csr_array, pa.Array]:
    """[rows, values], and the values in order: counts of words, or 0 and 1 for categories.

    Letter case makes no difference, and a Chinese character is a word. With `whole`, 101.0 is 101.
    """
    cells = table.text(name)
    rows, pieces = _cells.split_cells(cells, " ") if is_text else (np.arange(len(cells)), cells)
    encoded = pc.dictionary_encode(pieces)  # The slow work is done once for each distinct piece.
    texts = pc.utf8_lower(pc.utf8_normalize(encoded.dictionary, "NFKC"))
    # Unicode's classes take milliseconds to compile, which one new row would feel.
    breaks, letter = (_ASCII_BREAKS, "[a-z]") if _cells.are_ascii(texts) else (_BREAKS, r"\pL")
    for pattern, replacement in breaks if is_text else [(rf"({letter})\.$", r"\1")]:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    marks = [" "] if is_text else [mark for mark in separators if mark != " "]
    owners, found = _cells.split_cells(texts, marks)
    values, codes = _cells.sorted_codes(_cells.without_zero_fractions(found) if whole else found)
    by_row = _count_matrix(rows, _cells.numpy_of(encoded.indices), (len(cells), len(texts)))
    counts = by_row @ _count_matrix(owners, codes, (len(texts), len(values)))
    if not is_text:
        counts.data[:] = 1
    return counts, values


def _count_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """`rows` is sorted."""
    offsets = np.r_[0, np.bincount(rows, minlength=shape[0]).cumsum()]
    return csr_array((np.ones(len(rows)), columns, offsets), shape)


def _is_counter(values: np.ndarray) -> bool:
    given = values[~np.isnan(values)]
    is_run = _SHORTEST_COUNTER <= len(given) == np.ptp(given) + 1
    return is_run and (given == np.floor(given)).all() and len(np.unique(given)) == len(given)


def _numeric(name: str, column_type: str, values: np.ndarray, **spelling: Any) -> Reading:
    given = values[~np.isnan(values)]
    if not len(given):
        return Reading("skipped: empty")
    gaps, is_whole = len(values) - len(given), (given == np.floor(given)).all()
    # Flags and rare counts are words, and stay sparse.
    is_word = is_whole and given.min() >= 0 and (given.max() <= 1 or (given == 0).mean() > 0.9)
    spelling |= {"fill": float(np.median(given)), "marks_gaps": bool(gaps)}
    column = Column(name, column_type, 1 + bool(gaps), not is_word, **spelling)
    order = {None: "", True: ", day first", False: ", month first"}[column.day_first]
    order += ", with a decimal comma" * (column.decimal == "," and not is_whole)
    empty = f", {gaps:,} empty" if gaps else ""
    return Reading(f"{column_type}s{order}{empty}", column, column._numbers(values))


def _may_be_codes(name: str, sample: pa.Array) -> bool:
    """Whole numbers that repeat, and are named like codes, or padded like them, or few."""
    distinct = sample.unique().to_pylist()
    if not all(value.removesuffix(".0").isdecimal() for value in distinct):
        return False
    if _CODE_NAMES.search(name) or any(v[0] == "0" and v[1:2].isdecimal() for v in distinct):
        return True
    are_years = all(re.fullmatch(r"(19|20)\d\d(\.0)?", value) for value in distinct)
    are_amounts = are_years or _AMOUNT_NAMES.search(name)
    return 2 < len(distinct) <= min(_MOST_CODES, len(sample) / 5) and not are_amounts


def vector_width(cells: pa.Array) -> int:
    """0 unless the cells are equally long lists of amounts. Distinct whole numbers are codes."""
    if pa.types.is_nested(cells.type) and pa.types.is_floating(cells.type.value_type):
        return len(cells[int((_cells.numpy_of(cells.value_lengths()) > 0).argmax())])
    if not len(sample := sample_of(cells)[:20]) or not _cells.matches(sample, _VECTOR).all():
        return 0
    lists = _number_lists(sample).to_pylist()
    are_amounts = any(len(set(one)) < len(one) or "." in "".join(one) for one in lists)
    return len(lists[0]) if are_amounts and len(set(map(len, lists))) == 1 else 0


def _number_lists(cells: pa.Array) -> pa.Array:
    for mark in ",;":
        cells = pc.replace_substring(cells, mark, " ")
    return pc.utf8_split_whitespace(pc.utf8_trim(cells, "[]() \n"))


def _vectors(table: Table, name: str, width: int) -> csr_array:
    cells, filled = table.columns[name], table.is_filled(name)
    odd = np.zeros(len(table), bool)
    if not pa.types.is_nested(cells.type) or cells.type.value_type == _cells.TEXT:
        filled = ~is_missing(table.text(name))
        odd, cells = ~_cells.matches(table.text(name), _VECTOR), _number_lists(table.text(name))
    odd |= _cells.numpy_of(cells.value_lengths()) != width
    table.refuse(name, filled & odd, f"is not a list of {width} numbers")
    dense = np.zeros((len(table), width))
    numbers = cells.filter(filled).flatten().cast(pa.float64(), safe=False).fill_null(0)
    dense[filled] = _cells.numpy_of(numbers).reshape(-1, width)
    check_sizes(table, name, dense)
    return _sparse(dense)


def _sparse(dense: np.ndarray) -> csr_array:
    count, width = dense.shape
    columns = np.tile(np.arange(width, dtype=np.int32), count)
    matrix = csr_array((dense.ravel(), columns, np.arange(count + 1) * width), dense.shape)
    matrix.eliminate_zeros()
    return matrix
