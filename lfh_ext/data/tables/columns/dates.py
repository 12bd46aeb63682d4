"""Reads columns of dates in their usual spellings, and never guesses between day and month."""

import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ... import _cells
from ..table import Table
from .numeric import is_missing, read_numbers, sample_of

DAY = 86_400_000
"""In milliseconds."""

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th|\.)?"
_YEAR = r"(\d{4}|\d\d)"
_WEEKDAY = r"(?i)^((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_CLOCK = r"((t|,? +(at )?)\d{1,2}:\d\d[\d:.,]*\p{Zs}?([ap]\.?m\.?)? ?(z|utc|gmt)?([+-][\d:]+)?)?$"
_FORMS = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])",
    rf"\d{{1,2}}[-/]\d{{1,2}}[-/]{_YEAR}|\d{{1,2}}\. ?\d{{1,2}}\. ?\d{{4}}",
    r"\d\d\.(0\d|1[0-2])\.\d\d",
    rf"({_DAY}( of)?[-/ ]?{_MONTH}[-/, ]*|{_MONTH}[-/ ]{_DAY}[-/, ]+){_YEAR}",
    rf"\d{{4}}[-/ ]{_MONTH}[-/ ]{_DAY}|{_MONTH}[-/, ]+\d{{4}}",
)
DATE = f"{_WEEKDAY}({'|'.join(_FORMS)}){_CLOCK}"
"""What counts as a date. pandas alone would take `3`, `now` and `may` for dates too."""
_PERIOD = r"(?i)^(?P<year>\d{4})(?P<unit>[-/m]|[- ]?[qw])(?P<number>\d\d?)$"
_PAIR = r"^(?P<first>\d{1,2})[-/](?P<then>\d{1,2})[-/](?P<year>\d{4})"


def holds_dates(table: Table, name: str) -> bool:
    """Whether most of its cells are dates, so that any other is a stray."""
    cells = table.columns[name]
    if pa.types.is_nested(cells.type):
        return False
    sample = sample_of(cells)
    if not _cells.matches(sample, r"\d{8}|\d[-/.] ?\d+[-/.]|[A-Za-z].*\d\d").any():
        return False  # A wide table would spend its time compiling the full pattern.
    fits = _cells.matches(sample, DATE)
    is_compact = _cells.matches(sample, r"^\d+$").all()  # 20240131 is a date only among its like.
    return bool(fits.all() if is_compact else 2 * fits.sum() > len(sample))


def holds_periods(table: Table, name: str) -> bool:
    sample = sample_of(table.columns[name])
    return 2 * _cells.matches(sample, _PERIOD).sum() > len(sample)


def read_dates(
    table: Table, name: str, day_first: bool | None = None, advice: str = ""
) -> tuple[np.ndarray, bool | None]:
    """Milliseconds from 1970, NaN where missing; and whether the day comes before the month,
    where the column tells. `day_first` is what training found."""
    cells = table.text(name)
    missing = is_missing(cells)
    if _cells.matches(sample_of(cells), r"^\d{4}-\d\d-\d\d([T ][\d:]+(\.\d{1,6})?)?$").all():
        with suppress(pa.ArrowInvalid):
            stamps = pc.if_else(missing, None, cells).cast(pa.timestamp("us")).cast(pa.int64())
            return np.floor(_cells.numpy_of(stamps) / 1000), day_first
    encoded = pc.dictionary_encode(cells)
    codes, texts = _cells.numpy_of(encoded.indices), _with_full_years(encoded.dictionary)
    pairs = pc.extract_regex(texts, _PAIR).flatten()
    first, then = (_cells.numpy_of(p.cast(pa.int8()).fill_null(0))[codes] for p in pairs[:2])
    ambiguous = (first != then) & (first <= 12) & (then <= 12)
    told = {"dmy": True, "mdy": False}.get(table.request.date_order or "")
    problem = "the day or the month may be first" if told is None and day_first is None else ""
    if (first > 12).any() or (then > 12).any():
        proven = bool((first > 12).sum() >= (then > 12).sum())
        is_other = told is None and day_first not in (None, proven)
        problem, told = "training had day and month the other way round" * is_other, proven
    if problem:
        way = 'give `date_order="dmy"` or `date_order="mdy"`'
        table.refuse(name, ambiguous, f"is an ambiguous date: {problem}; {way}")
    day_first = day_first if told is None else told
    texts = pc.replace_substring_regex(texts, _PAIR, r"\3-\2-\1" if day_first else r"\3-\1-\2")
    later = np.zeros(len(texts))  # pandas knows neither 24:00 nor a leap second.
    for pattern, usual, step in ((r"([T ])24:", r"\100:", DAY), (r"(:\d\d):60", r"\1:59", 1000)):
        if (found := _cells.matches(texts.fill_null(""), pattern)).any():
            texts, later = pc.replace_substring_regex(texts, pattern, usual), later + step * found
    stamps = (_milliseconds(texts) + later)[codes]
    bad = np.isnan(stamps) & ~missing
    order = f" with the {'day' if day_first else 'month'} first" * bool(first[bad.argmax()])
    table.refuse(name, bad, f"is not a date{order}{advice}")
    return stamps, day_first


