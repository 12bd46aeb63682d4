"""Reads the label and split columns. Neither ever becomes a feature."""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple
from unicodedata import east_asian_width, normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....graph.blocks import class_matrix
from ....graph.limits import MOST_CLASSES
from ... import _cells
from ...label_types import are_shared, doubt_about
from ..table import ColumnChecks, Table
from .lists import given_separator, separators_for, verdict_on
from .numeric import are_numbers, holds_numbers, is_missing, mark_of_file, read_numbers, spread

_NA = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?")
_RARE_SPELLING = 0.25
"""Against the usual one. Cases that are both common, as `a` and `A` may be, are two classes."""
_FEWEST_DISPLAY_NAMES = _MOST_UNREMARKED_CLASSES = 10
_PARTS = {"": -1, "train": 0, "training": 0, "test": 2, "testing": 2} | dict.fromkeys(
    ("val", "valid", "validate", "validation", "dev"), 1
)
_Settled = tuple[list[str], Any, str]
"""The spellings of the classes, the places of those that are in doubt or None, and the doubt."""


class Labels(NamedTuple):
    values: np.ndarray
    """[rows], or [rows, classes] where some row has several."""
    names: tuple[str, ...] | None
    """Of the classes; None where the labels are numbers."""
    is_given: np.ndarray
    separators: tuple[str, ...]

    @property
    def summary(self) -> str:
        if self.names is None:
            least, most = np.nanmin(self.values), np.nanmax(self.values)
            read_as = f"numbers from {least:,.10g} to {most:,.10g}"
        else:
            read_as = f"{len(self.names):,} classes{', several in a row' * (self.values.ndim == 2)}"
        given, others = self.is_given.sum(), (~self.is_given).sum()
        return f"label, {read_as}; {given:,} rows have one, {others:,} are to predict"


def holds_display_names(table: Table, name: str) -> bool:
    """Gephi, GraphML and HIF call a node's name its label."""
    given = table.text(name).filter(table.is_filled(name))[:5000]
    if len(given) < _FEWEST_DISPLAY_NAMES or len(given.unique()) <= 0.9 * len(given):
        return False
    if not holds_numbers(table, name):
        return 2 * _cells.matches(given, "[;|]").sum() <= len(given)
    if _cells.matches(given, r"[.,]\d*[1-9]").any():
        return False
    # Whole numbers are amounts too, unless they repeat the ids or count the rows.
    key = table.find("id")
    ids = table.text(key) if key else pa.array(map(str, table.rows[:5000]), _cells.TEXT)
    counts = pa.array(map(str, range(len(table) + 1)), _cells.TEXT)
    are_names = any((_cells.places_in(given, names) >= 0).all() for names in (ids, counts))
    return are_names and table.request.label_type != "numbers"


def read_labels(table: Table, name: str, split: str | None) -> Labels:
    """Where a column holds a `split`, its training and validation rows alone decide how."""
    deciding = np.isin(split_parts(table, split), (0, 1)) if split else np.zeros(len(table), bool)
    if not (deciding & table.is_filled(table.require(name))).any():
        deciding = np.ones(len(table), bool)
    if (values := _numeric_labels(table, name, deciding)) is not None:
        return Labels(values, None, ~np.isnan(values), ())
    known = replace(table, columns={name: table.columns[name]}).where(deciding)
    separators = tuple(mark for mark in separators_for(known, name, "label") if mark != " ")
    rows, found = table.values(name, separators)
    names, classes = _cells.sorted_codes(found)
    spellings, checks = names.to_pylist(), ColumnChecks()
    for settle in (_without_na, _merged) if len(spellings) <= MOST_CLASSES else ():
        spellings, doubtful, question = settle(table, name, spellings, np.bincount(classes))
        if doubtful is not None:
            with checks.of(table):
                raise table.fault(name, rows[np.isin(classes, doubtful).argmax()], question)
    checks.raise_any(table.request)
    texts = pa.array(spellings, _cells.TEXT)
    if _cells.are_whole(texts.filter(np.bincount(classes, deciding[rows], len(texts)) > 0)):
        texts = _cells.without_zero_fractions(texts)
    if texts != names:
        kept = _cells.is_filled(texts)[classes]
        names, classes = _cells.sorted_codes(texts.take(classes[kept]))
        rows = rows[kept]
    if not len(names):
        raise table.error(f"column {name!r} is empty, so no row has a label")
    if len(names) == 1:
        raise table.fault(name, rows[0], "is the only class; at least two are needed")
    if len(names) > MOST_CLASSES or 100 < len(names) > 0.9 * len(rows):
        found = f"column {name!r} has {len(names):,} classes in {len(rows):,} labels"
        raise table.error(f"{found}; expected classes that rows share, up to {MOST_CLASSES:,}")
    is_given = np.bincount(rows, minlength=len(table)) > 0
    values = class_matrix(rows, classes, len(table), len(names))
    return Labels(values, tuple(names.to_pylist()), is_given, separators)


