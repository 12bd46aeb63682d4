"""Training, from a graph to scores, predictions and saved models."""

from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from .estimators import LFHClassifier, LFHLinker

__all__ = [
    "Classifier",
    "Epoch",
    "LFHClassifier",
    "LFHLinker",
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


def __getattr__(name: str) -> Any:
    """The estimators load scikit-learn and pandas, which the command is faster without."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import estimators

    return getattr(estimators, name)
