"""Training examples for `auto`. Each is described from a past that does not hold its answer."""

from collections.abc import Callable, Iterator

import numpy as np

from .._features import Describer
from .._groups import Groups
from .._log import Log, Rehearsal, seen_in
from .._proposals import propose
from .._snapshot import Snapshot
from ._boosting import Lesson
from .base import PROPOSALS

SHORTLIST = 120
"""How many nodes `complete` looks at closely."""
_REHEARSALS, _REHEARSED_MEMBERS = 6, 2_000_000
_POSITIVES, _NEGATIVES_OF_EACH_KIND = 24_000, 16_000
_NEGATIVE_WEIGHTS = {"sized": 1.0, "motif": 1.0, "clique": 1.0}
_QUERIES, _WRONG_OFFERS = 8_000, 12
_REPEAT_WEIGHT = 0.1
_WRONG_PROPOSALS = 60_000

DescriberOf = Callable[[Snapshot], Describer]


def _rehearse(
    log: Log, describer_of: DescriberOf, rng: np.random.Generator
) -> Iterator[tuple[Rehearsal, Describer, float]]:
    """Each with its share of the examples. A large log needs, and can afford, fewer."""
    members = int(log.rows.sizes[log.debuts].sum())
    count = int(np.clip(_REHEARSED_MEMBERS // members, 1, _REHEARSALS if log.timed else 10))
    for rehearsal in log.rehearsals(count, rng):
        yield rehearsal, describer_of(Snapshot(rehearsal.past)), 1 / count


def _answerable(rehearsal: Rehearsal, describer: Describer) -> Groups:
    return rehearsal.new[seen_in(describer.snapshot.groups, rehearsal.new)]


def telling_apart(
    log: Log, describer_of: DescriberOf, rng: np.random.Generator
) -> Iterator[Lesson]:
    """New groups against sized, motif and clique negatives of their sizes."""
    for rehearsal, describer, share in _rehearse(log, describer_of, rng):
        positives = _answerable(rehearsal, describer).sample(int(_POSITIVES * share), rng)
        if not len(positives):
            continue
        wanted = min(4 * len(positives), int(_NEGATIVES_OF_EACH_KIND * share))
        sizes = np.resize(rng.permutation(positives.sizes), wanted)
        parts, weights = [positives], [np.ones(len(positives))]
        of_size = np.bincount(positives.sizes)
        for method, weight in _NEGATIVE_WEIGHTS.items():
            parts.append(negatives := rehearsal.negatives(method, sizes, rng))
            found = np.bincount(negatives.sizes)[negatives.sizes]
            weights.append(weight / 3 * np.minimum(of_size[negatives.sizes] / found, 2))
        groups = Groups.join(parts)
        labels = np.arange(len(groups)) < len(positives)
        yield Lesson(describer.groups(groups), labels, np.concatenate(weights))


def completing(log: Log, describer_of: DescriberOf, rng: np.random.Generator) -> Iterator[Lesson]:
    """A hidden member against others on the shortlist. Groups that recur count for less."""
    for rehearsal, describer, share in _rehearse(log, describer_of, rng):
        new, count = _answerable(rehearsal, describer), int(_QUERIES * share)
        if not len(new):
            continue
        repeats = min(round(count * _REPEAT_WEIGHT * len(rehearsal.repeated) / len(new)), count)
        count, repeats = min(count, 2 * len(new)), repeats * min(count, 2 * len(new)) // count
        groups = Groups.join(
            [
                part[np.resize(rng.permutation(len(part)), number)]
                for part, number in ((new, count), (rehearsal.repeated, repeats))
            ]
        )
        partial, hidden = groups.hide_one(rng)
        nodes, strengths = describer.snapshot.shortlist(partial, SHORTLIST)
        right = nodes == hidden[:, None]
        # The wrong offers near the top matter most, so more of them are kept.
        chance = 1 / np.sqrt(np.arange(SHORTLIST) + 2)
        chance = np.minimum(chance * _WRONG_OFFERS / chance.sum(), 1)
        kept = (right | (rng.random(nodes.shape) < chance)) & (nodes >= 0)
        kept &= right.any(axis=1, keepdims=True)
        if kept.any():
            features = describe_offers(describer, partial, nodes, strengths, kept)
            weights = np.where(right, 1, chance.mean() / chance)
            yield Lesson(features, right[kept], weights[kept])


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


def suggesting(log: Log, describer_of: DescriberOf, rng: np.random.Generator) -> Iterator[Lesson]:
    """The proposals that went on to occur against those that did not."""
    for rehearsal, describer, share in _rehearse(log, describer_of, rng):
        snapshot = describer.snapshot
        pool = propose(snapshot, PROPOSALS, np.zeros(0, np.int32), 2, snapshot.num_nodes)
        right = np.isin(pool.keys, rehearsal.new.keys)
        chance = min(_WRONG_PROPOSALS * share / max(len(pool), 1), 1)
        kept = right | (rng.random(len(pool)) < chance)
        if kept.any():
            weights = np.where(right, 1, 1 / chance)
            yield Lesson(describer.groups(pool[kept]), right[kept], weights[kept])
