"""Reads Parquet."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from .._input import check_size
from ..options import ReadRequest
from ..tables.table import Table


def read_table(path: Path, request: ReadRequest) -> Table:
    with path.open("rb") as stream:
        try:
            file = pyarrow.parquet.ParquetFile(stream)
            about = file.metadata
            check_size(sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
            Table.check_size(about.num_rows, about.num_columns)
            table = file.read()
        except pa.ArrowException as error:
            raise ValueError(f"the file is damaged, or is not Parquet ({error})") from None
    # pandas saves an index without a name under this one.
    names = [re.sub(r"^__index_level_\d+__$", "", name) for name in table.column_names]
    return Table.tidy(str(path), names, table.columns, np.arange(len(table)), request)
