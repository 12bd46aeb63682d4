"""From logits to labels and calibrated confidence, fitted to validation nodes."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...stages.family import Family
from .thresholds import best_offsets

_PRIOR_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
_THRESHOLDS = (0.5, 0.4, 0.3, 0.2, 0.1)
_COST_OF_A_DEPARTURE = 2.0
"""In nats: of leaving the classes' frequencies out, and of a temperature of e or 1 / e."""
_FEWEST_TO_ADAPT, _FEWEST_OF_A_CLASS, _MOST_CLASSES_TO_ADAPT, _STANDARD_ERRORS = 200, 10, 1000, 3.5
_BALANCED = 0.1
"""Where no class's log share is further from 0, the likeliest class is chosen."""
_LUCK = 2.0
"""The nats of validation loss that tuning can save by chance."""
_LEAST_TRUST = 0.02
"""Above 0, so that the probabilities still rank the nodes."""


class Decision(NamedTuple):
    """Training weighs classes alike, so its logits lack the classes' frequencies.

    Attributes:
        log_shares: [C], of each class among the training labels, as the weights undid them.
        calibration: how much of `log_shares` makes the probabilities true.
        offsets: [C], added to the calibrated logits when a class is chosen, in favour of rare ones.
        threshold: None for one label a node; else the probability from which a label is given.
        at_least_one: whether every training node had a label, so that each node gets one.
        trust: the logits' share of the probabilities. The rest goes to `base_rates` [C], since a
            few validation nodes that happen to be right are no proof of skill.
        shift: [C], added to the logits by `adapted`.
    """

    temperature: float
    log_shares: list[float]
    calibration: float = 0.0
    offsets: list[float] | None = None
    threshold: float | None = None
    at_least_one: bool = True
    trust: float = 1.0
    base_rates: list[float] | None = None
    shift: list[float] | None = None

    @classmethod
    def fit(
        cls,
        logits: Tensor,
        labels: Tensor,
        log_shares: Tensor,
        at_least_one: bool,
        evidence: float = 0.0,
        class_sizes: Tensor | None = None,
        others: Tensor | None = None,
    ) -> "Decision":
        """From validation nodes.

        Args:
            evidence: of skill, from elsewhere, in nats.
            class_sizes: [C] in training, for one label a node. `log_shares` overstate rare classes.
            others: the logits of nodes without a known label.
        """

        def score(decision: Decision) -> float:
            return sum(f1_scores(labels, decision(logits)[0]).values())

        if labels.dim() == 2:
            loss, temperature = _best_temperature(logits, labels, 0 * log_shares)
            base, rates = (
                cls(temperature, log_shares.tolist()),
                (labels.sum(0) + 0.5) / (len(labels) + 1),
            )
            options = [base._replace(threshold=t, at_least_one=at_least_one) for t in _THRESHOLDS]
        else:
            fits = {
                share: _best_temperature(logits, labels, share * log_shares)
                for share in _PRIOR_SHARES
            }
            share = min(fits, key=lambda one: fits[one][0] + _COST_OF_A_DEPARTURE * (1 - one))
            (loss, temperature), rates = fits[share], log_shares.softmax(0)
            if class_sizes is not None:
                rates = F.normalize(class_sizes.clamp(min=0.5), p=1, dim=0)
            base = cls(temperature, log_shares.tolist(), share, base_rates=rates.tolist())
            others = logits[:0] if others is None else others
            base = base.adapted(logits, labels, others)
            if base.shift or log_shares.abs().max() > _BALANCED:
                chances, unlabelled = base._chances(logits), base._chances(others)
                offsets = best_offsets(chances, unlabelled, labels, log_shares)
                base = base._replace(offsets=offsets.tolist())
            options = [base]
        # As the James-Stein estimator does, this shrinks by the evidence against no skill.
        blind = Family.of(labels).logits(rates).expand_as(logits)
        evidence += float(Family.of(labels).smoothed_losses(blind, labels).sum()) - loss
        trust = max(_LEAST_TRUST, 1 - _LUCK / max(evidence, _LUCK))
        return max(options, key=score)._replace(trust=trust, base_rates=rates.tolist())

    def adapted(self, logits: Tensor, labels: Tensor, others: Tensor) -> "Decision":
        """For labels that were not drawn at random, such as equally many of each class.

        It takes one step of Saerens et al.'s (2002) EM, if the mean probabilities of the `others`
        differ beyond doubt from those of the validation nodes at the training nodes' class shares.
        """
        if self.threshold is not None or min(len(labels), len(others)) < _FEWEST_TO_ADAPT:
            return self
        sizes, chances = labels.bincount(minlength=logits.shape[1]), self.probabilities(logits)
        if sizes.min() < _FEWEST_OF_A_CLASS or len(sizes) > _MOST_CLASSES_TO_ADAPT:
            return self
        weights = (torch.tensor(self.base_rates) / sizes)[labels]
        means = torch.zeros(len(sizes), len(sizes)).index_add(0, labels, chances) / sizes[:, None]
        expected, found = weights @ chances, self.probabilities(others)
        variance = weights.square() @ (chances - means[labels]).square() + found.var(0) / len(found)
        if ((found.mean(0) - expected).abs() <= _STANDARD_ERRORS * variance.sqrt()).all():
            return self
        return self._replace(shift=(found.mean(0) / expected).log().tolist())

    def refitted(self, labels: Tensor, log_shares: Tensor, was_known: Tensor) -> "Decision":
        """For a model of further training `labels`, whose classes [C] may include new ones."""
        sizes = labels.sum(0) if labels.dim() == 2 else labels.bincount(minlength=len(log_shares))
        shift, offsets = torch.zeros(2, len(sizes))
        shift[was_known], offsets[was_known] = (
            torch.tensor(earlier or 0.0) for earlier in (self.shift, self.offsets)
        )
        rates = (sizes / len(labels)).clamp(1e-6, 1 - 1e-6)
        arrays = {"log_shares": log_shares, "base_rates": rates, "shift": shift, "offsets": offsets}
        return Decision(**self._asdict() | {name: rows.tolist() for name, rows in arrays.items()})

    def probabilities(self, logits: Tensor) -> Tensor:
        chances = self._chances(logits)
        return (
            chances
            if self.base_rates is None
            else logits.new_tensor(self.base_rates).lerp(chances, self.trust)
        )

    def _chances(self, logits: Tensor) -> Tensor:
        if self.threshold is not None:
            return (logits / self.temperature).sigmoid()
        return self._calibrated(logits).softmax(1)

    def __call__(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Classes [n] or 0 and 1 [n, C], and the chance that each row's are exactly right."""
        if self.threshold is None:
            chosen = (self._calibrated(logits) + logits.new_tensor(self.offsets or 0)).argmax(1)
        else:
            chosen = (self._chances(logits) >= self.threshold).long()
            if self.at_least_one:
                chosen.scatter_(1, logits.argmax(1, keepdim=True), 1)
        return chosen, self.confidence(logits, chosen)

    def confidence(self, logits: Tensor, chosen: Tensor) -> Tensor:
        chances = self.probabilities(logits)
        if self.threshold is None:
            return chances.gather(1, chosen[:, None])[:, 0]
        return chances.where(chosen > 0, 1 - chances).prod(1)

    def _calibrated(self, logits: Tensor) -> Tensor:
        shares, shift = logits.new_tensor(self.log_shares), logits.new_tensor(self.shift or 0)
        return logits / self.temperature + self.calibration * shares + shift


def f1_scores(labels: Tensor, predictions: Tensor) -> dict[str, float]:
    """The macro mean is over classes that occur in either. With one label, micro-F1 is accuracy."""
    if labels.dim() == 2:
        true, given, right = labels.sum(0), predictions.sum(0), (labels * predictions).sum(0)
    else:
        classes, (labels, predictions) = torch.stack([labels, predictions]).unique(
            return_inverse=True
        )
        parts = (labels, predictions, labels[labels == predictions])
        true, given, right = (part.bincount(minlength=len(classes)) for part in parts)
    sizes = (true + given).double()
    return {
        "macro_f1": float((2 * right / sizes)[sizes > 0].mean().nan_to_num(1.0)),
        "micro_f1": float((2 * right.sum() / sizes.sum()).nan_to_num(1.0)),
    }


def leave_one_out_evidence(x: Tensor, labels: Tensor) -> float:
    """The nats by which ridge regression predicts each label from the others better than a
    constant does. A handful of validation nodes cannot show that labels are learnable; these can.

    Args:
        x, labels: [n, F] features, and rows of 0 and 1.
    """
    x, targets = (F.normalize(x - x.mean(0)).double(), (labels - labels.mean(0)).double())
    inverse = torch.linalg.inv(x @ x.T + torch.eye(len(x)))
    predicted = targets - inverse @ targets / inverse.diagonal()[:, None]
    agreement = float(F.cosine_similarity(predicted.flatten(), targets.flatten(), dim=0))
    return -len(x) / 2 * math.log1p(-(min(max(agreement, 0), 0.999) ** 2))


def _best_temperature(logits: Tensor, labels: Tensor, offsets: Tensor) -> tuple[float, float]:
    """The least loss in all, and the temperature that gives it."""
    from scipy.optimize import minimize_scalar

    def loss(inverse: float) -> float:
        scaled = logits.double() * inverse + offsets
        return float(Family.of(labels).smoothed_losses(scaled, labels).sum())

    found = minimize_scalar(
        lambda log: loss(math.exp(log)) + _COST_OF_A_DEPARTURE * log**2,
        bounds=(-4, 4),
        method="bounded",
        options={"xatol": 1e-3},
    )
    return loss(math.exp(found.x)), math.exp(-found.x)
