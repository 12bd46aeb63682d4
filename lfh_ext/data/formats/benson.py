"""Reads the hypergraphs of Benson et al.: those with times, and those with labelled nodes."""

import glob
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from ...graph.blocks import class_matrix
from ...graph.limits import MOST_CLASSES, check_limit
from .. import _cells
from .._input import MOST_UNLISTED_NODES, faults_of, read_text
from ..hypergraph import NamedHypergraph, memberships
from ..options import ReadRequest

_PART = re.compile(r"(.*?)-?(nverts|simplices|times|node-labels)\.txt(\.gz)?", re.IGNORECASE)


def _files(path: Path) -> dict[str, Path]:
    """The files by their part, from their folder or any one of them."""
    named = _PART.fullmatch(path.name)
    folder = path if path.is_dir() else path.parent
    sets: dict[str, dict[str, Path]] = {}
    for file in sorted(folder.glob("*"), reverse=True):  # A plain file wins over its archive.
        if (found := _PART.fullmatch(file.name)) and not file.name.startswith("."):
            sets.setdefault(found[1], {})[found[2].lower()] = file
    if not path.is_dir():
        return sets.get(named[1] if named else path.name, {})
    if len(sets) > 1:
        raise ValueError(f"{path} holds several datasets; name one, as in {path / min(sets)}")
    return next(iter(sets.values()), {})


def read_groups(path: Path, request: ReadRequest) -> NamedHypergraph:
    """Nodes are those that some group has. Their ids are their labels, where each has its own."""
    files = _files(path)
    for part in ("nverts", "simplices"):
        if part not in files:
            raise ValueError(f"{path} has no -{part}.txt file beside it")
    sizes = _integers(files["nverts"], "the size of a group")[2]
    lines, _, members = _integers(files["simplices"], "a node id")
    nverts = files["nverts"].name
    if (total := sizes.sum(dtype=float)) != len(members):
        found = f"{files['simplices']} has {len(members):,} ids"
        raise ValueError(f"{found}, but the sizes in {nverts} add up to {total:,.0f}")
    times = _integers(files["times"], "a time", None)[2] if "times" in files else None
    if times is not None and len(times) != len(sizes):
        found = f"{files['times']} has {len(times):,} times"
        raise ValueError(f"{found}, but {nverts} has {len(sizes):,} groups")
    used, nodes = _cells.sorted_codes(pa.array(members))
    ids = _cells.numpy_of(used)
    if "node-labels" in files and (labels := _labels(files["node-labels"], request)):
        with faults_of(files["simplices"]):
            end = f"{files['node-labels'].name} ends at {max(labels)}"
            problem = f": id {{}} is out of range; {end}"
            _cells.refuse_lines(members > max(labels), lines, problem, members)
        names = list(map(labels.get, ids.tolist()))
        if all(names) and len(set(names)) == len(names):
            ids = np.array(names, object)
    groups = np.arange(len(sizes))
    incidence = memberships(nodes, groups.repeat(sizes), len(ids), len(sizes))
    return NamedHypergraph(incidence, ids, groups + 1, times)


def read_labelled_groups(path: Path, request: ReadRequest) -> NamedHypergraph:
    """hyperedges-NAME.txt lists node ids from 1. Line i of node-labels-NAME.txt has the classes of
    node i, which are lines of label-names-NAME.txt; and line i of node-names-NAME.txt its name."""
    folder = path if path.is_dir() else path.parent
    name = re.fullmatch(r"(?:hyperedges|node-labels|\w+-names)(.*)\.txt(\.gz)?", path.name)
    found = [*folder.glob(f"hyperedges{glob.escape(name[1]) if name else '*'}.txt*")]
    found = found if found or path.is_dir() or name else [path]
    if len(found) != 1:
        expected = "expected one hyperedges-NAME.txt"
        raise ValueError(f"{expected}, and found {len(found)}; give that file")

    def beside(part: str) -> Path | None:
        file = found[0].with_name(found[0].name.replace("hyperedges", part, 1))
        return file if file != found[0] and file.exists() else None

    def names_in(part: str) -> list[str]:
        if (file := beside(part)) is None:
            return []
        with faults_of(file):
            text = read_text(file, request.encoding).decode()
        return [line.strip() for line in text.rstrip().split("\n")]

    numbers, groups, members = _integers(found[0], "a node id", several=True)
    count, nodes, changes = len(numbers), int(members.max()), {}
    check_limit(nodes, "nodes", MOST_UNLISTED_NODES)
    if file := beside("node-labels"):
        numbers, owners, classes = _integers(file, "a class", several=True)
        if (lines := len(numbers)) < nodes:
            raise ValueError(f"{file.name} has {lines:,} lines, but there is a node {nodes:,}")
        check_limit(last := int(classes.max()), "classes", MOST_CLASSES, file.name)
        names = names_in("label-names") or [*map(str, range(1, last + 1))]
        if last > len(names):
            raise ValueError(f"{file.name} has the class {last}, which has no name")
        labels = torch.from_numpy(class_matrix(owners, classes - 1, lines, len(names)))
        nodes, changes = lines, {"labels": labels, "class_names": tuple(names)}
    names = names_in("node-names")
    are_distinct = len(set(names) - {""}) == len(names) == nodes
    ids = np.array(names, object) if are_distinct else 1 + np.arange(nodes)
    if beside("hyperedge-labels"):
        request.note("the labels of the hyperedges are not used")
    incidence = memberships(members - 1, groups, nodes, count)
    return NamedHypergraph(incidence, ids, 1 + np.arange(count), **changes)  # type: ignore[arg-type]


def _integers(
    path: Path, what: str, least: int | None = 1, several: bool = False
) -> tuple[np.ndarray, ...]:
    """The numbers of the lines that are not blank; each value's place among those; and the values,
    of which a line has one or `several`."""
    with faults_of(path):
        numbers, lines = _cells.lines_of(read_text(path))
        rows, cells = np.arange(len(lines)), lines
        if several:
            rows, cells = _cells.split_cells(lines, ",\t ")
        if not len(cells):
            raise ValueError("it is empty")
        advice = f"; expected {what}" + ', or `format="lines"`' * several
        values = _cells.numbers_in(cells, numbers[rows], advice=advice)
        if least is not None:
            problem = f": {{}} is out of range; {what} is {least} or more"
            _cells.refuse_lines(values < least, numbers[rows], problem, values)
        return numbers, rows, values


def _labels(path: Path, request: ReadRequest) -> dict[int, str]:
    """A label that is a printed Python tuple names nothing, and counts as empty."""
    with faults_of(path):
        lines = _cells.lines_of(read_text(path, request.encoding))[1]
    parts = pc.extract_regex(lines, r"^(?P<id>\d{1,18})(?:\s+(?:\(\d+, .*\)|(?P<name>.*)))?$")
    ids, names = parts.drop_null().flatten()
    return dict(zip(ids.cast(pa.int64()).to_pylist(), names.to_pylist(), strict=True))
