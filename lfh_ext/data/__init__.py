"""Readers, and generated graphs."""

from .generated import generate_graph
from .groups import read_candidates, read_groups
from .hypergraph import NamedHypergraph
from .npz import read_npz

__all__ = ["NamedHypergraph", "generate_graph", "read_candidates", "read_groups", "read_npz"]
