"""Columns of text, worked on whole by Arrow."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._input import shown

TEXT = pa.large_string()
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"

BRACKETS = "[]"
"""As the first of a column's separators: a cell in brackets is a list."""
BRACKETED = r"""(?s)^(\[.*\]|\{.*\}|(c|set|frozenset)\(.*\)|\((['"].*)?\)|character\(0\))$"""
QUOTED_LIST = r"""(?s)^\[(\s*['"{].*['"}]\s*)?\]$"""

_FEWEST_SORTED_AS_NUMBERS = 1000
_FIRST_BYTES = np.array([2**64 - 256 ** (8 - count) for count in range(9)], np.uint64)
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"(?:np\.\w+\(|u)?({_STRING})\)?|(?:np\.\w+\(([^)]*)\))|([^\s,][^,]*)")
_NAME = re.compile(rf"""['"]name['"]\s*:\s*({_STRING})""")


def numpy_of(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False, writable=True)


def is_filled(cells: pa.Array) -> np.ndarray:
    return numpy_of(pc.binary_length(cells)) > 0


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return numpy_of(pc.match_substring_regex(cells, pattern))


def places_in(cells: pa.Array, known: pa.Array) -> np.ndarray:
    """Each cell's place in `known`, or -1."""
    return numpy_of(pc.index_in(_canonical(cells), _canonical(known)).fill_null(-1))


class Lookup:
    """Finds texts among known ones, which are hashed once."""

    def __init__(self, known: pa.Array) -> None:
        keys = _canonical(known).to_pylist()
        self._places = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))

    def places(self, cells: pa.Array) -> np.ndarray:
        """As `places_in`."""
        encoded = pc.dictionary_encode(cells)
        found = [self._places.get(key, -1) for key in _canonical(encoded.dictionary).to_pylist()]
        return np.array(found, np.int64)[encoded.indices.to_numpy()]


def _canonical(cells: pa.Array) -> pa.Array:
    """One spelling for texts that look the same: accents apart, and plain spaces."""
    if cells.type != TEXT or are_ascii(cells):
        return cells
    is_other = pc.invert(pc.string_is_ascii(cells))
    spaced = pc.replace_substring_regex(cells.filter(is_other), r"\p{Zs}", " ")
    return pc.replace_with_mask(cells, is_other, pc.utf8_normalize(spaced, "NFD"))


def are_ascii(cells: pa.Array) -> bool:
    return _bytes_of(cells).max(initial=0) < 128


def _bytes_of(cells: pa.Array) -> np.ndarray:
    return np.frombuffer(cells.buffers()[2] or b"", np.uint8)


def sorted_codes(cells: pa.Array, are_distinct: bool = False) -> tuple[pa.Array, np.ndarray]:
    """The distinct values in order, and each cell's place among them.

    Texts that look the same are one value, spelt as one of them. `are_distinct` is a hope, which
    saves hashing.
    """
    encoded = None if are_distinct else pc.dictionary_encode(cells)
    values = cells if encoded is None else encoded.dictionary
    keys = _canonical(values)
    order = _order(keys)
    in_order = keys.take(order)
    values = in_order if keys is values else values.take(order)
    is_first = np.r_[True, numpy_of(pc.not_equal(in_order[1:], in_order[:-1]))][: len(order)]
    places = np.empty(len(order), np.int64)
    places[order] = is_first.cumsum() - 1
    if not is_first.all():
        values = values.filter(is_first)
    return values, places if encoded is None else places[encoded.indices.to_numpy()]


def _order(texts: pa.Array) -> np.ndarray:
    """As Arrow's sort, but several times faster: eight bytes after the prefix that all share are
    sorted as one number, which leaves only their ties to be compared as text."""
    if texts.type != TEXT or len(texts) < _FEWEST_SORTED_AS_NUMBERS:
        return numpy_of(pc.sort_indices(texts))
    least, most = pc.min_max(texts.view(pa.large_binary())).as_py().values()
    shared = next((i for i, byte in enumerate(least) if byte != most[i]), len(least))
    offsets = np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, 8 * texts.offset)
    content = np.concatenate([_bytes_of(texts), np.zeros(8, np.uint8)])
    at_each_byte: np.ndarray = np.ndarray(len(content) - 7, ">u8", content, strides=(1,))
    keys = at_each_byte[shared:][offsets[:-1]].astype(np.uint64)
    keys &= _FIRST_BYTES.take(np.diff(offsets) - shared, mode="clip")
    order = keys.argsort()
    keys.sort()
    is_tie = keys[1:] == keys[:-1]
    tied = np.flatnonzero(np.r_[is_tie, False] | np.r_[False, is_tie])
    order[tied] = order[tied][numpy_of(pc.sort_indices(texts.take(order[tied])))]
    return order


