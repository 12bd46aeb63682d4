"""How hard a negative is to reject, and the analyses of Patil, Sharma and Murty (2020)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..incidence import Incidence
from .evaluation import TestSet, label_of
from .expansion import adjacency, pair_counts, pair_sums
from .groups import Groups
from .metrics import Estimate, auc
from .negatives import Method, shares_of
from .predictors import Predictor, predictor
from .splits import Split

SIZE_MATCHED = ("sized", "motif", "clique")
POSITIVES = "positives"
_UNIFORM_MEMBERS = 200_000


class Profile(NamedTuple):
    """One value for each group."""

    size: np.ndarray
    density: np.ndarray
    common_neighbours: np.ndarray


def edge_density(inc: Incidence, candidates: Incidence) -> Tensor:
    """Eq. 1: the share of each candidate's pairs that have met in a group of `inc`.

    Args:
        inc, candidates: the observed groups and those to be scored, over the same nodes.

    Returns:
        [candidates]; 0 for one without a pair.
    """
    observed = Groups.of(inc)
    groups = Groups.of(candidates, "candidates", observed.num_nodes)
    met = pair_sums(groups, adjacency(observed))[0]
    return torch.from_numpy(met / np.maximum(pair_counts(groups), 1))


def profiles(
    split: Split, samplers: Sequence[Method] = SIZE_MATCHED, *, most: int = 3000, seed: int = 0
) -> dict[str, Profile]:
    """Figs. 2 to 4: up to `most` test groups, as "positives", and each sampler's negatives.

    Args:
        split: the past, and the test groups.
        samplers: as `sample_negatives` takes them.
        most, seed: of the sample of test groups, and of the negatives.

    Returns:
        The size, edge density and common-neighbour score of each group, by its source.
    """
    split = _thinned(split, most, seed)
    groups = {POSITIVES: split.test}
    for method in samplers:
        ratio = 1.0
        if "uniform" in shares_of(method):
            ratio = min(ratio, 2 * _UNIFORM_MEMBERS / split.past.num_nodes / split.test.num_edges)
        groups[label_of(method)] = split.negatives(method, ratio, seed=seed).test
    graph, result = adjacency(Groups.of(split.past)), {}
    for label, inc in groups.items():
        part = Groups.of(inc)
        (met, shared), pairs = pair_sums(part, graph), pair_counts(part)
        result[label] = Profile(part.sizes, met / np.maximum(pairs, 1), shared / (pairs + 1))
    return result


def transfer_matrix(
    split: Split, samplers: Sequence[Method] = SIZE_MATCHED, *, most: int = 3000, seed: int = 0
) -> dict[str, dict[str, float | None]]:
    """Fig. 5: true negative rates by [sampler trained on][sampler tested on].

    A balanced logistic regression on the common-neighbour score learns from half of the test
    groups and of one sampler's negatives. It is tested on negatives that it has not seen.

    Args:
        split, samplers, most, seed: as for `profiles`.

    Returns:
        None where a sampler has no negatives.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    split = _thinned(split, most, seed)
    model = predictor("common_neighbours").fit(split.past)

    def halves(inc: Incidence) -> list[np.ndarray]:
        # By fingerprint, so that a negative that two samplers drew is on one side for both.
        scores, side = model.score(inc).numpy()[:, None], Groups.of(inc).keys % 2 == 0
        return [scores[side], scores[~side]]

    positives = halves(split.test)[0]
    negatives = {label_of(m): halves(split.negatives(m, seed=seed).test) for m in samplers}
    rates: dict[str, dict[str, float | None]] = {}
    for trained_on, (seen, _) in negatives.items():
        rates[trained_on] = dict.fromkeys(negatives)
        if len(seen) and len(positives):
            labels = np.arange(len(positives) + len(seen)) < len(positives)
            line = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
            line.fit(np.concatenate([positives, seen]), labels)
            for tested_on, (_, unseen) in negatives.items():
                if len(unseen):
                    rates[trained_on][tested_on] = float(1 - line.predict(unseen).mean())
    return rates


class RatioPoint(NamedTuple):
    ratio: float
    """Negatives for each positive, as found."""
    auc: Estimate
    average_precision: float


def ratio_sweep(
    split: Split,
    model: Predictor | None = None,
    samplers: Sequence[Method] = SIZE_MATCHED,
    ratios: Sequence[float] = (1, 2, 5, 10),
    *,
    most: int = 1000,
    seed: int = 0,
) -> dict[str, list[RatioPoint]]:
    """How scores move with the number of negatives for each positive.

    Args:
        model: fitted on the split's past; by default common neighbours.
        most: how many test groups are used.

    Returns:
        For each sampler, a point for each of `ratios`.
    """
    from sklearn.metrics import average_precision_score

    split = _thinned(split, most, seed)
    model = model or predictor("common_neighbours").fit(split.past)
    sweep: dict[str, list[RatioPoint]] = {label_of(method): [] for method in samplers}
    for method in samplers:
        for test_set in (TestSet.draw(split, method, ratio, seed) for ratio in ratios):
            if not (count := len(test_set.positives)):
                continue
            sides = test_set.scores(model)
            area = auc(sides[0], sides[1], test_set.positives.sizes, test_set.negatives.sizes)
            scores = np.concatenate(sides)
            precision = float(average_precision_score(np.arange(len(scores)) < count, scores))
            point = RatioPoint(len(test_set.negatives) / count, area, precision)
            sweep[label_of(method)].append(point)
    return sweep


def _thinned(split: Split, most: int, seed: int) -> Split:
    """With fewer test groups, and without the repeats that no analysis looks at."""
    if not split.test.num_edges:
        raise ValueError("the split has no test groups")
    test = Groups.of(split.test).sample(most, np.random.default_rng(seed))
    past, held_out = (Groups.of(inc).distinct().incidence() for inc in (split.past, split.held_out))
    return replace(split, past=past, times=None, test=test.incidence(), held_out=held_out)
