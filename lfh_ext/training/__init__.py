"""Training, from a graph to scores, predictions and saved models."""

from .classifier import Classifier, Predictions
from .fitting import Progress
from .learned import LearnedHypergraph
from .link_prediction import LinkRun, train_links
from .link_splits import LinkSplit, split_links
from .linker import Linker
from .loop import Epoch
from .node_classification import Run, train
from .run_folder import RunFolder
from .saving import load
from .schedule import Schedule
from .splits import choose_split
from .trained import Trained

__all__ = [
    "Classifier",
    "Epoch",
    "LearnedHypergraph",
    "LinkRun",
    "LinkSplit",
    "Linker",
    "Predictions",
    "Progress",
    "Run",
    "RunFolder",
    "Schedule",
    "Trained",
    "choose_split",
    "load",
    "split_links",
    "train",
    "train_links",
]
