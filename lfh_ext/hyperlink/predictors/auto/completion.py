"""Ranks a shortlist of the nodes that may complete a partial group."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...features.counts import DISTINCT
from ...features.extractor import FeatureExtractor
from ...features.shortlists import Baskets, Teams, basket_nodes
from ...groups import Groups, number_keys
from ...log import Backtest, Log
from .backtests import ExtractorOf, backtests
from .mlp import Arrays, Settings, mlp_outputs, train_mlps

SHORTLIST = 150
_QUERIES, _FEWEST_QUERIES, _PLACES, _BASKET_BACKTESTS = 12_000, 40, 16, 3
_SETTINGS, _MLPS, _BATCH = Settings((64, 2), 0.01, 0.1, 0.1), 2, 32
_FEWEST_STEPS, _MOST_STEPS, _MEMBERS_FOR_A_STEP = 100, 1000, 12
_FLAT_RANKS = 4
"""The loss is log(rank + this): a place near the top counts most, but not the first alone."""

Shortlister = Teams | Baskets


class _Lists(NamedTuple):
    """For each query, the hidden member and then a sample of its shortlist's other nodes.

    The last axis is that of the two rankings: among new groups only, and among all.
    """

    features: np.ndarray
    """[queries, places, F]"""
    others: np.ndarray
    """[queries, places - 1, 2]: how many nodes of the shortlist each of the others stands for."""
    weights: np.ndarray
    """[queries, 2]"""


def shortlister(extractor: FeatureExtractor, ease_nodes: int) -> Shortlister:
    return Baskets(extractor, ease_nodes) if ease_nodes else Teams(extractor)


def train(log: Log, extractor_of: ExtractorOf, rng: np.random.Generator) -> Arrays:
    """Learns to rank the hidden member of a later group high. Nothing if the log is too small."""
    ease_nodes, parts = basket_nodes(log), []
    how = (0.08, _BASKET_BACKTESTS) if ease_nodes else (0.08,)
    for backtest, share, weight in backtests(log, rng, *how):
        lister = shortlister(extractor_of(backtest.past), ease_nodes)
        if (part := _lists(lister, backtest, share * _QUERIES, rng)) is not None:
            parts.append(part._replace(weights=weight * part.weights))
    if sum(len(part.weights) for part in parts) < _FEWEST_QUERIES:
        return {}
    lists = _Lists(*map(np.concatenate, zip(*parts, strict=True)))
    del parts
    others, weights = torch.from_numpy(lists.others), torch.from_numpy(lists.weights)

    def loss(outputs: Tensor, numbers: Tensor) -> Tensor:
        logits = outputs.cumsum(-1)
        ranks = ((logits[:, :, 1:] - logits[:, :, :1]).sigmoid() * others[numbers]).sum(2)
        return ((ranks + _FLAT_RANKS).log() * weights[numbers]).mean()

    steps = log.rows.sizes[log.first_occurrences].sum() // _MEMBERS_FOR_A_STEP
    steps = np.clip(steps, _FEWEST_STEPS, _MOST_STEPS)
    batches = rng.integers(len(weights), size=(steps, _MLPS, _BATCH))
    learned = train_mlps(lists.features, batches, loss, _SETTINGS, rng)
    sample = _Lists(*(part[:: len(weights) // 2000 + 1] for part in lists))
    return learned | {"temperatures": _temperatures(sample, learned)}


def logits(features: np.ndarray, learned: Arrays, new_only: bool) -> np.ndarray:
    """Their softmax over a shortlist is each node's share of its chances."""
    return (_logits(features, learned) / learned["temperatures"])[:, int(not new_only)]


def _logits(features: np.ndarray, learned: Arrays) -> np.ndarray:
    """The second output is a change to the first, so that both rankings learn from all lists."""
    return mlp_outputs(features, learned).mean(axis=0).cumsum(axis=1)


