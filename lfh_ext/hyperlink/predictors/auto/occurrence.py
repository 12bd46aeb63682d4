"""The chance that a group occurs while the log grows by a quarter."""

import numpy as np
from scipy.special import expit, gammaln, logit, logsumexp, softmax

from ...features.counts import DISTINCT
from ...features.extractor import MOST_MEMBERS, SIZE, SIZE_CLASSES, FeatureExtractor, size_class
from ...groups import Groups
from ...log import Log, seen_in
from ..proposals import propose
from .backtests import ExtractorOf, backtests
from .ensemble import Ensemble, TrainingSet
from .generators import GENERATORS, LARGEST, Generators
from .mlp import Arrays

_NEW, _REPEATS, _DRAWS, _PROPOSALS = 30_000, 8000, 80_000, 20_000
"""The most examples of each sort, over all backtests, for groups of up to `_USUAL_PAIRS` pairs."""
_USUAL_PAIRS, _DRAWS_FOR_EACH = 24, 12
_DRAW_SHARES = np.array([0.05, 0.1, 0.25, 0.2, 0.08, 0.22, 0.1])
_VALIDATED, _STANDARD_ERRORS = 40_000, 3
_LARGEST_SUMMED, _SUMMED_DRAWS, _PRIOR_GROUPS = 4, 8000, 10


