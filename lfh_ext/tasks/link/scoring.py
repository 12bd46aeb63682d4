"""The paper's logistic regression on a pair's Hadamard product, and how it is scored."""

import torch
from torch import Tensor

from ..diagnostics.scoring import ranking_quality
from .negatives import Pairs

Regression = tuple[Tensor, Tensor]
"""A weight [D], and a bias."""

_INVERSE_PENALTIES = (0.01, 0.1, 1.0, 10.0)


def fit_regression(train_x: Tensor, train: Pairs, x: Tensor, val: Pairs) -> Regression:
    """Each set of pairs names rows of the embeddings before it. Validation picks the penalty."""
    from sklearn.linear_model import LogisticRegression

    products, labels = train_x[train.nodes].prod(1), train.labels.numpy()
    scale = products.std().clamp(min=1e-12)

    def fitted(inverse_penalty: float) -> Regression:
        # As weights, since scikit-learn's versions have different names for the penalty.
        weights = inverse_penalty * balanced_weights(train.labels).double().numpy()
        model = LogisticRegression(solver="newton-cholesky")
        model.fit((products / scale).double().numpy(), labels, weights)
        return torch.tensor(model.coef_[0]).float() / scale, torch.tensor(model.intercept_).float()

    return max(map(fitted, _INVERSE_PENALTIES), key=lambda found: link_scores(x, found, val)["auc"])


def pair_logits(x: Tensor, regression: Regression, pairs: Tensor) -> Tensor:
    weight, bias = regression
    return torch.cat([x[part].prod(1) @ weight + bias for part in pairs.split(2**16)])


def link_scores(x: Tensor, regression: Regression, pairs: Pairs) -> dict[str, float]:
    return ranking_scores(pairs, pair_logits(x, regression, pairs.nodes))


def ranking_scores(pairs: Pairs, scores: Tensor) -> dict[str, float]:
    return ranking_quality(pairs.labels.numpy() > 0, scores.numpy())


def balanced_weights(labels: Tensor) -> Tensor:
    """Links weigh as much in all as negatives, and the mean is 1."""
    return (len(labels) / 2 / labels.bincount())[labels]
