"""Reads the LINQS citation datasets, such as Cora: NAME.content and NAME.cites."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...graph import Graph
from .. import _cells
from ..options import ReadRequest
from ..tables.columns.numeric import read_numbers
from ..tables.sources import read_table


def read_graph(path: Path, request: ReadRequest) -> Graph:
    found = sorted(path.glob("*.content")) if path.is_dir() else [path.with_suffix(".content")]
    if len(found) != 1:
        raise ValueError(f"it holds {len(found)} datasets; give the .content file of one")
    bare = replace(request, header=False, format="csv", details=[])
    papers, cites = (read_table(found[0].with_suffix(end), bare) for end in (".content", ".cites"))
    if len(papers.columns) < 2 or len(cites.columns) != 2:
        raise ValueError("expected id, features and class in .content, and two ids in .cites")
    first, *words, last = papers.columns
    features = np.zeros((len(papers), len(words)), np.float32)
    for place, name in enumerate(words):
        features[:, place] = read_numbers(papers, name)[0]
    cited, citing = (_cells.places_in(cites.text(name), papers.text(first)) for name in "12")
    if unknown := (~(is_known := (cited >= 0) & (citing >= 0))).sum():
        request.note(f"{unknown:,} citations name no paper, and are left out")
    names, classes = _cells.sorted_codes(papers.text(last))
    return Graph.from_types(
        {"paper": features},
        {("paper", "cites", "paper"): np.stack([citing, cited])[:, is_known]},
        labels={"paper": classes},
        ids={"paper": _cells.numpy_of(papers.text(first))},
        class_names=names.to_pylist(),
    )
