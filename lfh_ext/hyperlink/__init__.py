"""Hyperlink prediction: hard negatives, honest evaluation, and the groups that form next.

The figures are in `lfh_ext.hyperlink.plots`.
"""

from .evaluation import Evaluation, evaluate
from .hardness import edge_density, profiles, ratio_sweep, transfer_matrix
from .metrics import Estimate, auc
from .predictors import PREDICTORS, Predictor, load, predictor
from .report import save_report
from .sampling import METHODS, TooFewNegatives, sample_negatives
from .splits import Split, reduce_by_degree, split

__all__ = [
    "METHODS",
    "PREDICTORS",
    "Estimate",
    "Evaluation",
    "Predictor",
    "Split",
    "TooFewNegatives",
    "auc",
    "edge_density",
    "evaluate",
    "load",
    "predictor",
    "profiles",
    "ratio_sweep",
    "reduce_by_degree",
    "sample_negatives",
    "save_report",
    "split",
    "transfer_matrix",
]