def read_times(table: Table, name: str, owner: str | None = "group") -> np.ndarray:
    """Numbers as they are, and dates as milliseconds from 1970. int64 where all are whole.
    Without an `owner`, which needs a time, an empty cell is NaN."""
    if holds_dates(table, name):
        times = read_dates(table, name)[0]
    elif holds_periods(table, name):
        times = _starts_of_periods(table, name)
    else:
        if _cells.matches(table.text(name)[:100], r"^-?\d+$").all():
            with suppress(pa.ArrowInvalid):  # Nanoseconds have more digits than a float.
                return _cells.numpy_of(table.text(name).cast(pa.int64()))
        times = read_numbers(table, name, " or a date")[0]
    table.refuse(name, np.isnan(times) & bool(owner), f"is no time; every {owner} needs one")
    is_whole = (times == np.floor(times)).all() and abs(times).max() < 2**63
    return times.astype(np.int64) if is_whole else times


def _starts_of_periods(table: Table, name: str) -> np.ndarray:
    """Of months, quarters or weeks, as in 2024-01, 2024Q1 and 2024-W05."""
    cells = table.text(name)
    year, unit, number = pc.extract_regex(cells, _PERIOD).flatten()
    years, steps = (_cells.numpy_of(p.cast(pa.int64()).fill_null(0)) for p in (year, number))
    is_quarter, is_week = (_cells.matches(unit.fill_null(""), mark) for mark in ("[qQ]", "[wW]"))
    is_read = (steps >= ~is_week) & (steps <= np.select([is_quarter, is_week], [4, 53], 12))
    table.refuse(name, ~is_read & ~is_missing(cells), "is not a month, a quarter or a week")
    months = 12 * (years - 1970) + (steps - 1) * np.select([is_quarter, is_week], [3, 0], 1)
    starts = months.astype("datetime64[M]").astype("datetime64[ms]").astype(np.int64)
    return np.where(is_read, starts + 7 * DAY * (steps - 1) * is_week, np.nan)


def _with_full_years(cells: pa.Array) -> pa.Array:
    """Null for what is no date. pandas would choose a short year's century by today's date."""
    texts = pc.if_else(_cells.matches(cells, DATE), pc.utf8_upper(cells), None)
    start = rf"(?i)^(\d\d?[-/.]\d\d?[-/.]|\d\d?\D*{_MONTH}\D*|{_MONTH}\D\d\d?\D+)"
    for pattern, replacement in (
        (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? |UTC|GMT", ""),
        (r"(\d)\p{Zs}?([AP])\.?M\.?($|[ +-])", r"\1 \2M\3"),
        (rf"{start}(69|[7-9]\d)($|[^\d:])", r"\119\4\5"),
        (rf"{start}(\d\d)($|[^\d:])", r"\120\4\5"),
        (r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})", r"\3-\2-\1"),
    ):
        if pc.any(pc.match_substring_regex(texts, pattern)).as_py():  # Far cheaper to find out.
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _milliseconds(texts: pa.Array) -> np.ndarray:
    """The fast parsers first. "mixed" would swap day and month where the month is past 12."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    swappable = _cells.matches(texts.fill_null(""), r"^\d{4}[-/.](1[3-9]|[2-9]\d)")
    left = texts.to_pandas()[~swappable].dropna()
    stamps = np.full(len(texts), np.nan)
    with warnings.catch_warnings(action="ignore"):
        for form in ("ISO8601", None, "mixed"):
            if len(left) and (form := form or guess_datetime_format(left.iloc[0])):
                found = pd.to_datetime(left, format=form, errors="coerce", utc=True).dropna()
                stamps[found.index] = found.to_numpy("datetime64[ms]").astype(np.int64)
                left = left.drop(found.index)
    return stamps
