"""Predictors against samplers, and at completing groups, on one split."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np

from . import _checks
from ._expansion import TooManyPairs
from ._groups import Groups
from ._node_features import as_matrix
from .metrics import Estimate, auc, rate, usable_sizes
from .predictors import PREDICTORS, Predictor, predictor
from .sampling import Method, shares_of
from .splits import Split

HARD_SAMPLERS = ("motif", "clique")
HITS_AT = 10


@dataclass(frozen=True, eq=False)
class Contest:
    """A split's test groups and one sampler's negatives, in the sizes that have enough of both."""

    positives: Groups
    negatives: Groups
    rows: np.ndarray
    """The places of `positives` among the test groups."""
    sizes_left_out: list[int]

    @classmethod
    def draw(cls, split: Split, method: Method, ratio: float = 1, seed: int = 0) -> "Contest":
        if "uniform" in shares_of(method):
            raise ValueError("uniform negatives are for analysis: size alone would give them away")
        positives = Groups.of(split.test)
        negatives = Groups.of(split.negatives(method, ratio, seed=seed).test)
        sizes = usable_sizes(positives.sizes, negatives.sizes, ratio)
        rows = np.flatnonzero(np.isin(positives.sizes, sizes))
        left_out = np.setdiff1d(positives.sizes, sizes).tolist()
        return cls(positives[rows], negatives[np.isin(negatives.sizes, sizes)], rows, left_out)

    def auc(self, model: Predictor, test_scores: np.ndarray | None = None) -> Estimate | None:
        """None if no size has enough negatives. `test_scores` saves scoring the positives again."""
        if not len(self.rows):
            return None
        if test_scores is None:
            scores = model.score(Groups.join([self.positives, self.negatives]).incidence()).numpy()
            positive, negative = np.split(scores, [len(self.rows)])
        else:
            positive = test_scores[self.rows]
            negative = model.score(self.negatives.incidence()).numpy()
        return auc(positive, negative, self.positives.sizes, self.negatives.sizes)

    def summary(self) -> dict[str, Any]:
        counts = {"positives": len(self.positives), "negatives": len(self.negatives)}
        return counts | {"sizes_left_out": self.sizes_left_out}


@dataclass(frozen=True)
class Result:
    """One predictor's. A predictor that refuses the log has only `refusal`."""

    auc: dict[str, Estimate | None] = field(default_factory=dict)
    hits_at_10: Estimate | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    refusal: str | None = None


@dataclass(frozen=True)
class Evaluation:
    protocol: dict[str, Any]
    samplers: dict[str, dict[str, Any]]
    predictors: dict[str, Result]

    def as_dict(self) -> dict[str, Any]:
        """As JSON holds it."""
        predictors = {
            name: {
                "auc": {sampler: _plain(found) for sampler, found in result.auc.items()},
                "hits_at_10": _plain(result.hits_at_10),
                "seconds": result.seconds,
                "refusal": result.refusal,
            }
            for name, result in self.predictors.items()
        }
        return {"protocol": self.protocol, "samplers": self.samplers, "predictors": predictors}


def _plain(estimate: Estimate | None) -> dict[str, float] | None:
    return None if estimate is None else estimate._asdict()


def label_of(method: Method) -> str:
    shares = shares_of(method)
    if len(shares) == 1:
        return next(iter(shares))
    return ",".join(f"{name}={share:.2g}" for name, share in reversed(shares.items()))


def evaluate(
    split: Split,
    predictors: Sequence[str] | Mapping[str, Predictor] = tuple(PREDICTORS),
    samplers: Sequence[Method] = HARD_SAMPLERS,
    *,
    features: Any = None,
    ratio: float = 1,
    queries: int = 2000,
    seed: int = 0,
    on_start: Callable[[str], None] = lambda name: None,
) -> Evaluation:
    """Fits each predictor on the split's past, and judges it on the test groups.

    Args:
        predictors: names, or {label: predictor}. Copies are fitted.
        features: [N, F], for the predictors that use them.
        ratio: negatives for each positive.
        queries: how many test groups have a member hidden, for hits at 10.
        on_start: is told each predictor's label.
    """
    if not isinstance(split, Split):
        raise TypeError(f"split is a {type(split).__name__}; expected what hyperlink.split gives")
    if not isinstance(predictors, Mapping):
        names = [predictors] if isinstance(predictors, str) else predictors
        predictors = {model.name: model for model in (predictor(n, seed=seed) for n in names)}
    if not split.test.num_edges:
        raise ValueError("too few groups to split: each held-out one has a member new to the past")
    features = None if features is None else as_matrix(features, split.past.num_nodes)
    samplers = [samplers] if isinstance(samplers, str | Mapping) else samplers
    contests = {label_of(method): Contest.draw(split, method, ratio, seed) for method in samplers}
    rng = np.random.default_rng(seed)
    asked = Groups.of(split.test).sample(_checks.integer("queries", queries, 0, 2**31), rng)
    hidden = asked.hide_one(rng)
    results = {}
    for label, model in predictors.items():
        on_start(label)
        try:
            results[label] = _judge(replace(model), split, features, contests, *hidden)
        except TooManyPairs as refusal:
            results[label] = Result(refusal=str(refusal))
    protocol = {
        "split": "random" if split.times is None else "time",
        "past_rows": split.past.num_edges,
        "positives": split.test.num_edges,
        "share_left_out": split.left_out,
        "ratio": ratio,
        "queries": len(asked),
        "seed": seed,
    }
    return Evaluation(protocol, {name: c.summary() for name, c in contests.items()}, results)


def _judge(
    model: Predictor,
    split: Split,
    features: Any,
    contests: dict[str, Contest],
    partial: Groups,
    hidden: np.ndarray,
) -> Result:
    start = perf_counter()
    model.fit(split.past, split.times, features=features if model.uses_features else None)
    scores = None if model.scores_jointly or not contests else model.score(split.test).numpy()
    aucs = {name: contest.auc(model, scores) for name, contest in contests.items()}
    scored, hits = perf_counter(), None
    if len(hidden):
        nodes = model.complete(partial.incidence(), HITS_AT)[0].numpy()
        hits = rate(int((nodes == hidden[:, None]).sum()), len(hidden))
    return Result(
        aucs, hits, {"fit_and_score": scored - start, "complete": perf_counter() - scored}
    )
