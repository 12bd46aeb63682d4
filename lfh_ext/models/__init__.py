"""LFH, and ready hypergraph networks. LFH's names load on first use, with their libraries."""

from typing import TYPE_CHECKING

from .._lazy import lazy_names
from .hypergraph.allset import AllDeepSets, AllSetTransformer
from .hypergraph.convolutions import HGNN, HGNNP, HNHN, HyperGCN, UniGAT, UniGCN, UniGIN, UniSAGE
from .hypergraph.network import HypergraphNetwork
from .hypergraph.residual import EDHNN, HyperedgeTransformer, UniGCNII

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