def _numeric_labels(table: Table, name: str, deciding: np.ndarray) -> np.ndarray | None:
    """[rows] with NaN for no label, or None where the column holds classes.

    Args:
        deciding: the rows that alone decide that, and what the decimal mark is.
    """
    label_type = table.request.label_type
    if label_type == "classes":
        return None
    known = replace(table.where(deciding), cache={})
    if label_type is None and not _holds_amounts(known, name):
        return None
    advice = "; a regression needs numbers, and " if label_type else ", unlike most labels; "
    advice += '`task="node"` reads them as classes'
    values = np.full(len(table), np.nan)
    values[deciding], mark = read_numbers(known, name, advice)
    if not deciding.all():
        values[~deciding] = read_numbers(table.where(~deciding), name, advice, mark)[0]
    given = values[deciding & ~np.isnan(values)]
    if not len(given):
        raise table.error(f"column {name!r} is empty, so no row has a label")
    if given.min() == given.max():
        table.refuse(name, values == given[0], "is the only value, so there is nothing to learn")
    return values


def _holds_amounts(table: Table, name: str) -> bool:
    """Whether its numbers have fractions. Whole numbers that rows do not share raise an error."""
    if not holds_numbers(table, name) or _holds_lists(table, name):
        return False
    numbers = table
    if (cells := table.columns[name]).type == _cells.TEXT:
        numbers = table.where(are_numbers(cells) & ~is_missing(cells))
    values = read_numbers(numbers, name)[0]
    values = values[~np.isnan(values)]
    if (values != np.floor(values)).any():
        return True
    if not are_shared(values):
        raise table.error(f"column {name!r} {doubt_about(values)}")
    if len(np.unique(values)) > _MOST_UNREMARKED_CLASSES:
        table.note(
            f"the whole numbers of {name!r} are read as classes, since rows share them; if they "
            'are amounts, give `task="regression"`'
        )
    return False


def _holds_lists(table: Table, name: str) -> bool:
    """`1;4` is two classes, and `1,4` may be."""
    if table.columns[name].type != _cells.TEXT:
        return False
    cells, request = spread(table.text(name).unique(), 2000), table.request
    if _cells.matches(cells, r"\d\s*[;|]\s*\d|^\d+, \d|,\d+,\d\d?(,|$)").any():
        return True
    if not _cells.matches(cells, r"^\d+,\d\d?$").any() or request.decimal == "comma":
        return False
    others = replace(table.without(name), cache={})
    has_decimal_commas = table.delimiter == ";" or mark_of_file(others) == ","
    is_split = given_separator(table, name) == ","
    # A separator for all columns may be meant for the others.
    if is_split and (not has_decimal_commas or name in map(table.find, request.separators())):
        return True
    verdict = verdict_on([cell.split(",") for cell in cells.to_pylist()], ",", "label")
    if verdict == "unsure" and (is_split or not has_decimal_commas):
        ways = f'`decimal="comma"` for a number, or `separator={name + "=,"!r}` for classes'
        has_comma = _cells.matches(table.text(name), ",")
        table.refuse(name, has_comma, f"may be a number or two classes; give {ways}")
    return False


