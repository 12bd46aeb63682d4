"""Scores, and calibrated confidence."""

import torch.nn.functional as F
from scipy.optimize import minimize_scalar
from sklearn.metrics import f1_score
from torch import Tensor


def f1_scores(labels: Tensor, predictions: Tensor) -> dict[str, float]:
    """With one label for each node, micro-F1 is the accuracy."""
    return {
        f"{kind}_f1": float(f1_score(labels.numpy(), predictions.numpy(), average=kind))
        for kind in ("macro", "micro")
    }


def fit_temperature(logits: Tensor, labels: Tensor) -> float:
    """What to divide logits by so that their softmax is calibrated, from validation nodes.

    As in Platt scaling, the targets are smoothed by one made-up error, so that a small set which
    happens to be all right does not claim certainty.
    """
    smoothing = 2 / (len(labels) + 2)

    def loss(inverse: float) -> float:
        return float(F.cross_entropy(logits.double() * inverse, labels, label_smoothing=smoothing))

    return 1 / float(minimize_scalar(loss, bounds=(0.02, 20), method="bounded").x)
