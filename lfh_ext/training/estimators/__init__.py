"""LFH in scikit-learn's manner, on DataFrames, paths and graphs."""

from .classifier import LFHClassifier
from .linker import LFHLinker

__all__ = ["LFHClassifier", "LFHLinker"]
