"""LFH and its fusion networks."""

from .architecture import FUSIONS, Architecture
from .fusion import Fusion
from .hypergraph_layer import HypergraphLayer
from .lfh import LFH, Output, fit_encoder

__all__ = ["FUSIONS", "LFH", "Architecture", "Fusion", "HypergraphLayer", "Output", "fit_encoder"]