def are_whole(cells: pa.Array) -> bool:
    """Whether they are whole numbers, which pandas writes as 101.0 where a column has a gap."""
    whole = r"^(-?\d+(\.0+)?)?$"
    return bool(matches(cells[:64], whole).all()) and (
        not _holds(cells, ".") or bool(matches(cells, whole).all())
    )


def without_zero_fractions(cells: pa.Array) -> pa.Array:
    if not _holds(cells, "."):
        return cells
    return pc.replace_substring_regex(cells, r"^(-?\d+)\.0+$", r"\1")


def as_whole(cells: pa.Array) -> pa.Array:
    """101.0 as 101, where all are whole numbers."""
    return without_zero_fractions(cells) if are_whole(cells) else cells


def without_formula_guards(cells: pa.Array) -> pa.Array:
    """Our CSV files have a ' before a name that a spreadsheet would run."""
    return pc.replace_substring_regex(cells, r"^'([=+@-])", r"\1") if _holds(cells, "'") else cells


def numbers_in(
    cells: pa.Array, lines: np.ndarray, dtype: str = "int64", advice: str = ""
) -> np.ndarray:
    """`lines` holds each cell's line, for the message."""
    try:
        return numpy_of(cells.cast(dtype))
    except pa.ArrowInvalid:
        is_whole = dtype == "int64"
        bad = matches(cells, r"^-?\d{1,18}$" if is_whole else f"^{NUMBER}$").argmin()
        problem = f"{shown(cells[bad])} is not a {'whole ' * is_whole}number{advice}"
        raise ValueError(f"line {lines[bad]}: {problem}") from None


def refuse_lines(bad: np.ndarray, lines: np.ndarray, problem: str, values: Any = None) -> None:
    """Raises for the first of `lines` that is bad. Its value goes into the problem's `{}`."""
    if bad.any():
        value = None if values is None else values[bad.argmax()]
        raise ValueError(f"line {lines[bad.argmax()]}{problem.replace('{}', str(value))}")


def _holds(cells: pa.Array, mark: str) -> bool:
    """Searching the bytes costs far less than working on the cells for nothing."""
    return bool((_bytes_of(cells) == mark.encode()[0]).any())


def split_cells(cells: pa.Array, separators: Sequence[str]) -> tuple[np.ndarray, pa.Array]:
    """Each value that the cells list, after the number of its cell. Empty ones are left out."""
    return flattened(as_lists(cells, separators))


def as_lists(cells: pa.Array, separators: Sequence[str]) -> pa.Array:
    if BRACKETS in separators:
        encoded = pc.dictionary_encode(cells)
        distinct, others = encoded.dictionary, [mark for mark in separators if mark != BRACKETS]
        lists = as_lists(distinct, others).to_pylist()
        for place in np.flatnonzero(matches(distinct, BRACKETED)):
            lists[place] = _items(distinct[place].as_py())
        return pa.array(lists, pa.large_list(TEXT)).take(encoded.indices)
    if " " not in separators:
        separators = [mark for mark in separators if _holds(cells, mark)]
    if not separators:
        return pa.LargeListArray.from_arrays(np.arange(len(cells) + 1), cells)
    if separators[0] == " ":
        return pc.utf8_split_whitespace(cells)
    for other in separators[1:]:
        cells = pc.replace_substring(cells, other, separators[0])
    return pc.split_pattern(cells, separators[0])


def _items(cell: str) -> list[str]:
    """Of a list as Python, NumPy, JSON, R or SQL writes it. An object stands for its `name`."""
    inner = re.sub(r"^character\(0\)$|^\w*[\[({]+|[\])}]+$", "", cell)
    if re.match(r"\[\s*\{", cell):
        return list(map(_unquoted, _NAME.findall(cell))) or re.findall(r"\{[^{}]*\}", cell)
    if re.fullmatch(r"[-\d.\s]*", inner):
        return inner.split()
    return [
        _unquoted(quoted) if quoted else number or bare
        for quoted, number, bare in _ITEM.findall(inner)
        if bare.strip() not in ("None", "null", "NULL", "nan", "NaN")
    ]


def _unquoted(text: str) -> str:
    if "\\" in text:
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
                return parse(text).encode().decode()  # Half a surrogate pair is no text.
    return text[1:-1]


def flattened(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    owners = np.arange(len(lists)).repeat(numpy_of(lists.value_lengths().fill_null(0)))
    values = pc.utf8_trim_whitespace(lists.flatten().fill_null(""))
    filled = is_filled(values)
    return (owners, values) if filled.all() else (owners[filled], values.filter(filled))


def lines_of(text: bytes, trim: bool = True) -> tuple[np.ndarray, pa.Array]:
    """The lines that are not blank, after their numbers from 1."""
    lines = pc.split_pattern(pa.array([text], TEXT), "\n").flatten()
    trimmed = pc.utf8_trim_whitespace(lines)
    filled = is_filled(trimmed)
    return np.flatnonzero(filled) + 1, (trimmed if trim else lines).filter(filled)
