"""Readers, writers, converters and generated graphs.

Names load on first use, so that reading an .npz needs none of the libraries for tables.
"""

# ruff: noqa: F401
from typing import TYPE_CHECKING

from .._lazy import lazy_names

if TYPE_CHECKING:
    from ._input import is_frame
    from .convert.dhg import to_dhg
    from .convert.networkx import to_networkx
    from .convert.pyg import to_pyg
    from .convert.xgi import to_xgi
    from .dataset import Dataset
    from .formats.hif import read_hif, write_hif
    from .formats.npz import read_npz
    from .generated import generate_graph
    from .graphs import read_graph
    from .groups import read_candidates, read_groups
    from .hypergraph import NamedHypergraph
    from .options import ReadOptions, ReadRequest
    from .read import Format, is_table, register_format
    from .tables.encoding import TableEncoding
    from .tables.new_rows import label_places
    from .tables.table import as_texts, column_key

_MODULES = {
    "_input": ("is_frame",),
    "dataset": ("Dataset",),
    "options": ("ReadOptions", "ReadRequest"),
    "generated": ("generate_graph",),
    "graphs": ("read_graph",),
    "groups": ("read_candidates", "read_groups"),
    "formats.hif": ("read_hif", "write_hif"),
    "formats.npz": ("read_npz",),
    "hypergraph": ("NamedHypergraph",),
    "read": ("Format", "is_table", "register_format"),
    "tables.encoding": ("TableEncoding",),
    "tables.new_rows": ("label_places",),
    "tables.table": ("as_texts", "column_key"),
    **{f"convert.{peer}": (f"to_{peer}",) for peer in ("dhg", "networkx", "pyg", "xgi")},
}
__all__ = sorted(name for names in _MODULES.values() for name in names)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
