"""Formats that are not read, so that they are named rather than taken for text."""

import re
from fnmatch import fnmatch
from pathlib import Path

from .._input import suffix_of

_AS_CSV = "save it as .csv or .xlsx"
_BY_LIBRARY = "load it with its library, and pass the DataFrame or the graph"
_PICKLE, _HYPERGRAPHX = r"\x80[\x02-\x05]", r'(?s)\s*\[\s*\{.{0,200}"hypergraph_(type|meta)'

# What it is, the way out, its suffixes, and a pattern for its first bytes (as Latin-1).
_FILES = (
    ("a spreadsheet of another kind", _AS_CSV, "xls xlsb ods numbers", r"\xd0\xcf\x11\xe0"),
    ("compressed", "unpack it first", "tar tgz bz2 xz zst 7z rar", r"BZh\d1AY|\xfd7zXZ|\x1f\x8b"),
    ("a zip or a workbook", "name it .zip, .npz or .xlsx", "", r"PK\x03\x04"),
    ("a pickle, which could run code", _BY_LIBRARY, "pkl pickle pt pth gpickle", _PICKLE),
    ("one NumPy array", "give the folder of arrays", "npy", r"\x93NUMPY"),
    ("an SQLite database", "export its tables to a folder of CSV", "sqlite db", r"SQLite format"),
    ("an SQL dump", "export its tables to a folder of CSV", "sql", r"(?is).*\nINSERT INTO "),
    ("HDF5 or MATLAB", _BY_LIBRARY, "h5 hdf5 h5ad mat", r"\x89HDF|MATLAB \d"),
    ("Arrow or Feather", "save it as .parquet", "arrow feather", r"ARROW1|FEA1"),
    ("R, Stata, SPSS or SAS data", _AS_CSV, "rds rda rdata dta sav sas7bdat", r"RD[XA]\d\n"),
    ("a document or a picture", _AS_CSV, "pdf doc docx md rst png jpg", r"%PDF|\x89PNG|\{\\rtf"),
    ("a program or its settings", _AS_CSV, "py ipynb sh js yaml yml toml", r"#!/"),
    ("a pointer of Git LFS", "run git lfs pull", "", r"version https://git-lfs"),
    ("a web page", "download the file itself", "html htm", r"(?i)\s*<(!doctype html|html)"),
    ("XML", _BY_LIBRARY, "xml rdf owl", r"\s*<(\?xml|!--|!DOCTYPE|\w+(\s[^<>]*=[^<>]*)?>\s*\n)"),
    ("RDF triples", "save them as a table of edges", "nt ttl n3", r"@prefix |<\w+:\S+>\s+<\w+:"),
    ("ARFF", _AS_CSV, "arff", r"(?i)(%.*\n|\s)*@relation\s"),
    ("Pajek's format", _BY_LIBRARY, "paj", r"(?i)(%.*\n|\s)*\*(vertices|network)\s"),
    ("Graphviz's DOT", _BY_LIBRARY, "dot gv", r"\s*(strict\s+)?(di)?graph\b[^\n,]*\s*\{"),
    ("DIMACS", "save it as an edge list", "cnf", r"(c\b.*\n)*p (cnf|edge|sp) \d"),
    ("METIS's adjacency lists", "save it as an edge list", "metis graph", ""),
    ("adjacency lists", "save it as an edge list", "adjlist", ""),
    ("prose", "give the file of data", "", r"(?!#)([A-Z][a-z]*( [^\s;|]+){3,}[a-z][.!?] *\n+){2}"),
    ("LIBSVM's format", _BY_LIBRARY, "svm libsvm", r"[-+]?[\d.,]+( +\d+:[-\d.e]+){2}"),
    ("SPMF's sequences", "save one group a line", "", r"[\d ]+ -1 ([\d ]+ -1 )*-2\s"),
    ("BibTeX or RIS", _AS_CSV, "bib ris", r"\s*(@[A-Za-z]+\{|TY  - )"),
    ("hypergraphx's JSON", "save it as HIF", "hgx", _HYPERGRAPHX),
    ("XGI's older JSON", "pass xgi.read_json(path)", "", r'\s*\{\s*"(hypergraph-data|edge-dict)"'),
    ("networkx's node-link JSON", _BY_LIBRARY, "", r'\s*\{\s*"(directed|multigraph|links)"\s*:'),
)
_FOLDERS = {
    "a dataset of OGB": "num-node-list.csv*",
    "a TU dataset of many graphs": "*_graph_indicator.txt",
    "Planetoid's pickles": "ind.*.graph",
    "HyperGCN's pickles": "hypergraph.pickle",
}


def unread_format(path: Path, start: str) -> str | None:
    """What the file or folder seems to be, and the way out, if it is one of these."""
    if path.is_dir():
        names = [file.name for place in (path, path / "raw") for file in place.glob("*")]
        found = (t for t, pattern in _FOLDERS.items() if any(fnmatch(n, pattern) for n in names))
        return next((f"{title}; {_BY_LIBRARY}" for title in found), None)
    suffix = suffix_of(path)[1:]
    by_start = [entry for entry in _FILES if entry[3] and re.match(entry[3], start)]
    by_name = [entry for entry in _FILES if suffix in entry[2].split()]
    return next((f"{title}; {way}" for title, way, *_ in by_name + by_start), None)
