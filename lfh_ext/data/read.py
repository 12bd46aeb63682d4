"""The table of formats: how each is recognised, and what reads it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ._input import did_you_mean, faults_of, is_frame, start_of
from .formats.unread import unread_format
from .options import LAYOUTS, ReadRequest

Reader = Callable[[Path, ReadRequest], Any]


@dataclass(frozen=True)
class Format:
    """A file format, with a reader for at least one of the three things that a file may hold.

    Attributes:
        name: what `format=` calls it.
        title: what messages call it.
        files: patterns for its files' names, in lower case and without `.gz`.
        folders: patterns for the files that mark a folder as holding it.
        start: a regular expression for its files' first bytes, whatever their names.
        table: gives a DataFrame, which then serves wherever a CSV does.
        graph: gives anything that `read_graph` takes in memory.
        groups: gives anything that `read_groups` takes in memory; `read_graph` expands it.
    """

    name: str
    title: str
    files: Sequence[str] = ()
    folders: Sequence[str] = ()
    start: str | None = None
    table: Reader | None = None
    graph: Reader | None = None
    groups: Reader | None = None

    def fits(self, path: Path, start: str) -> bool:
        if not path.is_dir():
            return any_match([path], self.files) or bool(self.start and re.match(self.start, start))
        nested = (any(path.glob(pattern)) for pattern in self.folders if "/" in pattern)
        return any_match(path.iterdir(), self.folders) or any(nested)


def _own(
    name: str, title: str, module: str, readers: str, files: str, folders: str = "", start: str = ""
) -> Format:
    """A format of this package. Its module, and so its libraries, load only when it is met.

    Args:
        module: in `formats/`, unless it names its package.
        readers: the module's functions less `read_`. Each ends in `table`, `graph` or `groups`.
        files, folders: patterns, with spaces between them.
    """

    home = module if "." in module else f"formats.{module}"

    def read(reader: str, path: Path, request: ReadRequest) -> Any:
        return resolve_name(f"{__package__}.{home}:read_{reader}")(path, request)

    functions = {reader.split("_")[-1]: partial(read, reader) for reader in readers.split()}
    return Format(name, title, files.split(), folders.split(), start, **functions)


TABLE_FILES = (
    "*.[ct]sv *.parquet *.pq *.xls[xm] *.jsonl *.ndjson "
    "*edges*.txt *edgelist*.txt *edge_list*.txt *nodes.txt *node_feature*.txt *.edges"
)
"""In a folder, other text files are notes."""
_TABLES = f"{TABLE_FILES} nodes vertices"
_ARRAYS = "node_type.npy edge_index.npy edge_type.npy hyperedge_index.npy"
_LABELLED = (
    "hyperedges-*.txt node-labels-*.txt label-names-*.txt node-names-*.txt",
    "hyperedges-*.txt hyperedges.txt",
)
_BENSON = "*nverts.txt *simplices.txt *-times.txt *-node-labels.txt", "*nverts.txt *simplices.txt"
_NETWORKX = "convert.networkx"
_XML, _GML = r"(?s)\s*(<[?!].*)?<", r"((Creator|Version) .*\n)*\s*graph\s*\["
_OBJECT = r'\s*\{\s*"[^"\n]*"\s*:'
_RECORDS = r'\s*(\{\s*".*\}\s*\n\s*\{|\[\s*[\[{]\s*["\d]|\[\s*".*\]\s*\n\s*\[)'

FORMATS = [
    _own("npz", "NumPy arrays", "npz", "graph groups", "*.npz", _ARRAYS),
    _own("zip", "a zip of HGB or GTN", "archives", "graph", "*.zip"),
    _own("hgb", "HGB", "hgb", "graph", "", "node.dat */node.dat"),
    _own("linqs", "LINQS", "archives", "linqs_graph", "*.content *.cites", "*.content"),
    _own(
        "benson-labelled", "Benson's labelled hypergraph", "benson", "labelled_groups", *_LABELLED
    ),
    _own("tables", "a folder of tables", "tables.reading", "graph", "", _TABLES),
    _own("benson", "Benson's files", "benson", "groups", *_BENSON),
    _own("graphml", "GraphML", _NETWORKX, "graphml_graph", "*.graphml", start=f"{_XML}graphml"),
    _own("gexf", "GEXF", _NETWORKX, "gexf_graph", "*.gexf", start=f"{_XML}gexf"),
    _own("gml", "GML", _NETWORKX, "gml_graph", "*.gml", start=_GML),
    _own("mtx", "Matrix Market", "incidences", "graph groups", "*.mtx", start="%%?MatrixMarket"),
    _own("hmetis", "hMETIS", "incidences", "hmetis_groups", "*.hgr *.hmetis"),
    _own("gmt", "GMT", "incidences", "gmt_groups", "*.gmt"),
    _own("parquet", "Parquet", "parquet", "table", "*.parquet *.pq", start=r"PAR1\x15"),
    _own("xlsx", "a workbook", "workbook", "table groups", "*.xls[xm]"),
    _own("jsonl", "JSON Lines", "json_lines", "table groups", "*.jsonl *.ndjson", start=_RECORDS),
    _own("hif", "HIF", "hif", "groups", "*.json *.hif", start=_OBJECT),
    _own("csv", "text", "lines", "table groups", "*"),
]
"""The first that fits is taken."""


def register_format(format: Format) -> None:
    """Teach `read_graph` and `read_groups` a further format.

    Args:
        format: it is tried before the known ones, and replaces one of the same name.
    """
    FORMATS[:] = [format, *(known for known in FORMATS if known.name != format.name)]


def format_of(path: Path, request: ReadRequest, *readers: str) -> Format:
    """The format that `request` names, or else the first that fits. It has one of the readers."""
    with faults_of(path):
        start = "" if path.is_dir() else start_of(path, request.encoding)
        names = [*(format.name for format in FORMATS), *LAYOUTS]
        formats = f"The formats that are read are {', '.join(names)}"
        if (given := request.format) and not request.layout:
            if not (fitting := [format for format in FORMATS if format.name == given.lower()]):
                raise ValueError(
                    f"there is no format {given!r}{did_you_mean(given, names)}. {formats}"
                )
        else:
            fitting = [format for format in FORMATS if format.fits(path, start)]
            fitting = fitting if path.is_dir() else fitting[:1]
        # These fit too much to be trusted before the formats that are known not to be read.
        is_loose = not fitting or fitting[0].name in ("csv", "jsonl", "hif", "tables")
        if is_loose and not request.format and (unread := unread_format(path, start)):
            raise ValueError(f"it seems to be {unread}. {formats}, and `format=` names one")
        if not fitting:
            held = ", ".join(format.title for format in FORMATS if format.folders)
            raise ValueError(f"it is a folder, but none of these: {held}")
        for format in fitting:
            if not readers or any(getattr(format, reader) for reader in readers):
                return format
        wanted = {"table": "a table", "groups": "groups"}.get(readers[0], "a graph")
        way = "; give the file in it" if fitting[0].name == "tables" else ""
        raise ValueError(f"it is {fitting[0].title}, which is not read as {wanted}{way}")


def is_table(source: Any, **file_options: Any) -> bool:
    """Whether a source holds rows rather than a ready graph.

    Args:
        source: anything that `read_graph` takes.
        file_options: such as `format` and `encoding`.

    Returns:
        True for a DataFrame, a file of a table, or a folder of tables.
    """
    if not isinstance(source, str | PathLike):
        return is_frame(source)
    format = format_of(Path(source), ReadRequest(**file_options))
    return format.table is not None or format.name == "tables"


def any_match(paths: Iterable[Path], patterns: Sequence[str]) -> bool:
    names = (path.name.lower().removesuffix(".gz") for path in paths)
    return any(fnmatch(name, pattern) for name in names for pattern in patterns)
