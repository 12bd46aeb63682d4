"""Predictors on one split: at completing groups, at ranking triangles, and against samplers."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from . import _checks
from .expansion import TooManyPairs
from .features.node_features import as_matrix
from .groups import Groups
from .log import seen_in
from .metrics import HITS_AT, Estimate, auc, rate, usable_sizes
from .negatives import Method, shares_of
from .predictors import PREDICTORS, Predictor, predictor
from .splits import Split
from .triangles import Triangles

HARD_SAMPLERS = ("motif", "clique")
PEERS = ("cooccurrence", "item_knn", "ease", "common_neighbours")
"""The simple predictors that hits at 10 stand beside."""
MEASURES = {
    "hits_at_10": "hits at 10, new groups",
    "hits_at_10_with_repeats": "hits at 10, with repeats",
    "triangle_precision": "AP on triangles",
}
"""The fields of a result that involve no sampler, and their titles."""


@dataclass(frozen=True, eq=False)
class TestSet:
    """A split's test groups and one sampler's negatives, in the sizes that have enough of both."""

    positives: Groups
    negatives: Groups
    sizes_left_out: list[int]

    @classmethod
    def draw(cls, split: Split, method: Method, ratio: float = 1, seed: int = 0) -> "TestSet":
        if "uniform" in shares_of(method):
            raise ValueError("uniform negatives are for analysis: size alone would give them away")
        positives = Groups.of(split.test)
        negatives = Groups.of(split.negatives(method, ratio, seed=seed).test)
        sizes = usable_sizes(positives.sizes, negatives.sizes, ratio)
        left_out = np.setdiff1d(positives.sizes, sizes).tolist()
        positives, negatives = (part[np.isin(part.sizes, sizes)] for part in (positives, negatives))
        return cls(positives, negatives, left_out)

    def scores(self, model: Predictor) -> list[np.ndarray]:
        """Of the positives and of the negatives, from one call."""
        scores = model.score(Groups.join([self.positives, self.negatives]).incidence()).numpy()
        return np.split(scores, [len(self.positives)])

    def auc(self, model: Predictor) -> Estimate | None:
        """None if no size has enough negatives."""
        if not len(self.positives):
            return None
        positive, negative = self.scores(model)
        return auc(positive, negative, self.positives.sizes, self.negatives.sizes)

    def summary(self) -> dict[str, Any]:
        counts = {"positives": len(self.positives), "negatives": len(self.negatives)}
        return counts | {"sizes_left_out": self.sizes_left_out}


@dataclass(frozen=True)
class PredictorResult:
    """One predictor's figures. A predictor that refuses the log has only `refusal`."""

    auc: dict[str, Estimate | None] = field(default_factory=dict)
    shuffled_auc: dict[str, Estimate | None] = field(default_factory=dict)
    """The same on the log with its members shuffled: what each sampler gives away."""
    hits_at_10: Estimate | None = None
    hits_at_10_with_repeats: Estimate | None = None
    triangle_precision: Estimate | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    refusal: str | None = None


class Baseline(NamedTuple):
    """What one measure stands beside."""

    chance: float
    peer: str | None
    """The best simple peer. None if all refuse the log."""
    estimate: Estimate | None


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found: facts of the split, of each sampler, and each predictor's result."""

    protocol: dict[str, Any]
    samplers: dict[str, dict[str, Any]]
    predictors: dict[str, PredictorResult]
    baselines: dict[str, Baseline]
    """For each of `MEASURES` that the split has cases for."""

    def as_dict(self) -> dict[str, Any]:
        """As JSON holds it."""
        return as_plain(asdict(self))


def as_plain(value: Any) -> Any:
    """With each named tuple inside it as a dict."""
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, list):
        return list(map(as_plain, value))
    return {k: as_plain(v) for k, v in value.items()} if isinstance(value, dict) else value


def label_of(method: Method) -> str:
    shares = shares_of(method)
    if len(shares) == 1:
        return next(iter(shares))
    return ",".join(f"{name}={share:.2g}" for name, share in reversed(shares.items()))


