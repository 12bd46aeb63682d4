"""Readers, and generated graphs."""

from .generated import generate_graph
from .npz import read_npz

__all__ = ["generate_graph", "read_npz"]
