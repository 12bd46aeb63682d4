"""Reads JSON Lines, or one JSON array: of objects as a table, and of arrays as groups."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from .. import _cells
from .._input import read_text
from ..options import ReadRequest
from ..tables.table import Table, column_of


def read_table(path: Path, request: ReadRequest) -> Table:
    found = read_groups(path, request)
    if not isinstance(found, Table):
        raise ValueError('it holds lists, not objects; give `format="lines"` if they are groups')
    return found


def read_groups(path: Path, request: ReadRequest) -> Table | list[Any]:
    numbers, records = _records(read_text(path, request.encoding))
    expected = list if isinstance(records[0], list) else dict
    for number, record in zip(numbers, records, strict=True):
        if not isinstance(record, expected):
            raise ValueError(f"row {number} is not {'a list' if expected is list else 'an object'}")
    if expected is list:
        return records
    records = list(map(_flat, records))
    names = list(dict.fromkeys(name for record in records for name in record))
    Table.check_size(len(records), len(names))
    arrays = [column_of([record.get(name) for record in records]) for name in names]
    return Table.tidy(str(path), names, arrays, numbers, request, first_row=1)


def _records(content: bytes) -> tuple[np.ndarray, list[Any]]:
    """Each value, after its line's number; or in one array, after its place from 1."""
    numbers, lines = _cells.lines_of(content)
    if not len(lines):
        raise ValueError("it is empty")
    records = []  # Python's own decoder takes the NaN that its encoder writes.
    try:
        for line in lines.to_pylist():
            records.append(json.loads(line))
    except (ValueError, RecursionError) as error:
        try:
            records = [json.loads(content)]
        except (ValueError, RecursionError):
            problem = f"is not JSON: {getattr(error, 'msg', error)}"
            raise ValueError(f"line {numbers[len(records)]} {problem}") from None
    only = records[0]
    if len(records) == 1 and isinstance(only, list) and only and isinstance(only[0], list | dict):
        return 1 + np.arange(len(only)), only
    return numbers[: len(records)], records


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """An inner object's values get names such as `user.age`."""
    if dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for name, value in record.items():
        inner = _flat(value) if isinstance(value, dict) else None
        flat |= {name: value} if inner is None else {f"{name}.{k}": v for k, v in inner.items()}
    return flat
