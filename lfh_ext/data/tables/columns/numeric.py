"""Reads columns of numbers, as different countries and programs write them."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ... import _cells
from ..table import Table, as_text

_MISSING = pa.array(
    ",na,n/a,n.a.,#n/a,nan,nat,<na>,null,\\n,none,?,.,-,--,\u2013,\u2014".split(","),  # noqa: SIM905
    _cells.TEXT,
)
_SAMPLE = 256
_MARKS = {"point": ".", "comma": ","}
_EITHER = 'give `decimal="point"` or `decimal="comma"`'
_LARGEST = 1e150
"""Squares, and ratios of two numbers, must stay finite."""
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_EXPONENT = r"([eE][+-]?\d+)?$"
_PLAIN = r"^-?(\d+\.?\d*|\.\d+)" + _EXPONENT
_BY_DECIMAL_MARK = {
    ".": r"^-?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)" + _EXPONENT,
    ",": r"^-?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)" + _EXPONENT,
}
_DECORATIONS = (
    (r"^\s*'|\s*(\p{Sc}|%|\b(USD|EUR|GBP|CHF)\b)[\s\x{a0}]*|^\+", ""),
    (r"^[\x{2212}\x{2013}]", "-"),
    (r"^\((.+)\)$|^([\d.,]+)-$", r"-\1\2"),
    (r"[\p{Zs}'\x{2019}](\d{3})", r"\1"),
    (r"\p{Zs}+$", ""),
)


def is_missing(cells: pa.Array) -> np.ndarray:
    """Empty, or one of the usual marks for it. Ids, labels and links have no such marks."""
    lengths = _cells.numpy_of(pc.binary_length(cells))
    missing, short = lengths == 0, (lengths > 0) & (lengths <= 4)
    missing[short] = _cells.numpy_of(pc.is_in(pc.ascii_lower(cells.filter(short)), _MISSING))
    return missing


def sample_of(cells: pa.Array) -> pa.Array:
    """A few hundred cells that are not missing, from all over the column."""
    if cells.type != _cells.TEXT:
        return as_text(spread(cells.drop_null()))
    some = spread(cells)
    found = some.filter(~is_missing(some))
    return found if 4 * len(found) >= len(some) else cells.filter(~is_missing(cells))[:_SAMPLE]


def are_like(table: Table, name: str, pattern: str, count: int = _SAMPLE) -> np.ndarray:
    """Which of some cells from all over a column match."""
    return _cells.matches(spread(table.text(name), count), pattern)


def spread(cells: pa.Array, count: int = _SAMPLE) -> pa.Array:
    if len(cells) < 2 * count:
        return cells
    steps = np.arange(count)  # A fixed step would fall in with rows that repeat a pattern.
    return cells.take(steps * len(cells) // count + steps % 2)


def holds_numbers(table: Table, name: str) -> bool:
    """Whether most of its cells are numbers, so that any other is a stray."""
    cells = table.columns[name]
    if cells.type != _cells.TEXT:
        return not pa.types.is_nested(cells.type)
    sample = sample_of(cells)
    return 2 * are_numbers(sample).sum() > len(sample)


def are_numbers(cells: pa.Array) -> np.ndarray:
    """Which cells of text are numbers, with either decimal mark."""
    found = _cells.matches(cells, _PLAIN)
    if not found.all():
        others = _undecorated(cells.filter(~found))
        found[~found] = _cells.matches(others, "|".join(_BY_DECIMAL_MARK.values()))
    return found


def read_numbers(
    table: Table, name: str, advice: str = "", saved_mark: str | None = None
) -> tuple[np.ndarray, str | None]:
    """float64, with NaN for a missing value; and the decimal mark, where the file tells it.
    `saved_mark` is the one that training found."""
    cells, mark = table.columns[name], None
    if cells.type == _cells.TEXT or pa.types.is_nested(cells.type):
        values, mark = _parsed(table, name, advice, saved_mark)
    else:
        values = _floats(cells)
    check_sizes(table, name, values)
    return values, mark


def check_sizes(table: Table, name: str, values: np.ndarray) -> None:
    """Programs write the largest float for "no data". `values` is [rows] or [rows, width]."""
    least, most = (extreme.reduce(values, None, initial=0) for extreme in (np.fmin, np.fmax))
    if max(most, -least) <= 1e38:
        return
    sizes = abs(values.reshape(len(table), -1))
    bad = ((sizes > _LARGEST) | np.isclose(sizes, _LARGEST_FLOAT32, 2e-3)).any(1)
    problem = "is too large to compute with; if it stands for no data, empty the cell"
    is_infinite = np.isinf(sizes[bad.argmax()]).any()
    table.refuse(name, bad, "is not a finite number" if is_infinite else problem)


def _parsed(
    table: Table, name: str, advice: str, saved_mark: str | None
) -> tuple[np.ndarray, str | None]:
    cells = table.text(name)
    missing = is_missing(cells)
    given = pc.if_else(missing, None, cells) if missing.any() else cells
    sample, chosen = sample_of(cells), _MARKS.get(table.request.decimal or "")
    likely = chosen or mark_of_file(table)
    could_be_thousands = "," in (chosen, saved_mark) or (
        (table.delimiter == ";" or likely == ",") and _cells.matches(sample, r"\.\d{3}$").any()
    )
    if _cells.matches(sample, _PLAIN).all() and not could_be_thousands:
        with suppress(pa.ArrowInvalid):
            return _floats(given), "." if _cells.matches(sample, r"\.").any() else likely
    is_decorated = _cells.matches(cells, r"[^\d.,-]|\d-$") & ~missing
    if is_decorated.any():
        given = _undecorated(given)
    filled = given.fill_null("0")
    misfits = {mark: ~_cells.matches(filled, form) for mark, form in _BY_DECIMAL_MARK.items()}
    mark = min(misfits, key=lambda mark: misfits[mark].sum())
    if misfits[mark].any():
        place = misfits[mark].argmax()
        if all(misfit[place] for misfit in misfits.values()):
            raise table.fault(name, place, f"is not a number{advice}")
        raise table.fault(name, place, f"has another decimal mark than the column's {mark!r}")
    ambiguous = ~misfits["."] & ~misfits[","] & _cells.matches(filled, "[.,]")
    is_proven = any(misfit.any() for misfit in misfits.values())
    told = mark if is_proven else likely
    if saved_mark and told not in (None, saved_mark) and not chosen:
        problem = f"training had the decimal mark {saved_mark!r}, and this file has {told!r}"
        table.refuse(name, ambiguous, f"is ambiguous: {problem}; {_EITHER}")
    if not (told := told or saved_mark) and ambiguous.any():
        told = _likelier_mark(table, name, ambiguous)
    mark = told or "."
    bare = pc.replace_substring(given, "," if mark == "." else ".", "")
    if is_decorated.any():  # As an exponent, so that 7.1% is the very number that 0.071 is.
        percent = _cells.matches(cells, r"^[^eE]*%")
        scaled = pc.binary_join_element_wise(bare, *pa.array(["e-2", ""], _cells.TEXT))
        bare = pc.if_else(percent, scaled, bare)
    return _floats(pc.replace_substring(bare, ",", ".")), told


def mark_of_file(table: Table) -> str | None:
    """The decimal mark of most of the table's numbers that can be read one way only."""
    if "decimal mark" not in table.cache:
        texts = [c for c in table.columns.values() if c.type == _cells.TEXT][:_SAMPLE]
        sample = pa.concat_arrays([pa.array([], _cells.TEXT), *map(spread, texts)])
        point, comma = (_cells.matches(sample, form) for form in _BY_DECIMAL_MARK.values())
        points, commas = (point & ~comma).sum(), (comma & ~point).sum()
        table.cache["decimal mark"] = None if points == commas else "." if points > commas else ","
    return table.cache["decimal mark"]


def _likelier_mark(table: Table, name: str, ambiguous: np.ndarray) -> str:
    """For 1,234 or 1.234 where no number of the file tells: its delimiter may."""
    has_commas = _cells.matches(table.text(name), ",").any()
    if table.delimiter == "," or (not has_commas and table.delimiter != ";"):
        return "."
    if has_commas and table.delimiter == ";":
        return ","
    problem = f"is ambiguous: its mark may part thousands or decimals; {_EITHER}"
    raise table.fault(name, ambiguous.argmax(), problem)


def _undecorated(cells: pa.Array) -> pa.Array:
    for pattern, replacement in _DECORATIONS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _floats(cells: pa.Array) -> np.ndarray:
    return _cells.numpy_of(cells.cast(pa.float64(), safe=False))