def evaluate(
    split: Split,
    predictors: Sequence[str | Predictor] | Mapping[str, Predictor] = tuple(PREDICTORS),
    samplers: Sequence[Method] = HARD_SAMPLERS,
    *,
    features: Any = None,
    ratio: float = 1,
    queries: int = 2000,
    seed: int = 0,
    on_start: Callable[[str], None] = lambda name: None,
) -> Evaluation:
    """Fits each predictor on the split's past, and tests it on the test groups.

    Args:
        predictors: names or predictors, or {label: predictor}. Copies are fitted.
        features: [N, F], for the predictors that use them.
        ratio: negatives for each positive.
        queries: how many later groups have a member hidden, for hits at 10.
        on_start: is called with each predictor's label.

    Returns:
        Each predictor's figures with 95% intervals, and the baselines to read them against.
    """
    if not isinstance(split, Split):
        raise TypeError(f"split is a {type(split).__name__}; expected what hyperlink.split gives")
    if not isinstance(predictors, Mapping):
        listed = [predictors] if isinstance(predictors, str | Predictor) else predictors
        models = [p if isinstance(p, Predictor) else predictor(p, seed=seed) for p in listed]
        predictors = {model.name: model for model in models}
        if len(set(map(repr, models))) > len(predictors):
            raise ValueError("two predictors have one name; give them as {label: predictor}")
    if not split.test.num_edges:
        raise ValueError("too few groups to split: each held-out one has a member new to the past")
    features = None if features is None else as_matrix(features, split.past.num_nodes)
    samplers = [samplers] if isinstance(samplers, str | Mapping) else samplers
    cases = _Cases(split, samplers, ratio, _checks.integer("queries", queries, 0, 2**31), seed)
    results = {}
    for label, model in predictors.items():
        on_start(label)
        try:
            results[label] = cases.test(replace(model), features if model.uses_features else None)
        except TooManyPairs as refusal:
            results[label] = PredictorResult(refusal=str(refusal))
    protocol = {
        "split": "random" if split.times is None else "time",
        "past_rows": split.past.num_edges,
        "positives": split.test.num_edges,
        "share_left_out": split.left_out,
        "ratio": ratio,
        "queries": min(queries, split.test.num_edges),
        "triangles": None if cases.triangles is None else cases.triangles.summary(),
        "seed": seed,
    }
    summaries = {name: test_set.summary() for name, test_set in cases.test_sets[0].items()}
    tested = {repr(model): results[label] for label, model in predictors.items()}
    return Evaluation(protocol, summaries, results, cases.baselines(tested, seed))


class _Cases:
    """What every predictor is tested on."""

    def __init__(
        self, split: Split, samplers: Sequence[Method], ratio: float, queries: int, seed: int
    ) -> None:
        self.splits = split, split.shuffled(_checks.seed(seed))
        self.test_sets = [
            {label_of(method): TestSet.draw(part, method, ratio, seed) for method in samplers}
            for part in self.splits
        ]
        rng = np.random.default_rng(seed)
        past, later = Groups.of(split.past), Groups.of(split.held_out)
        later = later[(later.sizes >= 2) & seen_in(past, later)]
        asked = {"hits_at_10": Groups.of(split.test)}
        if np.isin(later.keys, past.keys).any():
            asked["hits_at_10_with_repeats"] = later
        self.queries = {
            k: v.sample(queries, rng).hide_one(rng) for k, v in asked.items() if queries
        }
        self.num_seen = np.count_nonzero(past[past.sizes >= 2].degrees())
        try:
            self.triangles = Triangles.of(split, rng)
        except TooManyPairs:
            self.triangles = None

    def test(self, model: Predictor, features: Any) -> PredictorResult:
        (split, shuffled), start, found = self.splits, perf_counter(), {}
        model.fit(split.past, split.times, features=features)
        aucs = {name: test_set.auc(model) for name, test_set in self.test_sets[0].items()}
        if self.triangles is not None:
            scores = model.score(self.triangles.groups.incidence()).numpy()
            found["triangle_precision"] = self.triangles.precision(scores)
        scored = perf_counter()
        found |= self._hits(model)
        seconds = {"fit_and_score": scored - start, "complete": perf_counter() - scored}
        if any(len(test_set.positives) for test_set in self.test_sets[1].values()):
            model.fit(shuffled.past, shuffled.times, features=features)
        others = {name: test_set.auc(model) for name, test_set in self.test_sets[1].items()}
        return PredictorResult(aucs, others, seconds=seconds, refusal=None, **found)

    def _hits(self, model: Predictor) -> dict[str, Estimate]:
        found = {}
        for measure, (partial, hidden) in self.queries.items():
            new_only = measure == "hits_at_10"
            nodes, _ = model.complete(partial.incidence(), HITS_AT, new_only=new_only)
            found[measure] = rate(int((nodes.numpy() == hidden[:, None]).sum()), len(hidden))
        return found

    def baselines(self, tested: dict[str, PredictorResult], seed: int) -> dict[str, Baseline]:
        """`tested` has the results so far, by each predictor's `repr`."""
        split, peers, found = self.splits[0], {}, {}
        for peer in (predictor(name, seed=seed) for name in PEERS if self.queries):
            with suppress(TooManyPairs):
                if (result := tested.get(repr(peer))) is None:
                    peers[peer.name] = self._hits(peer.fit(split.past, split.times))
                elif result.refusal is None:
                    peers[peer.name] = vars(result)
        for measure, (partial, _) in self.queries.items():
            chance = np.mean(HITS_AT / np.maximum(self.num_seen - partial.sizes, HITS_AT))
            hits = {name: estimates[measure] for name, estimates in peers.items()}
            best = max(hits, key=hits.__getitem__, default=None)
            found[measure] = Baseline(float(chance), best, hits[best] if best else None)
        if (triangles := self.triangles) is not None:
            estimate = triangles.precision(triangles.pair_weights)
            chance = triangles.occurs.sum() / triangles.weights.sum()
            found["triangle_precision"] = Baseline(float(chance), "pair weights", estimate)
        return found
