"""Reads a table from a file or a DataFrame."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..._input import faults_of, is_frame
from ...options import ReadRequest
from ...read import format_of
from ..table import Table, column_of


def read_table(source: Any, request: ReadRequest | None = None) -> Table:
    name, request = "the table" if is_frame(source) else str(source), request or ReadRequest()
    with faults_of(name):
        if not is_frame(source):
            format = format_of(path := Path(source), request, "table")
            assert format.table
            request.details.append(format.title)
            source = format.table(path, request)
        return source if isinstance(source, Table) else _from_frame(source, name, request)


def _from_frame(frame: Any, source: str, request: ReadRequest) -> Table:
    if hasattr(frame, "reset_index"):
        names = list(map(str, frame.columns))
        arrays = [column_of(column) for _, column in frame.items()]
        for level, name in enumerate(frame.index.names):
            index = frame.index.get_level_values(level)
            name = "id" if name is None and index.dtype.kind == "O" else name
            if name is not None and str(name) not in names:
                names, arrays = [str(name), *names], [column_of(index.to_series()), *arrays]
    else:
        table = pa.table(frame)
        names, arrays = table.column_names, table.columns
    return Table.tidy(source, names, arrays, np.arange(len(frame)), request)
