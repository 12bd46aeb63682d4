"""Readers, writers, converters and generated graphs.

Names load on first use, so that reading an .npz needs none of the libraries for tables.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .dataset import Dataset, ReadOptions
    from .generated import generate_graph
    from .groups import read_candidates, read_groups
    from .hif import read_hif, write_hif
    from .hypergraph import NamedHypergraph
    from .npz import read_npz
    from .peers.dhg import to_dhg
    from .peers.networkx import to_networkx
    from .peers.pyg import to_pyg
    from .peers.xgi import to_xgi
    from .reading import read_graph
    from .tables.encoding import TableEncoding

__all__ = [
    "Dataset",
    "NamedHypergraph",
    "ReadOptions",
    "TableEncoding",
    "generate_graph",
    "read_candidates",
    "read_graph",
    "read_groups",
    "read_hif",
    "read_npz",
    "to_dhg",
    "to_networkx",
    "to_pyg",
    "to_xgi",
    "write_hif",
]

_MODULES = {
    "dataset": ("Dataset", "ReadOptions"),
    "generated": ("generate_graph",),
    "groups": ("read_candidates", "read_groups"),
    "hif": ("read_hif", "write_hif"),
    "hypergraph": ("NamedHypergraph",),
    "npz": ("read_npz",),
    "reading": ("read_graph",),
    "tables.encoding": ("TableEncoding",),
    **{f"peers.{peer}": (f"to_{peer}",) for peer in ("dhg", "networkx", "pyg", "xgi")},
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
