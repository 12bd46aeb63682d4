"""LFH in scikit-learn's manner, on DataFrames, paths and graphs."""

from .classifier import LFHClassifier
from .linker import LFHLinker
from .regressor import LFHRegressor

__all__ = ["LFHClassifier", "LFHLinker", "LFHRegressor"]
