"""Reads the label and split columns. Neither ever becomes a feature."""

import unicodedata
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....graph.blocks import class_matrix
from ....graph.limits import MOST_CLASSES
from ... import _cells
from ..table import Table
from .lists import separators_for
from .numeric import holds_numbers
from .numeric_labels import read_numeric_labels

_NA = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?")
_RARE_SPELLING = 0.25
"""Against the usual one. Cases that are both common, as `a` and `A` may be, are two classes."""
_FEWEST_DISPLAY_NAMES = 10
_PARTS = {"": -1, "train": 0, "training": 0, "test": 2, "testing": 2} | dict.fromkeys(
    ("val", "valid", "validate", "validation", "dev"), 1
)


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
        return (
            f"label, {read_as}; {self.is_given.sum():,} rows have one, "
            f"{(~self.is_given).sum():,} are to predict"
        )


def holds_display_names(table: Table, name: str) -> bool:
    """Gephi, GraphML and HIF call a node's name its label."""
    given = table.text(name).filter(table.is_filled(name))[:5000]
    if len(given) < _FEWEST_DISPLAY_NAMES or len(given.unique()) <= 0.9 * len(given):
        return False
    if not holds_numbers(table, name):
        return 2 * _cells.matches(given, "[;|]").sum() <= len(given)
    # Numbers are amounts, unless they repeat the ids or count the rows.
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
    if (values := read_numeric_labels(table, name, deciding)) is not None:
        return Labels(values, None, ~np.isnan(values), ())
    known = replace(table, columns={name: table.columns[name]}).where(deciding)
    separators = tuple(mark for mark in separators_for(known, name, "label") if mark != " ")
    rows, found = table.values(name, separators)
    names, classes = _cells.sorted_codes(found)
    spellings = names.to_pylist()
    questions: list[str] = []
    for settle in (_without_na, _merged):
        if len(spellings) <= MOST_CLASSES:
            spellings = settle(table, name, spellings, rows, classes, questions)
    if questions:
        raise ValueError(". ".join(questions).replace(f". {table.source}: ", ". "))
    texts = pa.array(spellings, _cells.TEXT)
    if _cells.are_whole(texts.filter(np.bincount(classes, deciding[rows], len(texts)) > 0)):
        texts = _cells.without_zero_fractions(texts)
    if texts != names:
        kept = _cells.is_filled(texts)[classes]
        names, classes = _cells.sorted_codes(texts.take(classes[kept]))
        rows = rows[kept]
    if not len(names):
        raise ValueError(f"{table.source}: column {name!r} is empty, so no row has a label")
    if len(names) == 1:
        raise table.fault(name, rows[0], "is the only class; at least two are needed")
    if len(names) > MOST_CLASSES or 100 < len(names) > 0.9 * len(rows):
        raise ValueError(
            f"{table.source}: column {name!r} has {len(names):,} classes in {len(rows):,} labels; "
            f"expected classes that rows share, up to {MOST_CLASSES:,}"
        )
    is_given = np.bincount(rows, minlength=len(table)) > 0
    values = class_matrix(rows, classes, len(table), len(names))
    return Labels(values, tuple(names.to_pylist()), is_given, separators)


def spelling_key(label: str) -> str:
    """What labels share that differ in width, by a last full stop, or in letter case."""
    return _plain_spelling(label).casefold()


def _plain_spelling(label: str) -> str:
    """Only width is undone: the other compatible forms, such as ², mean something."""
    narrow = (
        unicodedata.normalize("NFKC", letter)
        if unicodedata.east_asian_width(letter) in "FH"
        else letter
        for letter in label
    )
    return unicodedata.normalize("NFC", "".join(narrow)).rstrip(".\u3002") or label


def _without_na(
    table: Table,
    name: str,
    spellings: list[str],
    rows: np.ndarray,
    classes: np.ndarray,
    questions: list[str],
) -> list[str]:
    """Where other rows are empty, that is how this file writes no label, so NA is a class."""
    is_na, choice = np.isin(spellings, _NA), table.request.na_label
    if choice is None and is_na.any() and not table.has_nulls and table.is_filled(name).all():
        problem = (
            'may be a class, or mean no label; give `na_label="class"` or `na_label="missing"`'
        )
        questions.append(str(table.fault(name, rows[is_na[classes].argmax()], problem)))
    return ["" if na and choice == "missing" else s for s, na in zip(spellings, is_na, strict=True)]


def _merged(
    table: Table,
    name: str,
    spellings: list[str],
    rows: np.ndarray,
    classes: np.ndarray,
    questions: list[str],
) -> list[str]:
    counts, alike = np.bincount(classes), defaultdict(list)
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
    if strays and table.request.similar_labels is None:
        stray, usual_text = spellings[strays[0]], merged[strays[0]]
        way = (
            "in letter case"
            if stray.casefold() == usual_text.casefold()
            else "by a full stop or in width"
        )
        problem = (
            f'differs from the class {usual_text!r} only {way}; give `similar_labels="merge"` '
            'for one class, or `similar_labels="keep"` for two'
        )
        questions.append(str(table.fault(name, rows[(classes == strays[0]).argmax()], problem)))
    return merged if table.request.similar_labels == "merge" else spellings


def holds_a_split(table: Table, name: str) -> bool:
    return set(pc.utf8_lower(table.text(name).unique()).to_pylist()) <= _PARTS.keys()


def split_parts(table: Table, name: str) -> np.ndarray:
    """For each row 0 for train, 1 for validation, 2 for test, or -1."""
    places = _cells.places_in(pc.ascii_lower(table.text(name)), pa.array(_PARTS, _cells.TEXT))
    if (places < 0).any():
        raise table.fault(name, places.argmin(), "is not train, val, test or empty")
    return np.array(list(_PARTS.values()))[places]


def read_split(table: Table, name: str, is_labelled: np.ndarray) -> tuple[list[np.ndarray], str]:
    """The places of the train, validation and test rows, and a summary of them."""
    part = split_parts(table, name)
    parts = [np.flatnonzero((part == number) & is_labelled) for number in range(3)]
    if not len(parts[0]):
        raise ValueError(f"{table.source}: column {name!r} marks no labelled row as train")
    summary = "split, {:,} train, {:,} val, {:,} test".format(*map(len, parts))
    if unused := ((part < 0) & is_labelled).sum():
        summary += f"; {unused:,} labelled rows are in no part, and their labels are not used"
    return parts, summary
