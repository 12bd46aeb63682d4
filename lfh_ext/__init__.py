"""Hypergraph kernels for PyTorch, and the LFH model built on them.

Names load on first use, so that `lfh --help` loads no torch.
"""

from typing import TYPE_CHECKING

from ._lazy import lazy_names

if TYPE_CHECKING:
    from . import data, hyperlink, kernels, models, nn, sampling, training, transforms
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
    "transforms",
]

__getattr__, __dir__ = lazy_names(__name__)
