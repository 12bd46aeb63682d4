"""Trees and perceptrons that vote on the odds of a right answer against each kind of wrong one."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .nets import FOLDS, Arrays, net_odds, train_nets
from .trees import Trees, train_trees

_FEWEST_OF_A_KIND = 40


class Examples(NamedTuple):
    features: np.ndarray
    kinds: np.ndarray
    """0 for a right answer; from 1 up, the kinds of wrong one."""
    weights: np.ndarray
    keys: np.ndarray
    """Fingerprints, which keep a group that is in several rehearsals in one fold."""

    @classmethod
    def join(cls, parts: Iterable["Examples"]) -> "Examples | None":
        """Without the kinds that are too rare to learn; None if that leaves nothing to tell."""
        columns = list(zip(*parts, strict=True))
        if not columns:
            return None
        features, kinds, weights, keys = map(np.concatenate, columns)
        kinds = kinds.astype(np.intp)
        enough = np.bincount(kinds) >= _FEWEST_OF_A_KIND
        if not (enough[0] and enough[1:].any()):
            return None
        kept = enough[kinds]
        rows = slice(None) if kept.all() else kept
        return cls(features[rows], kinds[rows], weights[rows], keys[rows])

    @property
    def folds(self) -> np.ndarray:
        return (self.keys % FOLDS).astype(np.intp)


class Committee:
    def __init__(self, learned: Arrays) -> None:
        self.learned, self.kinds = learned, learned["kinds"]
        self._trees = [
            Trees(learned[f"trees{kind}"]) for kind in self.kinds if f"trees{kind}" in learned
        ]

    @classmethod
    def train(cls, examples: Examples, rng: np.random.Generator, with_trees: bool) -> "Committee":
        features, kinds, weights, _ = examples
        present, numbers = np.unique(kinds, return_inverse=True)
        learned = {
            "kinds": present[1:],
            **train_nets(features, numbers, weights, examples.folds, rng),
        }
        for kind in present[1:] if with_trees else ():
            rows = (kinds == 0) | (kinds == kind) if len(present) > 2 else slice(None)
            seed = int(rng.integers(2**31))
            learned[f"trees{kind}"] = train_trees(
                features[rows], kinds[rows] == 0, weights[rows], seed
            )
        return cls(learned)

    def odds(self, features: np.ndarray) -> np.ndarray:
        """[examples, kinds of wrong answer], as logs."""
        odds = net_odds(features, self.learned).mean(axis=0)
        if not self._trees:
            return odds
        return (odds + np.column_stack([trees(features) for trees in self._trees])) / 2

    def unbiased_odds(self, features: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """The same for training examples, each from the perceptron that never saw it."""
        return net_odds(features, self.learned)[folds, np.arange(len(folds))]
