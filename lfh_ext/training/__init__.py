"""Training, from a graph to scores and predictions."""

from .loop import Batch, Epoch, Schedule, Subgraph, fit
from .node_classification import Run, train
from .run_folder import RunFolder
from .scaling import FeatureScaler
from .splits import choose_split

__all__ = [
    "Batch",
    "Epoch",
    "FeatureScaler",
    "Run",
    "RunFolder",
    "Schedule",
    "Subgraph",
    "choose_split",
    "fit",
    "train",
]
