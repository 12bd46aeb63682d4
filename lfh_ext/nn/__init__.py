"""Layers on the kernels. Each can be used alone."""

from .candidates import Candidates
from .feature_projection import FeatureProjection
from .hyperedge_construction import HyperedgeConstruction, Hypergraph
from .hyperedge_update import HyperedgeUpdate
from .relational_conv import RelationalConv
from .typed_attention import TypedAttention
from .typed_linear import TypedLinear
from .united_loss import UnitedLoss

__all__ = [
    "Candidates",
    "FeatureProjection",
    "HyperedgeConstruction",
    "HyperedgeUpdate",
    "Hypergraph",
    "RelationalConv",
    "TypedAttention",
    "TypedLinear",
    "UnitedLoss",
]
