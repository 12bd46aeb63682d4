"""Reads groups from whatever holds them: a log, or candidates to be scored."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import count
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._io.files import Location
from ..graph.blocks import as_ids
from ..incidence import Incidence
from . import _cells, convert, named
from ._input import announce, faults_of, is_frame, read_text, shown
from .formats.lines import SEPARATORS, listed_lines, split_lines
from .hypergraph import NamedHypergraph, memberships
from .options import FileOptions, ReadRequest, as_names
from .read import format_of
from .tables.building import attribute_table
from .tables.columns.dates import read_times
from .tables.groups.baskets import CellRows, read_rows
from .tables.groups.columns import (
    COLUMN_NAMES,
    TIME_NAMES,
    hypergraph_of,
    names_members,
    read_group_table,
    usual_times,
)
from .tables.sources import read_table
from .tables.sources.delimited import best_layout, parse
from .tables.table import Table

_LINES_SAMPLED = 200


def read_groups(
    source: Any,
    *,
    group: str | Sequence[str] | None = None,
    member: str | Sequence[str] | None = None,
    time: str | None = None,
    separator: str | None = None,
    **file_options: Any,
) -> NamedHypergraph:
    """Read a hypergraph under its own names. Any fault raises a one-line ValueError.

    Args:
        source: a dataset's name; a file or folder in one of the formats of docs/formats.md; a
            DataFrame; a list or dict of groups of names; a hypergraph of ours, PyG's, DHG's or
            XGI's; or a networkx graph.
        group, member: a table's columns, one or several.
        time: a table's column, or an attribute of hyperedges.
        separator: between the members on a line or in a cell.
        file_options: `format`, `encoding`, `sheet`, `header`, `decimal` and `date_order`, as in
            `ReadOptions`.

    Returns:
        The groups. A member that is repeated in a group counts once.

    Example:
        >>> read_groups([["tea", "jam"], ["tea", "bun"]]).to_groups()
        [['jam', 'tea'], ['bun', 'tea']]
    """
    columns: dict[str, Any] = {"group": group, "member": member, "time": time}
    request = ReadRequest(separator=separator, **columns, **vars(FileOptions(**file_options)))
    found = groups_of(source, request)
    if not isinstance(source, NamedHypergraph):
        announce(found)
    return found


def groups_of(source: Any, request: ReadRequest) -> NamedHypergraph:
    name = "the table" if is_frame(source) else "the hypergraph"
    if request.layout == "edges":
        request = replace(request, format="lines")
    if isinstance(source, str | PathLike):
        name, path = str(source), named.located(Path(source), named.GROUP_NAMES)
        source = _from_path(path, request)
    with faults_of(name):
        table = source if isinstance(source, Table) else None
        if table is None and is_frame(source) and len(source.shape) == 2:
            table = read_table(source, request)
        if table is not None and request.layout in ("lines", "keyed", "pairs"):
            found = read_rows(CellRows.of(table), request)
        elif table is not None:
            found = read_group_table(table)
        elif request.group or request.member:
            raise ValueError("`group=` and `member=` are for tables, but it has no columns")
        else:
            found = _timed(_without_repeats(as_hypergraph(source)), request, name)
    if isinstance(source, NamedHypergraph) and name == "the hypergraph":
        return found
    weights = found.weight, found.edge_weight, found.node_weight
    request.note("its weights are not used", any(part is not None for part in weights))
    request.note("its directions are not used", found.direction is not None)
    return replace(found, **request.findings(name))


def _from_path(path: Path, request: ReadRequest) -> Any:
    format = format_of(path, request, "groups", "table", "graph")
    given = [*as_names(request.group), *as_names(request.member), *as_names(request.time)]
    is_bare = request.layout == "one-hot" and request.header is False
    if format.table and (given or is_bare or format.groups is None):
        wanted = [part for name in given for part in (name, *name.split(","))]
        return read_table(path, replace(request, wanted=wanted or COLUMN_NAMES))
    if format.groups is None:
        problem = f"it is {format.title}, which is read as a graph and not as groups"
        raise ValueError(f"{path}: {problem}")
    request.details.append(format.title)
    with faults_of(path):
        found = format.groups(path, request)
    return _named(found, request) if format.name == "hif" and not isinstance(found, dict) else found


def as_hypergraph(source: Any) -> NamedHypergraph:
    if isinstance(source, NamedHypergraph):
        return source
    if peer := convert.converter_for(source):
        return peer.read_hypergraph(source)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        found = type(source).__name__
        raise TypeError(f"the data is a {found}; expected a path, a table or groups")
    groups = list(source.items() if hasattr(source, "items") else enumerate(source))
    names: list[Any] = []
    sizes = []
    for key, members in groups:
        if isinstance(members, str | bytes) or not isinstance(members, Iterable):
            raise ValueError(f"group {shown(key)} is {shown(members)}; expected a list of names")
        listed = members.tolist() if hasattr(members, "tolist") else members
        kept = [name for name in listed if name is not None and name == name and name != ""]
        names += kept
        sizes.append(len(kept))
    if not names:
        raise ValueError("it holds no groups")
    if set(map(type, names)) == {str}:  # As a file's names, less their spaces.
        distinct, nodes = _cells.sorted_codes(pc.utf8_trim_whitespace(pa.array(names, _cells.TEXT)))
        ids = distinct.to_pylist()
    elif all(isinstance(name, Hashable) for name in names):
        # Sorted, so that the order of a set, which differs from run to run, changes nothing.
        ids = sorted(set(names), key=lambda n: (0, n) if isinstance(n, Real) else (1, repr(n)))
        nodes = np.fromiter(map(dict(zip(ids, count())).__getitem__, names), np.int64)
    else:
        raise ValueError("a group holds a list or an object; expected names")
    incidence = memberships(nodes, np.arange(len(sizes)).repeat(sizes), len(ids), len(sizes))
    return NamedHypergraph(incidence, as_ids(ids), as_ids(key for key, _ in groups))


def _named(found: NamedHypergraph, request: ReadRequest) -> NamedHypergraph:
    """XGI-DATA's files number their nodes, and keep the names among the attributes."""
    ids = found.node_ids.tolist()
    key = next((key for key in ("name", "Name") if found.names_in(key)), None)
    if key is None or not all(str(given).isdecimal() for given in ids):
        return found
    request.details.append(f"names in the attribute {key!r}")
    attributes = {node: {"id": ids[node]} | own for node, own in found.node_attributes.items()}
    names = np.array(found.names_in(key), object)
    return replace(found, node_ids=names, node_attributes=attributes)


