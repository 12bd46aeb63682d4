"""Training examples. Each is described from a past that does not hold its answer."""

from collections.abc import Callable, Iterator

import numpy as np

from ..._features import Describer
from ..._groups import Groups
from ..._log import Log, Rehearsal, seen_in
from ..._proposals import propose
from ..._snapshot import Snapshot
from ..base import PROPOSALS
from .committee import Examples

SAMPLERS = ("sized", "motif", "clique")
"""The kinds of wrong answer for `score`, from 1 up."""
SHORTLIST = 150
"""How many nodes `complete` looks at closely."""
_REHEARSALS, _REHEARSED_MEMBERS, _DISCOUNT = 12, 2_500_000, 0.9
_POSITIVES, _NEGATIVES_OF_EACH_KIND = 36_000, 30_000
_QUERIES, _WRONG_OFFERS = 10_000, 12
_WRONG_PROPOSALS, _WRONG_FOR_EACH_GROUP = 80_000, 30

DescriberOf = Callable[[Snapshot], Describer]


def _rehearse(
    log: Log, describer_of: DescriberOf, rng: np.random.Generator
) -> Iterator[tuple[Rehearsal, Describer, float, float]]:
    """Each with its share of the examples, and their weight. A large log needs fewer."""
    members = int(log.rows.sizes[log.debuts].sum())
    count = int(np.clip(_REHEARSED_MEMBERS // members, 1, _REHEARSALS if log.timed else 20))
    for age, rehearsal in enumerate(log.rehearsals(count, rng)):
        weight = _DISCOUNT ** (age * log.timed)
        yield rehearsal, describer_of(Snapshot(rehearsal.past)), 1 / count, weight


def _answerable(rehearsal: Rehearsal, describer: Describer) -> Groups:
    """Without features, nothing can be said of a member who is new."""
    if describer.similarity is not None:
        return rehearsal.new
    return rehearsal.new[seen_in(describer.snapshot.groups, rehearsal.new)]


def telling_apart(
    log: Log, describer_of: DescriberOf, rng: np.random.Generator
) -> Iterator[Examples]:
    """New groups against sized, motif and clique negatives of their sizes."""
    scarce: dict[str, np.ndarray] = {}
    for rehearsal, describer, share, weight in _rehearse(log, describer_of, rng):
        positives = _answerable(rehearsal, describer).sample(int(_POSITIVES * share), rng)
        if not len(positives):
            continue
        count = min(4 * len(positives), int(_NEGATIVES_OF_EACH_KIND * share))
        sizes = np.resize(rng.permutation(positives.sizes), count)
        parts, of_size = [positives], np.bincount(positives.sizes)
        weights = [np.ones(len(positives))]
        for method in SAMPLERS:
            negatives = rehearsal.negatives(method, sizes, rng)
            if method == "sized" and not seen_in(describer.snapshot.groups, positives).all():
                # Or a new member would be the mark of a real group.
                negatives = Groups.join(
                    [negatives[::2], rehearsal.negatives(method, sizes[1::2], rng, seen_only=False)]
                )
            found = np.bincount(negatives.sizes, minlength=len(of_size))
            # A size that has all but run out by the latest rehearsal is no rival any more.
            scarce.setdefault(
                method, np.flatnonzero(2 * found < np.bincount(sizes, None, len(found)))
            )
            parts.append(negatives := negatives[~np.isin(negatives.sizes, scarce[method])])
            weights.append(np.minimum(of_size[negatives.sizes] / found[negatives.sizes], 2))
        groups, kinds = Groups.join(parts), np.repeat(range(len(parts)), list(map(len, parts)))
        yield Examples(
            describer.groups(groups), kinds, weight * np.concatenate(weights), groups.keys
        )


def completing(log: Log, describer_of: DescriberOf, rng: np.random.Generator) -> Iterator[Examples]:
    """The hidden member of a new group against others on the shortlist."""
    # The wrong offers near the top matter most, so more of them are kept.
    chance = 1 / np.sqrt(np.arange(SHORTLIST) + 2)
    chance = np.minimum(chance * _WRONG_OFFERS / chance.sum(), 1)
    for rehearsal, describer, share, weight in _rehearse(log, describer_of, rng):
        new = _answerable(rehearsal, describer)
        if not len(new):
            continue
        groups = new[np.resize(rng.permutation(len(new)), min(int(_QUERIES * share), 2 * len(new)))]
        partial, hidden = groups.hide_one(rng)
        nodes, strengths = describer.snapshot.shortlist(partial, SHORTLIST)
        right = nodes == hidden[:, None]
        kept = (right | (rng.random(nodes.shape) < chance)) & (nodes >= 0)
        kept &= right.any(axis=1, keepdims=True)
        if kept.any():
            features = describe_offers(describer, partial, nodes, strengths, kept)
            weights = weight * np.where(right, 1, chance.mean() / chance)
            yield Examples(features, ~right[kept], weights[kept], groups.keys[kept.nonzero()[0]])


def describe_offers(
    describer: Describer,
    partial: Groups,
    nodes: np.ndarray,
    strengths: np.ndarray,
    kept: np.ndarray,
) -> np.ndarray:
    """The features of the `kept` places of a shortlist."""
    rows, places = np.nonzero(kept)
    relative = strengths / (strengths.max(axis=1, keepdims=True) + 1e-9)
    own = describer.additions(partial[rows], nodes[kept])
    return np.column_stack([own, strengths[kept], relative[kept], places.astype(np.float32)])


def suggesting(log: Log, describer_of: DescriberOf, rng: np.random.Generator) -> Iterator[Examples]:
    """The proposals that went on to occur against those that did not."""
    for rehearsal, describer, share, weight in _rehearse(log, describer_of, rng):
        snapshot = describer.snapshot
        pool = propose(snapshot, PROPOSALS, np.zeros(0, np.int32), 2, snapshot.num_nodes)
        right = np.isin(pool.keys, rehearsal.new.keys)
        wrong = min(_WRONG_PROPOSALS, _WRONG_FOR_EACH_GROUP * len(log.debuts))
        chance = min(wrong * share / max(len(pool), 1), 1)
        kept = right | (rng.random(len(pool)) < chance)
        if kept.any():
            weights = weight * np.where(right, 1, 1 / chance)[kept]
            yield Examples(describer.groups(pool[kept]), ~right[kept], weights, pool.keys[kept])
