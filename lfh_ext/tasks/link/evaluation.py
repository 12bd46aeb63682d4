"""Recall and NDCG over all candidates, and whether a relation allows a fair test of them."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from .links import within
from .ranker import blocks
from .scorer import Blend, Scorer, blended

CUT = 10
RANKING_SCORES = (f"recall_at_{CUT}", f"ndcg_at_{CUT}")
POPULARITY: Blend = {"popularity": 1.0}

_MOST_SOURCES, _MOST_PAIRS = 10_000, 10**9
_TRIALS, _HIDDEN_SHARE, _CLASSES, _LEAST_LIFT, _LEAST_ERRORS = 8, 0.3, 10, 1.3, 3.5
_LEAST_SPARE_SHARE = 0.15


def list_scores(found: np.ndarray, wanted: csr_array) -> np.ndarray:
    """[n, 2]: recall and NDCG of the lists `found` [n, k], for rows that each want something."""
    hits = np.take_along_axis(wanted.toarray(), found, axis=1) > 0
    counts, gains = np.diff(wanted.indptr), 1 / np.log2(np.arange(found.shape[1]) + 2)
    ideal = gains.cumsum()[counts.clip(max=len(gains)) - 1]
    return np.stack([hits.sum(1) / counts, hits @ gains / ideal], axis=1)


def tested_sources(scorer: Scorer, hidden: Tensor) -> np.ndarray:
    """The sources of the `hidden` links, or a sample of them, in a fixed random order."""
    sources = np.flatnonzero(np.diff(_matrix(scorer, hidden).indptr))
    most = min(_MOST_SOURCES, max(1000, _MOST_PAIRS // scorer.shape[1]))
    return np.random.default_rng(0).permutation(sources)[:most]


def ranked(
    scorer: Scorer,
    blends: Mapping[str, Blend],
    hidden: Tensor,
    others: Tensor,
    most_sources: int | None = None,
) -> dict[str, np.ndarray]:
    """Each blend's `list_scores` for the `tested_sources`, or for the first of them.

    Every target is a candidate but those of a source's visible links, and of the `others`.
    """
    wanted = _matrix(scorer, hidden)
    barred = scorer.known + _matrix(scorer, torch.cat([others, others.flip(1), hidden.flip(1)]))
    sources = tested_sources(scorer, hidden)[:most_sources]
    # Ties fall in a fixed random order, since the order of the ids may tell of the links.
    shuffled = torch.randperm(scorer.shape[1], generator=torch.Generator().manual_seed(0))
    found = {name: [np.empty((0, 2))] for name in blends}
    for block in blocks(sources, scorer.shape):
        logits = scorer.logits(block, {name for blend in blends.values() for name in blend})
        for name, blend in blends.items():
            scores = blended(blend, logits)
            scores[barred[block].nonzero()] = -torch.inf
            places = scores.index_select(1, shuffled).topk(min(CUT, len(shuffled))).indices
            found[name].append(list_scores(shuffled[places].numpy(), wanted[block]))
    return {name: np.concatenate(parts) for name, parts in found.items()}


def leaves_holes(scorer: Scorer) -> bool:
    """Whether hiding links would show which targets lost one.

    Where every target has three links, those left with two stand out, whoever their sources are.
    So links are hidden in trials, and no class of targets may lose clearly more than the busiest.
    """
    degrees = [np.bincount(scorer.links.indices)]
    if scorer.model.types[0] == scorer.model.types[1]:  # Mutual links leave holes at both ends.
        degrees.append(np.bincount(scorer.links.multiply(scorer.links.T).nonzero()[1]))
    common = (part for part in degrees if 2 * part.sum() > scorer.links.nnz)
    return any(_are_too_regular(part[part > 0]) for part in common)


def _are_too_regular(degrees: np.ndarray) -> bool:
    if (degrees - 1).sum() <= _LEAST_SPARE_SHARE * degrees.sum():
        return True  # Nearly every target has a single link.
    degrees = np.tile(degrees, _TRIALS)
    lost = np.random.default_rng(0).binomial(degrees, _HIDDEN_SHARE)
    left, lost = (degrees - lost)[lost < degrees], lost[lost < degrees]
    bounds = np.quantile(left, np.arange(1, _CLASSES) / _CLASSES, method="lower")
    classes = np.unique(np.searchsorted(bounds, left), return_inverse=True)[1]
    sizes = np.bincount(classes)
    rates = np.bincount(classes, lost) / sizes
    errors = np.sqrt(_TRIALS * (rates / sizes + rates[-1] / sizes[-1]))
    is_clear = rates - rates[-1] > _LEAST_ERRORS * errors
    return bool((is_clear & (rates > _LEAST_LIFT * rates[-1])).any())


def _matrix(scorer: Scorer, links: Tensor) -> csr_array:
    ends = within(links, scorer.graph, scorer.model.types)[1].numpy()
    return csr_array((np.ones(len(ends), bool), tuple(ends.T)), scorer.shape)
