"""Layers on the kernels. Each can be used alone; LFH's own load on first use."""

from typing import TYPE_CHECKING

from .._lazy import lazy_names
from .hypergraph.allset import AllDeepSetsConv, AllSetTransformerConv
from .hypergraph.allset_conv import AllSetAttention, AllSetConv
from .hypergraph.edhnn_conv import EDHNNConv
from .hypergraph.hgnn_conv import HGNNConv, HGNNPConv
from .hypergraph.hnhn_conv import HNHNConv
from .hypergraph.hypergcn_conv import HyperGCNConv, HyperGCNGraph
from .hypergraph.hypergraph_conv import HypergraphConv
from .hypergraph.layer import HypergraphModule, Structure
from .hypergraph.mlp import MLP
from .hypergraph.set_attention import SetAttentionConv
from .hypergraph.sparse_linear import Features, SparseFeatures, SparseLinear
from .hypergraph.unignn import UniGATConv, UniGCNConv, UniGCNIIConv, UniGINConv, UniSAGEConv

if TYPE_CHECKING:
    from .lfh.candidate_search import CandidateSearch
    from .lfh.candidates import Candidates
    from .lfh.hyperedge_construction import HyperedgeConstruction, HyperedgeUpdate, Hypergraph
    from .lfh.label_carrying import LabelCarrying
    from .lfh.long_range import LongRangePropagation
    from .lfh.prediction_spreading import PredictionSpreading
    from .lfh.typed_attention import TypedAttention
    from .lfh.united_loss import UnitedLoss
    from .pairwise.convolutions import CrossRelationConv, GATConv, GCNConv, HGTConv, RelationalConv
    from .pairwise.typed_linear import TypedLinear

__all__ = [
    "MLP",
    "AllDeepSetsConv",
    "AllSetAttention",
    "AllSetConv",
    "AllSetTransformerConv",
    "CandidateSearch",
    "Candidates",
    "CrossRelationConv",
    "EDHNNConv",
    "Features",
    "GATConv",
    "GCNConv",
    "HGNNConv",
    "HGNNPConv",
    "HGTConv",
    "HNHNConv",
    "HyperGCNConv",
    "HyperGCNGraph",
    "HyperedgeConstruction",
    "HyperedgeUpdate",
    "Hypergraph",
    "HypergraphConv",
    "HypergraphModule",
    "LabelCarrying",
    "LongRangePropagation",
    "PredictionSpreading",
    "RelationalConv",
    "SetAttentionConv",
    "SparseFeatures",
    "SparseLinear",
    "Structure",
    "TypedAttention",
    "TypedLinear",
    "UniGATConv",
    "UniGCNConv",
    "UniGCNIIConv",
    "UniGINConv",
    "UniSAGEConv",
    "UnitedLoss",
]

__getattr__, __dir__ = lazy_names(__name__)
