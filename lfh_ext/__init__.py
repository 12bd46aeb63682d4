"""Hypergraph kernels for PyTorch, and the LFH model built on them.

Names load on first use, so that `lfh --help` loads no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import data, hyperlink, kernels, models, nn, sampling, training
    from .graph import Graph
    from .incidence import Incidence

__version__ = "0.1.0"
__all__ = [
    "Graph",
    "Incidence",
    "data",
    "hyperlink",
    "kernels",
    "models",
    "nn",
    "sampling",
    "training",
]

_CLASS_MODULES = {"Graph": "graph", "Incidence": "incidence"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f".{_CLASS_MODULES.get(name, name)}", __name__)
    return getattr(module, name) if name in _CLASS_MODULES else module


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
