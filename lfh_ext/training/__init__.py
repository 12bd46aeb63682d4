"""Training, from a graph to scores and predictions."""

from .classifier import Classifier, Predictions
from .fitting import Progress
from .learned import LearnedHypergraph
from .loop import Epoch
from .node_classification import Run, train
from .schedule import Schedule
from .splits import choose_split
from .trained import Trained
