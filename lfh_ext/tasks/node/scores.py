"""How good a classifier's answers are."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...graph import Graph
from ..base import Parts
from ..diagnostics.scoring import Answers, Scores, Scoring, ranking_quality
from .classifier import Classifier
from .decision import f1_scores

_LEAST_PROBABILITY = 1e-7
"""In the log loss, which a class that training never saw would otherwise make infinite."""


class ClassScoring(Scoring[Classifier]):
    """Its answers are the chosen labels and the probabilities."""

    linear_name, simplest_name = "logistic regression", "the commonest class"

    def metrics(self, graph: Graph, parts: Parts) -> dict[str, Any]:
        """With the scores of each class, and the temperature."""
        found = super().metrics(graph, parts)
        found["classes"] = {
            name: self.by_class(self.targets(graph, nodes), self.answers(logits))
            for name, (nodes, logits) in parts.items()
            if name != "train" and len(nodes)
        }
        if self.positive is not None:
            found["positive_class"] = str(self.trained.classes[self.positive])
        return found | {"temperature": self.trained.decision.temperature}

    @cached_property
    def positive(self) -> int | None:
        """Of two classes, the one that is rarer in training; of equals, the second."""
        if self.trained.train_labels.dim() == 2 or len(self._shares) != 2:
            return None
        return int(self._shares[1] <= self._shares[0])

    def answers(self, logits: Tensor) -> Answers:
        return self.trained.decision(logits)[0], self.trained.decision.probabilities(logits)

    def simplest(self, count: int) -> Answers:
        chosen = self._shares.argmax()
        if self.trained.train_labels.dim() == 2:
            chosen = (self._shares > 0.5).long().index_fill(0, chosen, 1)
        return chosen.expand(count, *chosen.shape), self._shares.expand(count, -1)

    def scores(self, targets: Tensor, answers: Answers) -> Scores:
        """AUC and average precision are means over the classes that some rows have and some lack;
        of two classes, they are the `positive` one's."""
        columns = range(len(self._shares)) if self.positive is None else [self.positive]
        ranked = [one for one in _rankings(targets, answers[1], columns) if one]
        means = {key: float(np.mean([one[key] for one in ranked])) for key in [*ranked, {}][0]}
        log_loss = float(self.losses(targets, answers).mean())
        return f1_scores(targets, answers[0]) | means | {"log_loss": log_loss}

    def losses(self, targets: Tensor, answers: Answers) -> Tensor:
        """The log loss; of several labels, its mean over them."""
        chances = answers[1]
        if targets.dim() == 2:
            right = chances.where(targets > 0, 1 - chances)
        else:
            right = chances.gather(1, targets.clamp(max=chances.shape[1] - 1)[:, None])
            right = right * (targets < chances.shape[1])[:, None]
        return -right.double().clamp(min=_LEAST_PROBABILITY).log().mean(1)

    def by_class(self, targets: Tensor, answers: Answers) -> list[dict[str, Any]]:
        """None stands for an undefined score, and as a class for all those that training lacked."""
        (chosen, chances), count = answers, len(self._shares)
        if targets.dim() == 2:
            counts = [F.pad(part.sum(0), (0, 1)) for part in (targets, chosen, targets * chosen)]
        else:
            parts = (targets.clamp(max=count), chosen, chosen[chosen == targets])
            counts = [part.bincount(minlength=count + 1) for part in parts]
        names = [*map(str, self.trained.classes), None]
        rankings = [*_rankings(targets, chances, range(count)), {}]
        return [
            {
                "class": name,
                "support": true,
                "precision": right / given if given else None,
                "recall": right / true if true else None,
                **{key: ranking.get(key) for key in ("auc", "average_precision")},
            }
            for name, ranking, (true, given, right) in zip(
                names, rankings, torch.stack(counts, 1).tolist(), strict=True
            )
            if true or name is not None
        ]

    @cached_property
    def _shares(self) -> Tensor:
        """[C], of the training nodes."""
        labels, count = self.trained.train_labels, len(self.trained.classes)
        sizes = labels.sum(0) if labels.dim() == 2 else labels.bincount(minlength=count)
        return sizes / len(labels)


def _rankings(targets: Tensor, chances: Tensor, columns: Any) -> list[Scores]:
    labels, scores = targets.numpy(), chances.numpy()
    truths = (labels[:, column] > 0 if labels.ndim == 2 else labels == column for column in columns)
    return [ranking_quality(true, scores[:, c]) for true, c in zip(truths, columns, strict=True)]
