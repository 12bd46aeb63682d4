"""Reads columns of dates in their usual spellings, and never guesses between day and month."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _cells
from .numeric import is_missing, sample_of
from .table import Table

DAY = 86_400_000
"""In milliseconds."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d{2})"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_CLOCK = (
    r"(?:(?:t|,? +(?:at )?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\p{Zs}?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<zone>\d\d):?(?P<zoneminute>\d\d)?)?)?"
)
_FORMS = tuple(
    f"^{_WEEKDAY}{form}{_CLOCK}$"
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})",
        rf"(?P<first>\d{{1,2}})[-/](?P<then>\d{{1,2}})[-/]{_YEAR}",
        r"(?P<day>\d{1,2})\. ?(?P<month>\d{1,2})\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>0\d|1[0-2])\.(?P<year>\d\d)",
        rf"{_DAY}(?: of)?[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
        rf"{_MONTH}[-/, ]+(?P<year>\d{{4}})",
        r"(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>0[1-9]|[12]\d|3[01])",
    )
)
_ANY_FORM = re.sub(r"\?P<\w+>", "", "|".join(_FORMS))
_PARTS = ("year", "month", "day", "first", "then", "hour", "minute", "second", "zone", "zoneminute")


def holds_dates(table: Table, name: str) -> bool:
    """Whether most of its cells are dates, so that any other is a stray."""
    cells = table.columns[name]
    if pa.types.is_nested(cells.type):
        return False
    sample = pc.utf8_lower(sample_of(cells))
    if not _cells.matches(sample, r"\d{8}|\d[-/.] ?\d+[-/.]|[a-z].*\d\d").any():
        return False  # A wide table would spend its time compiling the full pattern.
    fits = _cells.matches(sample, _ANY_FORM)
    # 20240131 is a date only among its like.
    return (
        bool(fits.all()) if _cells.matches(sample, r"^\d+$").all() else 2 * fits.sum() > len(sample)
    )


def read_dates(
    table: Table, name: str, day_first: bool | None = None, advice: str = ""
) -> tuple[np.ndarray, bool | None]:
    """Milliseconds from 1970, NaN where missing; and whether the day comes before the month,
    where the column tells. `day_first` settles a column that does not."""
    cells = table.text(name)
    missing = is_missing(cells)
    if _cells.matches(sample_of(cells), r"^\d{4}-\d\d-\d\d([T ][\d:]+(\.\d{1,6})?)?$").all():
        with suppress(pa.ArrowInvalid):
            stamps = pc.if_else(missing, None, cells).cast(pa.timestamp("us")).cast(pa.int64())
            return np.floor(_cells.numpy_of(stamps) / 1000), day_first
    encoded = pc.dictionary_encode(pc.utf8_lower(cells))
    codes = _cells.numpy_of(encoded.indices)
    part = _parts(encoded.dictionary)

    first, then = part["first"], part["then"]
    days_lead, months_lead = (first > 12)[codes].sum(), (then > 12)[codes].sum()
    if days_lead or months_lead:
        day_first = bool(days_lead >= months_lead)
    elif day_first is None and (unclear := (first != then)[codes]).any():
        problem = "is an ambiguous date: the day or the month may be first; write it as YYYY-MM-DD"
        raise table.fault(name, unclear.argmax(), problem)
    day = part["day"] + (first if day_first else then)
    month = part["month"] + (then if day_first else first)

    start = (12 * (part["year"] - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    begins, ends = (edge.astype("datetime64[D]").astype(np.int64) for edge in (start, start + 1))
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= ends - begins)
    exists &= (part["hour"] <= 24) & (part["minute"] < 60) & (part["second"] < 61)
    if (bad := ~exists[codes] & ~missing).any():
        place = bad.argmax()
        order = f" with the {'day' if day_first else 'month'} first" * bool(first[codes[place]])
        raise table.fault(name, place, f"is not a date{order}{advice}")
    minutes = 60 * (part["hour"] - part["zone"]) + part["minute"] - part["zoneminute"]
    stamps = (begins + day - 1) * DAY + 60_000 * minutes + np.floor(1000 * part["second"] + 1e-6)
    return np.where(missing, np.nan, stamps[codes]), day_first


def _parts(texts: pa.Array) -> dict[str, np.ndarray]:
    """Each part of each date as a number; all are 0 where the text is no date."""
    parts = {name: np.zeros(len(texts)) for name in _PARTS}
    left = np.arange(len(texts))
    for form in _FORMS:
        found = pc.extract_regex(texts.take(left), form)
        fits = _cells.numpy_of(found.is_valid())
        places, left, found = left[fits], left[~fits], found.filter(fits)
        fields = dict(zip((field.name for field in found.type), found.flatten(), strict=True))
        for name in fields.keys() & parts.keys():
            digits = pc.utf8_lpad(pc.replace_substring(fields[name], ",", "."), 1, "0")
            parts[name][places] = _cells.numpy_of(digits.cast(pa.float64()))
        if "name" in fields:
            parts["month"][places] = 1 + _cells.places_in(fields["name"], pa.array(_MONTHS))
        if "day" not in fields and "first" not in fields:
            parts["day"][places] = 1
        half, hour = _cells.numpy_of(fields["half"]), parts["hour"][places]
        parts["hour"][places] = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
        west = places[_cells.numpy_of(fields["sign"]) == "-"]
        parts["zone"][west] *= -1
        parts["zoneminute"][west] *= -1
    year = parts["year"]
    year += np.select([year < 69, year < 100], [2000, 1900])
    return parts
