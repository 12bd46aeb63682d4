"""LFH, and ready hypergraph networks. LFH's names load on first use, with their libraries."""

from typing import TYPE_CHECKING

from .._lazy import lazy_names
from .hypergraph import (
    EDHNN,
    HGNN,
    HGNNP,
    HNHN,
    AllDeepSets,
    AllSetTransformer,
    HyperedgeTransformer,
    HyperGCN,
    HypergraphNetwork,
    UniGAT,
    UniGCN,
    UniGCNII,
    UniGIN,
    UniSAGE,
)

if TYPE_CHECKING:
    from .architecture import FUSIONS, Architecture
    from .fusion import Fusion
    from .hypergraph_layer import HypergraphLayer
    from .lfh import LFH, Output, fit_encoder

__all__ = [
    "EDHNN",
    "FUSIONS",
    "HGNN",
    "HGNNP",
    "HNHN",
    "LFH",
    "AllDeepSets",
    "AllSetTransformer",
    "Architecture",
    "Fusion",
    "HyperGCN",
    "HyperedgeTransformer",
    "HypergraphLayer",
    "HypergraphNetwork",
    "Output",
    "UniGAT",
    "UniGCN",
    "UniGCNII",
    "UniGIN",
    "UniSAGE",
    "fit_encoder",
]

__getattr__, __dir__ = lazy_names(__name__)
