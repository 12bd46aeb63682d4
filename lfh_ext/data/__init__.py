"""Readers, writers, converters and generated graphs.

Names load on first use, so that reading an .npz needs none of the libraries for tables.
"""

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

__all__ = [
    "Dataset",
    "Format",
    "NamedHypergraph",
    "ReadOptions",
    "ReadRequest",
    "TableEncoding",
    "as_texts",
    "column_key",
    "generate_graph",
    "is_frame",
    "is_table",
    "label_places",
    "read_candidates",
    "read_graph",
    "read_groups",
    "read_hif",
    "read_npz",
    "register_format",
    "to_dhg",
    "to_networkx",
    "to_pyg",
    "to_xgi",
    "write_hif",
]

__getattr__, __dir__ = lazy_names(__name__)