def spelling_key(label: str) -> str:
    """What labels share that differ in width, by a last full stop, or in letter case."""
    return _plain_spelling(label).casefold()


def _plain_spelling(label: str) -> str:
    """Only width is undone: the other compatible forms, such as ², mean something."""
    narrow = (normalize("NFKC", c) if east_asian_width(c) in "FH" else c for c in label)
    return normalize("NFC", "".join(narrow)).rstrip(".\u3002") or label


def _without_na(table: Table, name: str, spellings: list[str], counts: np.ndarray) -> _Settled:
    """Where other rows are empty, that is how this file writes no label, so NA is a class."""
    is_na, choice = np.isin(spellings, _NA), table.request.na_label
    asks = choice is None and is_na.any() and not table.has_nulls and table.is_filled(name).all()
    problem = 'may be a class, or mean no label; give `na_label="class"` or `na_label="missing"`'
    kept = ["" if text in _NA and choice == "missing" else text for text in spellings]
    return kept, np.flatnonzero(is_na) if asks else None, problem


def _merged(table: Table, name: str, spellings: list[str], counts: np.ndarray) -> _Settled:
    alike = defaultdict(list)
    for number, text in enumerate(spellings):
        alike[spelling_key(text)].append(number)
    merged, strays = list(spellings), []
    for numbers in (numbers for key, numbers in alike.items() if key and len(numbers) > 1):
        commonest = max(numbers, key=counts.__getitem__)
        for number in numbers:
            is_rare = counts[number] < _RARE_SPELLING * counts[commonest]
            wanted = _plain_spelling(spellings[commonest if is_rare else number])
            same = [n for n in numbers if _plain_spelling(spellings[n]) == wanted]
            usual = min(same, key=lambda n: (spellings[n] != wanted, -counts[n]))
            merged[number] = spellings[usual]
            strays += [number] * (usual != number)
    if not strays or table.request.similar_labels:
        return merged if table.request.similar_labels == "merge" else spellings, None, ""
    is_case = spellings[strays[0]].casefold() == merged[strays[0]].casefold()
    way = "in letter case" if is_case else "by a full stop or in width"
    choices = '`similar_labels="merge"` for one class, or `similar_labels="keep"` for two'
    problem = f"differs from the class {merged[strays[0]]!r} only {way}; give {choices}"
    return spellings, strays[:1], problem


def holds_a_split(table: Table, name: str) -> bool:
    return set(pc.utf8_lower(table.text(name).unique()).to_pylist()) <= _PARTS.keys()


def split_parts(table: Table, name: str) -> np.ndarray:
    """For each row 0 for train, 1 for validation, 2 for test, or -1."""
    places = _cells.places_in(pc.ascii_lower(table.text(name)), pa.array(_PARTS, _cells.TEXT))
    table.refuse(name, places < 0, "is not train, val, test or empty")
    return np.array(list(_PARTS.values()))[places]


def read_split(table: Table, name: str, is_labelled: np.ndarray) -> tuple[list[np.ndarray], str]:
    """The places of the train, validation and test rows, and a summary of them."""
    part = split_parts(table, name)
    parts = [np.flatnonzero((part == number) & is_labelled) for number in range(3)]
    if not len(parts[0]):
        raise table.error(f"column {name!r} marks no labelled row as train")
    summary = "split, {:,} train, {:,} val, {:,} test".format(*map(len, parts))
    if unused := ((part < 0) & is_labelled).sum():
        summary += f"; {unused:,} labelled rows are in no part, and their labels are not used"
    return parts, summary
