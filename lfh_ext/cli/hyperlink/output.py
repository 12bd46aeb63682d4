"""Groups as text, under the user's own names."""

import re
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..._io.csv_text import as_cells
from ..._io.files import atomic_file
from ..._io.tables import is_parquet, write_table
from ...incidence import Incidence
from ..terminal import notify

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def write_answers(out: Path | None, columns: dict[str, Any]) -> None:
    write_table(out, {name: _shown(out, column) for name, column in columns.items()}, "%.6g")


def write_groups(out: Path | None, groups: Incidence, names: np.ndarray) -> None:
    """As DATA may be: one group a line, or in Parquet a row for each member."""
    if out is not None and is_parquet(out):
        numbers = np.repeat(np.arange(groups.num_edges), np.diff(groups._by_edge.offsets().numpy()))
        members = names[groups._by_edge.columns().numpy()]
        return write_table(out, {"negative": numbers, "member": members})
    # Unquoted, | could be read as the separator and # as a comment.
    cells = [f'"{c}"' if re.match(r'#|[^"]*\|', c) else c for c in as_cells(_shown(out, names))]
    text = "".join(f"{line}\n" for line in _joined(groups, np.array(cells, object), ","))
    if out is None:
        sys.stdout.write(text)
        return
    with atomic_file(out) as staged:
        staged.write_text(text, encoding="utf-8", newline="")


def member_lists(groups: Incidence, names: np.ndarray) -> np.ndarray:
    """Each group for one cell, joined by `;`. A name with a separator or a quote is quoted."""
    used, texts = np.flatnonzero(groups.node_degrees().numpy()), np.empty(len(names), object)
    texts[used] = [
        '"' + name.replace('"', '""') + '"' if re.search('[;|"]', name) else name
        for name in map(str, names[used])
    ]
    return np.array(_joined(groups, texts, ";"), object)


def _shown(out: Path | None, column: Any) -> np.ndarray:
    """For the standard output, without the codes that a terminal would obey."""
    column = np.asarray(column)
    if out or column.dtype.kind not in "OUT" or not _CONTROL.search("".join(map(str, column))):
        return column
    notify("Control characters in names are shown as spaces; a file in --out keeps them.")
    return np.array([_CONTROL.sub(" ", str(text)) for text in column], object)


def _joined(groups: Incidence, cells: np.ndarray, separator: str) -> list[str]:
    members = cells[groups._by_edge.columns().numpy()].tolist()
    return [separator.join(members[a:b]) for a, b in pairwise(groups._by_edge.offsets().tolist())]
