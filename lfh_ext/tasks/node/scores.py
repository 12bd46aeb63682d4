"""How good a classifier's answers are."""

from torch import Tensor

from .decision import Decision, f1_scores


def classification_scores(decision: Decision, logits: Tensor, labels: Tensor) -> dict[str, float]:
    """`labels` are as `Classifier.labels_of` gives them."""
    return f1_scores(labels, decision(logits)[0])