class OccurrenceModel:
    """The log odds are those of a mixture of generators, plus what an ensemble adds.

    Each of the two is kept only if it is clearly better, on examples that it was not trained on,
    than giving all groups of one size the same chance.
    """

    def __init__(self, learned: Arrays) -> None:
        self.learned = learned
        self._ensemble = Ensemble(learned) if "layer0" in learned else None

    @staticmethod
    def train(log: Log, extractor_of: ExtractorOf, rng: np.random.Generator) -> Arrays:
        """Nothing if the log is too small."""
        examples, growth = _training_set(log, extractor_of, rng)
        if examples is None:
            return {}
        features, logs, past = np.split(examples.features, [-len(GENERATORS) - 1, -1], axis=1)
        sizes, logs = features[:, SIZE].astype(int), logs.astype(float)
        learned = {"growth": growth, "nodes": np.array(log.rows.num_nodes)}
        flat = OccurrenceModel(learned)._prior(logs, sizes, past[:, 0])[0]
        real = examples.labels
        mixture = {"mixture": _fit_mixture(logs[real], sizes[real], examples.weights[real])}
        prior, more = OccurrenceModel(learned | mixture)._prior(logs, sizes, past[:, 0])
        features = np.hstack([features, more], dtype=np.float32)
        shifted = examples._replace(features=features, offsets=examples.offsets + prior)
        ensemble = Ensemble.train(shifted, rng)
        rows = np.flatnonzero(examples.keys // 4 % (len(sizes) // _VALIDATED + 1) == 0)
        full = prior[rows] + ensemble.out_of_fold_odds(features[rows], examples.folds[rows])
        best, checked = flat[rows], TrainingSet(*(column[rows] for column in examples))
        for odds, arrays in ((prior[rows], mixture), (full, mixture | ensemble.learned)):
            if _is_clearly_better(odds, best, checked):
                best, learned = odds, learned | arrays
        if "layer0" in learned:
            learned["shifts"] = OccurrenceModel(learned)._shifts(extractor_of(log), rng)
        return learned

    def _shifts(self, extractor: FeatureExtractor, rng: np.random.Generator) -> np.ndarray:
        """By size: what makes all new groups' chances sum to as many as the latest backtest had.

        The ensemble learns the mean of all backtests, but sizes drift: a class runs out of pairs.
        The sum is estimated from draws, and only for small groups, where they are enough.
        """
        log, generators = extractor.snapshot.log, Generators(extractor.snapshot)
        latest = next(log.backtests(1, rng, 0.2), log.as_backtest())
        sizes = latest.answerable().sizes
        if not len(sizes := sizes[sizes <= _LARGEST_SUMMED]):
            return np.zeros(1)
        growth = len(log.first_occurrences) / 4 / len(latest.new)
        drawn, attempts = _drawn(generators, sizes, _SUMMED_DRAWS / len(sizes), rng)
        drawn = drawn[~np.isin(drawn.keys, log.rows.keys) & seen_in(log.rows, drawn)]
        if not len(drawn):
            return np.zeros(1)
        expected = (np.exp(generators.log_probabilities(drawn)) * attempts[drawn.sizes]).sum(axis=1)
        chances = self.chances(drawn, extractor, generators) / -np.expm1(-expected)
        wanted = growth * np.bincount(sizes, None, _LARGEST_SUMMED + 2) + _PRIOR_GROUPS
        return np.log(wanted / (np.bincount(drawn.sizes, chances, len(wanted)) + _PRIOR_GROUPS))

    def chances(
        self, groups: Groups, extractor: FeatureExtractor, generators: Generators
    ) -> np.ndarray:
        past = len(extractor.snapshot.log.first_occurrences)
        odds, more = self._prior(generators.log_probabilities(groups), groups.sizes, past)
        if self._ensemble is not None:
            features = np.hstack([extractor.groups(groups), more], dtype=np.float32)
            odds += self._ensemble.odds(features)
        is_new = extractor.snapshot.exact.column(groups.keys, DISTINCT) == 0
        shifts = self.learned.get("shifts", np.zeros(1))
        return expit(odds + is_new * shifts.take(groups.sizes, mode="clip"))

    def _prior(
        self, logs: np.ndarray, sizes: np.ndarray, past: np.ndarray | int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log odds before the ensemble, and features of them."""
        nodes, growth = self.learned["nodes"], self.learned["growth"]
        density = gammaln(sizes + 1) + gammaln(nodes - sizes + 1) - gammaln(nodes + 1)
        if "mixture" in self.learned:
            logs = logs + np.log(self.learned["mixture"][size_class(sizes)])
            density = logsumexp(logs, axis=1)
        # Groups of this size that are expected to occur, times this one's share of them.
        chance = np.log(past * growth[np.minimum(sizes, len(growth) - 1)]) + density
        odds = np.where(chance < -30, chance, logit(np.exp(np.clip(chance, -30, -0.05))))
        return odds, np.column_stack([odds, odds / sizes, np.maximum(logs - density[:, None], -12)])


def _training_set(
    log: Log, extractor_of: ExtractorOf, rng: np.random.Generator
) -> tuple[TrainingSet | None, np.ndarray]:
    """The examples, and how many later groups of each size occur for each group of the past."""
    sizes, parts = log.rows.sizes[log.first_occurrences], []
    # Starts as if 20 groups more had been seen to grow by a quarter, in the log's own sizes.
    occurred, past = np.append(5 * np.bincount(sizes) / len(sizes), 0) + 1e-3, 20.0
    sizes = np.minimum(sizes, MOST_MEMBERS)
    scale = min(_USUAL_PAIRS / (sizes * (sizes - 1) / 2).mean(), 1)
    for backtest, share, weight in backtests(log, rng, held_out=0.2):
        new, share = backtest.new, share * scale
        repeats = backtest.later[~np.isin(backtest.later.keys, new.keys)].distinct()
        later = Groups.join([new, repeats])
        occurred += weight * np.bincount(later.sizes, minlength=len(occurred))
        past += weight * len(backtest.past.first_occurrences)
        rates = [_rate(_NEW * share, new), _rate(_REPEATS * share, repeats)]
        kept = rng.random(len(later)) < np.repeat(rates, [len(new), len(repeats)])
        if len(positives := later[kept & (later.sizes <= LARGEST)]):
            part = _examples(extractor_of(backtest.past), positives, later, rates, share, rng)
            parts.append(part._replace(weights=weight * part.weights))
    return TrainingSet.join(parts), occurred / past


def _examples(
    extractor: FeatureExtractor,
    positives: Groups,
    later: Groups,
    rates: list[float],
    share: float,
    rng: np.random.Generator,
) -> TrainingSet:
    """`positives`, which were sampled from new and repeated `later` at `rates`, and negatives.

    The features end with the generators' log probabilities and the number of groups in the past.
    The offsets undo the different chances that positives and negatives had of being sampled.
    """
    generators, snapshot = Generators(extractor.snapshot), extractor.snapshot
    draws = min(_DRAWS * share / len(positives), _DRAWS_FOR_EACH)
    drawn, attempts = _drawn(generators, positives.sizes, draws, rng)
    # What `suggest` ranks, so that the chances are right at the very top too.
    pool = propose(snapshot, _PROPOSALS, np.zeros(0, np.int32), np.unique(positives.sizes))
    pool_rate = _rate(min(_PROPOSALS * share, 4 * len(positives)), pool)
    negatives = Groups.join([drawn, pool[rng.random(len(pool)) < pool_rate]]).distinct()
    groups = Groups.join([positives, negatives[~np.isin(negatives.keys, later.keys)]])
    logs, in_pool = generators.log_probabilities(groups), np.isin(groups.keys, pool.keys)
    expected = (np.exp(logs) * attempts[groups.sizes]).sum(axis=1)
    as_negative = -np.expm1(-expected) + np.exp(-expected) * pool_rate * in_pool
    as_positive = np.where(np.isin(groups.keys, snapshot.groups.keys), rates[1], rates[0])
    past = np.full(len(groups), len(snapshot.log.first_occurrences), np.float32)
    return TrainingSet(
        np.column_stack([extractor.groups(groups), logs.astype(np.float32), past]),
        np.arange(len(groups)) < len(positives),
        np.ones(len(groups)),
        np.log(as_positive) - np.log(as_negative + 1e-300),
        groups.keys,
    )


def _drawn(
    generators: Generators, sizes: np.ndarray, draws: float, rng: np.random.Generator
) -> tuple[Groups, np.ndarray]:
    """What `draws` attempts for each of the sizes give; and the attempts, [sizes, generators]."""
    attempts = np.outer(np.bincount(sizes, None, LARGEST + 1), draws * _DRAW_SHARES)
    attempts = np.ceil(attempts).astype(int)
    drawn = [
        generators.draw(generator, size, attempts[size, generator], rng)
        for size, generator in zip(*attempts.nonzero(), strict=True)
    ]
    return Groups.join(drawn).distinct(), attempts


def _rate(wanted: float, groups: Groups) -> float:
    return min(wanted / max(len(groups), 1), 1)


def _fit_mixture(logs: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[size classes, generators], by expectation-maximisation."""
    mixture, classes = np.ones((SIZE_CLASSES, len(GENERATORS))), size_class(sizes)
    of_class = np.eye(SIZE_CLASSES)[:, classes] * weights
    for _ in range(20):
        mixture = of_class @ softmax(logs + np.log(mixture[classes]), axis=1) + 0.1
        mixture /= mixture.sum(axis=1, keepdims=True)
    return mixture


def _is_clearly_better(odds: np.ndarray, others: np.ndarray, examples: TrainingSet) -> bool:
    """In log loss. A group that is in several backtests counts as one case."""
    signs = np.where(examples.labels, -1, 1)
    ours, theirs = (np.logaddexp(0, signs * (x + examples.offsets)) for x in (odds, others))
    gains = np.bincount(np.unique(examples.keys, return_inverse=True)[1], theirs - ours)
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))
