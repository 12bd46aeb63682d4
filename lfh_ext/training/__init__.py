"""Training, from data to scores, answers and saved models. `pipeline.py` is the way in."""

from typing import TYPE_CHECKING

from .._lazy import lazy_names
from ..engine.loop import Epoch
from ..engine.schedule import Schedule
from ..engine.trainer import Progress
from ..models.explanation import LearnedHypergraph
from ..tasks.base import Run, Task
from ..tasks.link.linker import Linker
from ..tasks.link.splits import LinkSplit, split_links
from ..tasks.node.classifier import Classifier, Predictions
from ..tasks.node.splits import choose_split
from ..tasks.regression.regressor import Estimates, Regressor
from ..tasks.trained import Trained
from .importances import column_effects, column_importances
from .pipeline import run_task, train, train_links
from .run_folder import RunFolder
from .saving import load

if TYPE_CHECKING:
    from .estimators.classifier import LFHClassifier
    from .estimators.linker import LFHLinker
    from .estimators.regressor import LFHRegressor

__all__ = [
    "Classifier",
    "Epoch",
    "Estimates",
    "LFHClassifier",
    "LFHLinker",
    "LFHRegressor",
    "LearnedHypergraph",
    "LinkSplit",
    "Linker",
    "Predictions",
    "Progress",
    "Regressor",
    "Run",
    "RunFolder",
    "Schedule",
    "Task",
    "Trained",
    "choose_split",
    "column_effects",
    "column_importances",
    "load",
    "run_task",
    "split_links",
    "train",
    "train_links",
]

# The estimators load pandas, which the command is faster without.
__getattr__, __dir__ = lazy_names(__name__)
