"""Completing retail baskets, beside the recommenders. ALS needs `implicit`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix

from lfh_ext import hyperlink
from lfh_ext._item_models import climb
from lfh_ext.hyperlink import Groups, Predictor, Split

from .common import Cases, Record, print_table, read

HIDDEN_IN_EACH = 10


class Popularity(Predictor):
    def score_nodes(self, partial: csr_array) -> np.ndarray:
        groups, weights = self.log.weighted(decay=5)
        return np.tile(weights @ groups.matrix(), (partial.shape[0], 1))


@dataclass(eq=False)
class ALS(Predictor):
    factors: int = 128
    alpha: float = 10
    regularization: float = 30
    decay: float = 0

    def learn(self) -> None:
        from implicit.cpu.als import AlternatingLeastSquares

        settings = {"alpha": self.alpha, "regularization": self.regularization}
        self.model = AlternatingLeastSquares(self.factors, random_state=self.seed, **settings)
        groups, weights = self.log.weighted(self.decay, repeats=False)
        confidence = csr_matrix(groups.matrix() * weights[:, None], dtype=np.float32)
        self.model.fit(confidence, show_progress=False)

    def score_nodes(self, partial: csr_array) -> np.ndarray:
        """What `recalculate_user` gives, with a system of the basket's size (Woodbury)."""
        items = self.model.item_factors
        ridge = items.T @ items + self.regularization * np.eye(self.factors, dtype=np.float32)
        kernel, scores = items @ np.linalg.solve(ridge, items.T), []
        for own in np.split(partial.indices, partial.indptr[1:-1]):
            system = np.eye(len(own)) + (self.alpha - 1) * kernel[np.ix_(own, own)]
            scores.append(np.linalg.solve(system, np.full(len(own), self.alpha)) @ kernel[own])
        return np.array(scores)


MODELS: dict[str, type[Predictor]] = {"popularity": Popularity, "ALS": ALS}
MODELS |= {name: hyperlink.PREDICTORS[name] for name in ("item_knn", "ease", "auto")}
ALS_GRID = {
    "alpha": (5, 10, 20, 40, 80, 160, 320),
    "regularization": (3, 10, 30, 100, 300),
    "decay": (0, 1, 3),
    "factors": (64, 128, 256, 512),
}
"""The others validate their own settings."""


def cases(data: Path) -> Cases:
    return {label: partial(_measure, data, label) for label in MODELS}


def _hits(model: Predictor, split: Split, hidden_in_each: int) -> float:
    test = Groups.of(split.test)
    asked, hidden = test[np.tile(np.arange(len(test)), hidden_in_each)].hide_one(
        np.random.default_rng(0)
    )
    return float(
        (model.complete(asked.incidence())[0].numpy() == hidden[:, None]).any(axis=1).mean()
    )


def _measure(data: Path, label: str) -> Record:
    log, settings = read(data, "retail"), dict[str, Any]()
    split = hyperlink.split(log.incidence, log.times)
    if label == "ALS":
        inner = hyperlink.split(split.past, split.times)
        settings = climb(
            lambda **how: _hits(ALS(**how).fit(inner.past, inner.times), inner, 3), ALS_GRID
        )
    start = process_time()
    _hits(model := MODELS[label](**settings).fit(split.past, split.times), split, 1)
    seconds = process_time() - start
    return {
        "hits_at_10": _hits(model, split, HIDDEN_IN_EACH),
        "seconds": seconds,
        "settings": settings | {k: v.item() for k, v in model.learned.items() if not v.ndim},
    }


def show(results: dict[str, Record]) -> None:
    rows = [[label, of["hits_at_10"], f"{of['seconds']:.1f}"] for label, of in results.items()]
    print_table(["retail", "hits at 10", "CPU seconds to fit, and complete each basket"], rows)
