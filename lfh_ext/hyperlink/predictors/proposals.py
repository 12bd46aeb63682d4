"""New groups worth scoring, made from the strongest groups of the past."""

import numpy as np

from ..features.counts import DISTINCT, NEW_FAST, NEW_SLOW, SLOW
from ..features.snapshot import Snapshot
from ..groups import Groups

_SHORTLIST, _ADDITIONS = 36, 8
_LARGEST_SEED = 32


def propose(snapshot: Snapshot, count: int, containing: np.ndarray, sizes: np.ndarray) -> Groups:
    """About `count` distinct new groups of the sorted `sizes`, each with all of `containing`.

    Seeds are groups, groups less a member, pairs and single nodes. Each is a proposal itself, and
    with one of its likeliest further members. Where that gives too few, they grow on.
    """
    smallest, largest = sizes[[0, -1]].tolist()
    most_seeds = max(count // _ADDITIONS, 8)
    seeds = _seeds(snapshot, most_seeds, containing, smallest, largest)

    def wanted(groups: Groups) -> Groups:
        fits = np.isin(groups.sizes, sizes)
        return groups[fits & (snapshot.exact[groups.keys][:, DISTINCT] == 0)].distinct()

    pool = wanted(seeds)
    while len(seeds := seeds[seeds.sizes < largest]):
        seeds = _extended(snapshot, seeds, max(_ADDITIONS, count // (2 * len(seeds))))
        before, pool = len(pool), wanted(Groups.join([pool, seeds]))
        if len(pool) >= count // 8 or (len(pool) == before and (seeds.sizes > smallest).all()):
            break
        # The nearest to the wanted size go on, and few while that is far off.
        missing = np.maximum(smallest - seeds.sizes, 1)
        seeds = seeds[np.argsort(missing, kind="stable")[: most_seeds // missing.min() + 1]]
    return pool


def _seeds(
    snapshot: Snapshot, count: int, containing: np.ndarray, smallest: int, largest: int
) -> Groups:
    num_nodes = snapshot.num_nodes
    is_given = np.zeros(num_nodes)
    is_given[containing] = 1

    def strongest(groups: Groups, strength: np.ndarray, share: float) -> Groups:
        given = groups.matrix() @ is_given
        sizes = groups.sizes + len(containing) - given
        usable = (sizes <= min(largest, max(smallest, _LARGEST_SEED)) + 1) & (groups.sizes > 0)
        rows = np.flatnonzero(usable & ((given > 0) | (len(containing) == 0)))
        order = np.lexsort(
            (-strength[rows], -given[rows], np.maximum(smallest - 1 - sizes[rows], 0))
        )
        return groups[rows[order[: int(count * share) + 1]]]

    columns = snapshot.columns
    strength = np.sqrt(columns[:, SLOW]) + columns[:, NEW_FAST]
    strength *= _cohesion(snapshot) / np.sqrt(np.maximum(snapshot.groups.sizes, 1))
    whole = strongest(snapshot.groups, strength, 0.4)
    larger = whole[whole.sizes > 2]
    entries = np.arange(len(larger.members)) - np.repeat(larger.offsets[:-1], larger.sizes)
    lessened = larger[larger.owners].without(entries)
    parts = [
        whole,
        lessened.distinct()[: int(0.4 * count) + 1],
        strongest(
            Groups.from_rows(snapshot.pair_nodes, num_nodes), snapshot.pairs.rows[:, NEW_SLOW], 0.2
        ),
    ]
    if len(containing):
        parts.append(Groups.from_rows(containing[None], num_nodes))
    elif smallest == 2 or not len(whole):
        singles = snapshot.popular[: count // (1 if largest == 2 else 10) + 1, None]
        parts.append(Groups.from_rows(singles, num_nodes))
    seeds = Groups.join(parts)
    given = Groups.from_rows(np.tile(containing, (len(seeds), 1)), num_nodes)
    return Groups.from_matrix(seeds.matrix() + given.matrix()).distinct()


def _cohesion(snapshot: Snapshot) -> np.ndarray:
    """How busy the members of each group have been with new groups."""
    groups = snapshot.groups
    logs = groups.matrix() @ np.log(snapshot.nodes[:, NEW_SLOW] + 1e-3)
    return np.exp(0.5 * logs / np.maximum(groups.sizes, 1))


def _extended(snapshot: Snapshot, seeds: Groups, additions: int) -> Groups:
    """Each seed with each of its likeliest further members; known groups take no one's place."""
    nodes, _ = snapshot.shortlist(seeds, min(_SHORTLIST + additions, snapshot.num_nodes))
    is_new = snapshot.completed(seeds, nodes, DISTINCT) == 0
    places, rows = np.nonzero(((nodes >= 0) & (np.cumsum(is_new, axis=1) <= additions)).T)
    return seeds[rows].with_added(nodes[rows, places]).distinct()