def _temperatures(lists: _Lists, learned: Arrays) -> np.ndarray:
    """The loss fixes only an order, so a scale is chosen by the softmax's likelihood."""
    count, places, width = lists.features.shape
    found = _logits(lists.features.reshape(-1, width), learned).reshape(count, places, 2)
    tried = np.geomspace(0.25, 256, 41)
    leads = torch.from_numpy((found[:, 1:] - found[:, :1]) / tried[:, None, None, None])
    losses = F.softplus((leads + torch.from_numpy(lists.others).log()).logsumexp(2)).numpy()
    return tried[(losses * lists.weights).sum(axis=1).argmin(axis=0)]


def _lists(
    lister: Shortlister, backtest: Backtest, count: float, rng: np.random.Generator
) -> _Lists | None:
    """Among new groups each weighs the same, and among all each row does."""
    # Without node features, nothing can be said of a member who is new.
    new = backtest.answerable() if lister.extractor.similarity is None else backtest.new
    repeats = backtest.later[~np.isin(backtest.later.keys, backtest.new.keys)]
    counts = [int(min(count, len(new.members))), int(min(count, len(repeats.members)) / 4)]
    if not sum(counts):
        return None
    groups = Groups.join(
        [
            part[np.resize(rng.permutation(len(part)), wanted)]
            for part, wanted in zip((new, repeats), counts, strict=True)
        ]
    )
    numbers = number_keys(np.append(backtest.later.keys, groups.keys))[0]
    times = np.bincount(numbers[: len(backtest.later)])[numbers[len(backtest.later) :]]
    is_new = np.arange(len(groups)) < counts[0]
    rows = np.where(is_new, times * len(new), len(repeats)) / np.repeat(counts, counts)
    weights = np.column_stack([is_new, 0.5 * rows / rows.mean()]).astype(np.float32)

    partial, hidden = groups.hide_one(rng)
    nodes, strengths = lister.shortlist(partial, SHORTLIST)
    is_hidden = nodes == hidden[:, None]
    if not (found := np.flatnonzero(is_hidden.any(axis=1))).size:
        return None
    is_known = lister.snapshot.completed(partial, nodes, DISTINCT) > 0
    # Nodes near the top matter most, and those that are, like the hidden one, new or known.
    ranks = np.where(is_known, is_known.cumsum(axis=1), (~is_known).cumsum(axis=1))
    interest = (ranks + 2.0) ** -0.7 * np.where(is_known == is_new[:, None], 0.25, 1) * (nodes >= 0)
    places, others = _priority_sample(np.where(is_hidden, np.inf, interest)[found], rng)
    queries, places = np.broadcast_arrays(found[:, None], places)
    listed = nodes[queries, places] >= 0
    some = shortlist_features(lister, partial, nodes, strengths, queries[listed], places[listed])
    features = np.zeros((*places.shape, some.shape[1]), np.float32)
    features[listed] = some
    others = np.dstack([others * ~is_known[queries, places], others])[:, 1:].astype(np.float32)
    return _Lists(features, others, weights[found])


def _priority_sample(
    interest: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`_PLACES` of each row, and how many places each stands for (Duffield et al., 2007)."""
    priorities = interest / (1 - rng.random(interest.shape))
    priorities, places = (x.numpy() for x in torch.from_numpy(priorities).topk(_PLACES + 1))
    chosen = np.take_along_axis(interest, places[:, :-1], axis=1)
    return places[:, :-1], np.maximum(priorities[:, -1:] / (chosen + 1e-30), 1) * (chosen > 0)


def shortlist_features(
    lister: Shortlister,
    partial: Groups,
    nodes: np.ndarray,
    strengths: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
) -> np.ndarray:
    """The features of some places of a shortlist."""
    own, highest = strengths[rows, places], np.maximum(strengths.max(axis=1), 0)[rows] + 1e-9
    scaled = [np.arcsinh(30 * own), own / highest, np.log1p(100 * highest)]
    others = lister.features(partial[rows], nodes[rows, places])
    return np.column_stack([others, *scaled, places.astype(np.float32)])
