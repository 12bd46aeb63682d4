"""Reads a label column as numbers, where its training and validation rows say that it is such."""

from dataclasses import replace

import numpy as np

from ... import _cells
from ...label_types import are_shared, doubt_about
from ..table import Table
from .lists import given_separator, may_be_lists
from .numeric import are_numbers, holds_numbers, is_missing, mark_of_file, read_numbers, sample_of

_MOST_UNREMARKED_CLASSES = 10


def read_numeric_labels(table: Table, name: str, deciding: np.ndarray) -> np.ndarray | None:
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
        raise ValueError(f"{table.source}: column {name!r} is empty, so no row has a label")
    if given.min() == given.max():
        place = (values == given[0]).argmax()
        raise table.fault(name, place, "is the only value, so there is nothing to learn")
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
        raise ValueError(f"{table.source}: column {name!r} {doubt_about(values)}")
    if len(np.unique(values)) > _MOST_UNREMARKED_CLASSES:
        table.note(
            f"the whole numbers of {name!r} are read as classes, since rows share them; if they "
            'are amounts, give `task="regression"`'
        )
    return False


def _holds_lists(table: Table, name: str) -> bool:
    """`1;4` is two classes, and `1,4` may be."""
    sample, separator = sample_of(table.columns[name]), given_separator(table, name)
    if _cells.matches(sample, r"\d\s*[;|]\s*\d|^\d+, \d|,\d+,\d\d?(,|$)").any():
        return True
    if not _cells.matches(sample, r"^\d+,\d\d?$").any() or table.request.decimal == "comma":
        return False
    if separator == ",":
        return True
    others = replace(table.without(name), cache={})
    if table.delimiter != ";" and mark_of_file(others) != "," and may_be_lists(sample):
        problem = (
            'may be a number or two classes; give `decimal="comma"` for a number, or '
            f"`separator={name + '=,'!r}` for classes"
        )
        raise table.fault(name, _cells.matches(table.text(name), ",").argmax(), problem)
    return False