def _without_repeats(found: NamedHypergraph) -> NamedHypergraph:
    inc = found.incidence
    index = inc.hyperedge_index
    codes = (index[1] * inc.num_nodes + index[0]).numpy()
    if (np.diff(codes) > 0).all():
        return found
    kept = np.sort(np.unique(codes, return_index=True)[1])
    if len(kept) == inc.nnz:
        return found
    attributes = found.incidence_attributes
    return replace(
        found,
        incidence=Incidence(index[:, kept], inc.num_nodes, inc.num_edges),
        weight=None if found.weight is None else found.weight[kept],
        direction=None if found.direction is None else found.direction[kept],
        incidence_attributes={i: attributes[k] for i, k in enumerate(kept) if k in attributes},
    )


def _timed(found: NamedHypergraph, request: ReadRequest, source: str) -> NamedHypergraph:
    """With times from the hyperedges' attribute of that name, or of a usual one."""
    if request.time is None and (found.times is not None or not found.edge_attributes):
        return found
    records = ((key, found.edge_attributes.get(i, {})) for i, key in enumerate(found.edge_ids))
    table = attribute_table(source, records, request)
    if request.time:
        return replace(found, times=read_times(table, table.require(request.time)))
    name = table.find(*TIME_NAMES)
    return found if name is None else replace(found, times=usual_times(table, name))


def read_candidates(
    path: Location,
    known: NamedHypergraph,
    separator: str | None = None,
    encoding: str | None = None,
) -> Incidence:
    """Read groups to be scored.

    Args:
        path: one group a line, or anything else that `read_groups` reads without options.
        known: the hypergraph whose nodes they name.
        separator: between the members; by default the one that gives most known names.
        encoding: of the text; by default UTF-8.

    Returns:
        The groups, in the node numbers of `known`.
    """
    request = ReadRequest(separator=separator, encoding=encoding)
    with faults_of(path):
        is_text = format_of(Path(path), request).name == "csv"
        found = _listed(Path(path), known, request) if is_text else None
        found = replace(found, **request.findings(path)) if found else groups_of(path, request)
        try:
            numbers = known.numbers_of(found.node_ids)
        except ValueError as error:
            if not any(map(known.has, found.node_ids)):
                raise ValueError(f"none of its names is in the data; one is the {error}") from None
            for line, names in zip(found.edge_ids, found.to_groups(), strict=True):
                with faults_of(f"line {line}"):
                    known.numbers_of(names)
            raise
    announce(found)
    nodes, groups = found.incidence.hyperedge_index
    index = np.stack([numbers[nodes], groups])
    return Incidence(index, known.incidence.num_nodes, found.incidence.num_edges)


def _listed(path: Path, known: NamedHypergraph, request: ReadRequest) -> NamedHypergraph | None:
    """None for a file whose first line is a header, or whose lines hold more than names."""
    content = read_text(path, request.encoding)
    numbers, lines = listed_lines(content)
    is_own = content.startswith((b"members,score", b"members,rank,"))
    if is_own or (content.startswith(b"members,") and not request.separator):
        # Our own answers, whose cells have ; between names and quotes around a name with one.
        table = parse(content, str(path), replace(request, header=True))
        numbers, lines = table.rows, _cells.without_formula_guards(table.text("members"))

    def known_share(separator: str) -> float:
        try:
            rows = split_lines(numbers[:_LINES_SAMPLED], lines[:_LINES_SAMPLED], separator)
        except ValueError:
            return 0
        names = _cells.flattened(rows.lists)[1].to_pylist()
        return sum(map(known.has, names)) / max(1, len(names))

    given = [";"] if is_own else [*request.separators().values()]
    separator = max(given or (",", *SEPARATORS, " ", "\n"), key=known_share)
    # A pipe cannot be read again, and our own answers need no other reader.
    share = known_share(separator) if path.is_file() and not is_own else 1
    if not share or (share < 1 and names_members(best_layout(content, COLUMN_NAMES).names)):
        return None
    request.details.append("one group a line")
    return hypergraph_of(*_cells.flattened(split_lines(numbers, lines, separator).lists), numbers)
