"""Conversion to and from other libraries' graphs. None of those libraries is a requirement."""

from importlib import import_module
from typing import Any

_MODULES = {"torch_geometric": "pyg", "networkx": "networkx", "dhg": "dhg", "xgi": "xgi"}


def converter_for(source: object) -> Any:
    """The module here that reads this object, if any. It has `read_hypergraph`, and `read_graph`
    where the library has pairwise graphs."""
    packages = (base.__module__.partition(".")[0] for base in type(source).__mro__)
    name = next(filter(None, map(_MODULES.get, packages)), None)
    return name and import_module(f".{name}", __name__)
