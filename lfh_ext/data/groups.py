"""Reads a log of groups from whatever holds it."""

from pathlib import Path
from typing import Any

import torch

from .._files import Location
from ..incidence import Incidence
from ._input import faults_of, suffix_of
from .hypergraph import NamedHypergraph
from .npz import read_npz_hypergraph


def read_groups(
    source: Any,
    *,
    group: str | None = None,
    member: str | None = None,
    time: str | None = None,
    separator: str | None = None,
) -> NamedHypergraph:
    from .benson import benson_files, read_benson
    from .lines import read_lines

    path = Path(source)
    if files := benson_files(path):
        return read_benson(files)
    if suffix_of(path) == ".npz":
        return read_npz_hypergraph(path)
    with faults_of(path):
        return read_lines(path, separator)


def read_candidates(
    path: Location, known: NamedHypergraph, separator: str | None = None
) -> Incidence:
    """A file of one group a line, in the node numbers of `known`."""
    from .lines import read_lines

    with faults_of(path):
        listed = read_lines(Path(path), separator)
        nodes, groups = listed.incidence.hyperedge_index
        try:
            numbers = known.numbers_of(listed.node_ids)
        except ValueError:
            for line, names in zip(listed.edge_ids, listed.to_groups(), strict=True):
                with faults_of(f"line {line}"):
                    known.numbers_of(names)
            raise
    index = torch.stack([numbers[nodes], groups])
    return Incidence(index, known.incidence.num_nodes, listed.incidence.num_edges)
