"""Layers on the kernels. Each can be used alone."""

from .allset_attention import AllSetAttention
from .allset_conv import AllSetConv
from .candidate_search import CandidateSearch
from .candidates import Candidates
from .cross_relation_conv import CrossRelationConv
from .gat_conv import GATConv
from .gcn_conv import GCNConv
from .hgnn_conv import HGNNConv, HGNNPConv
from .hgt_conv import HGTConv
from .hyperedge_construction import HyperedgeConstruction, Hypergraph
from .hyperedge_update import HyperedgeUpdate
from .hypergraph_conv import HypergraphConv
from .relational_conv import RelationalConv
from .typed_attention import TypedAttention
from .typed_linear import TypedLinear
from .united_loss import UnitedLoss

__all__ = [
    "AllSetAttention",
    "AllSetConv",
    "CandidateSearch",
    "Candidates",
    "CrossRelationConv",
    "GATConv",
    "GCNConv",
    "HGNNConv",
    "HGNNPConv",
    "HGTConv",
    "HyperedgeConstruction",
    "HyperedgeUpdate",
    "Hypergraph",
    "HypergraphConv",
    "RelationalConv",
    "TypedAttention",
    "TypedLinear",
    "UnitedLoss",
]
