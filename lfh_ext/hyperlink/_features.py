"""Describes candidate groups by numbers, from a snapshot of the past."""

from functools import cache
from typing import Any

import numpy as np

from ._groups import Groups, number_keys
from ._node_features import Similarity
from ._snapshot import Snapshot
from ._tallies import (
    BRIEF,
    DISTINCT,
    FAST,
    FIRST,
    LAST,
    NEW_SLOW,
    ROWS,
    SLOW,
    subsets,
)

SIZE, COMMON_NEIGHBOURS = 0, 1
"""The first two features."""
# A larger group's pairs and triples are a fixed sample.
_MOST_MEMBERS, _MOST_TRIPLES = 24, 40
_SIZE_BOUNDS = (1, 2, 3, 4, 6, 10)
_SIZE_CLASSES = len(_SIZE_BOUNDS) + 1
_ROWS_AT_ONCE = 1 << 15
# Among a pair's features: its common neighbours, and the cosine of its ends' affinities.
_COMMON, _COSINE = FIRST + 4, FIRST + 6


class Describer:
    def __init__(self, snapshot: Snapshot, similarity: Similarity | None) -> None:
        self.snapshot, self.similarity = snapshot, similarity
        nodes, degrees = snapshot.nodes, snapshot.degrees
        ratios = [
            nodes[:, above] / (nodes[:, below] + 1e-3)
            for above, below in ((DISTINCT, ROWS), (NEW_SLOW, DISTINCT), (FAST, SLOW))
        ]
        breadth = [np.log1p(degrees), degrees / (nodes[:, DISTINCT] + 1e-3)]
        groups = snapshot.groups
        classes = _size_class(groups.sizes)[groups.owners] + _SIZE_CLASSES * groups.members.astype(
            int
        )
        weights = np.sqrt(snapshot.columns[:, NEW_SLOW])[groups.owners]
        tastes = np.bincount(classes, weights, len(nodes) * _SIZE_CLASSES).reshape(len(nodes), -1)
        tastes += (tastes.sum(axis=0) + 1) / (tastes.sum() + 1) / 2
        shares = tastes / tastes.sum(axis=1, keepdims=True)
        self.tastes = np.log(np.dstack([tastes, shares]), dtype=np.float32)
        usual = shares @ np.arange(_SIZE_CLASSES)
        self.nodes = np.column_stack([_logs(nodes), *ratios, *breadth, usual]).astype(np.float32)

    def groups(self, groups: Groups) -> np.ndarray:
        """[groups, features], for one or more groups that each have two or more members."""
        return _in_order(
            [(rows, self._describe(members)) for rows, members in groups.by_size(_ROWS_AT_ONCE)]
        )

    def additions(self, partial: Groups, nodes: np.ndarray) -> np.ndarray:
        """The same for each partial group with its node, looking at that node's ties."""
        return _in_order(
            [
                (rows, self._describe(np.column_stack([nodes[rows], members]), newcomer=True))
                for rows, members in partial.by_size(_ROWS_AT_ONCE)
            ]
        )

    def closeness(self, groups: Groups) -> np.ndarray:
        """Between 0 and 1, without training: the pairs' co-occurrence and shared neighbours."""
        result = np.empty(len(groups))
        for rows, members in groups.by_size(_ROWS_AT_ONCE):
            some = _some(members)
            pairs = self._pairs(*some[subsets(len(some), 2).T])
            ties = pairs[..., SLOW] / 4 + np.exp(pairs[..., _COSINE])
            result[rows] = ties.mean(axis=0) + ties.min(axis=0)
        return result / (1 + result)

    def _describe(self, members: np.ndarray, newcomer: bool = False) -> np.ndarray:
        snapshot, (count, size) = self.snapshot, members.shape
        some = _some(members)
        whole = snapshot.keys[members].sum(axis=1)
        keys = snapshot.keys[some]
        rest = whole - (keys[1:] if newcomer else keys)
        pair_places, triple_places = _places(len(some), newcomer)
        pairs = self._pairs(some[pair_places[:, 0]], some[pair_places[:, 1]])
        triples = np.zeros((1, count, len(BRIEF)), np.float32)
        if size > 2:
            triples = _logs(snapshot.triples[keys[triple_places].sum(axis=1)])
        met = pairs[..., DISTINCT] > 0
        parts = [
            np.full(count, size),
            (np.exp(pairs[..., _COMMON]) + 2 * met).mean(axis=0),
            met.mean(axis=0),
            (triples[..., 0] > 0).mean(axis=0),
            *_spread(pairs),
            *_spread(triples),
            *_spread(_logs(snapshot.nearly[rest])),
            *_spread(_logs(snapshot.exact[rest][..., BRIEF]))[1:],
            snapshot.nearly[whole],
            snapshot.overlaps(members),
            *_spread(self.tastes[some[:1] if newcomer else some, _size_class(size)]),
        ]
        if newcomer:
            partial = whole - keys[0]
            parts += [self.nodes[some[0]], self.nodes[some[1:]].mean(axis=0)]
            parts += [snapshot.exact[whole][:, [ROWS, SLOW, FAST, LAST]]]
            parts += [snapshot.exact[partial][:, BRIEF], snapshot.nearly[partial]]
        else:
            parts += [*_spread(self.nodes[some]), snapshot.degrees[some].mean(axis=0)]
            ties = np.dstack([met, pairs[..., [SLOW, NEW_SLOW, _COMMON, _COSINE]]])
            # Each member's ties to the others: one loose member tells much.
            own = ties[_pairs_of_each(len(some))]
            parts += [own.mean(axis=1).min(axis=0), own.mean(axis=1).max(axis=0)]
            parts += [own.max(axis=1).min(axis=0), own.min(axis=1).max(axis=0)]
        return np.column_stack([np.asarray(part, np.float32) for part in parts])

    def _pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """[..., features], working each distinct pair out once."""
        snapshot, shape = self.snapshot, first.shape
        keys = (snapshot.keys[first] + snapshot.keys[second]).ravel()
        numbers, firsts = number_keys(keys)
        first, second, keys = first.ravel()[firsts], second.ravel()[firsts], keys[firsts]
        tallies = snapshot.pairs[keys]
        ours, theirs = snapshot.nodes[first] + 1e-3, snapshot.nodes[second] + 1e-3
        shared = snapshot.shared_neighbours(first, second)
        degrees = snapshot.degrees[first], snapshot.degrees[second]
        embeddings = snapshot.embeddings
        parts = [
            _logs(tallies),
            tallies[:, SLOW] / np.minimum(ours[:, SLOW], theirs[:, SLOW]),
            tallies[:, SLOW] / np.maximum(ours[:, SLOW], theirs[:, SLOW]),
            np.log((tallies[:, DISTINCT] + 0.1) / (ours[:, DISTINCT] * theirs[:, DISTINCT])),
            np.log(shared + 1e-4),
            shared[:, 0] / (degrees[0] + degrees[1] - shared[:, 0] + 1),
            shared[:, 0] / (np.minimum(*degrees) + 1),
            np.einsum("psw,psw->ps", embeddings[first], embeddings[second]),
            np.log1p(snapshot.exact[keys][:, [ROWS, SLOW]]),
            np.einsum("psw,psw->ps", snapshot.rhythms[first], snapshot.rhythms[second]),
            np.log(
                (tallies[:, NEW_SLOW] + 0.03) / np.sqrt(ours[:, NEW_SLOW] * theirs[:, NEW_SLOW])
            ),
        ]
        if self.similarity is not None:
            parts.append(self.similarity.of_pairs(first, second))
        return np.column_stack(parts)[numbers.reshape(shape)]


def _size_class(sizes: Any) -> np.ndarray:
    return np.searchsorted(_SIZE_BOUNDS, sizes)


def _some(members: np.ndarray) -> np.ndarray:
    """[members, groups], so that summaries over members add whole contiguous blocks."""
    size = members.shape[1]
    return members.T[np.linspace(0, size - 1, min(size, _MOST_MEMBERS)).astype(int)]


def _logs(tallies: np.ndarray) -> np.ndarray:
    """Means of these are not ruled by one busy member."""
    logs = np.log1p(100 * tallies)
    times = slice(LAST if tallies.shape[-1] > LAST else BRIEF.index(LAST), None)
    logs[..., times] = tallies[..., times]
    return logs


def _spread(values: np.ndarray) -> list[np.ndarray]:
    return [values.min(axis=0), values.mean(axis=0), values.max(axis=0)]


def _in_order(parts: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    result = np.empty((sum(len(rows) for rows, _ in parts), parts[0][1].shape[1]), np.float32)
    for rows, values in parts:
        result[rows] = values
    return result


@cache
def _places(size: int, newcomer: bool) -> tuple[np.ndarray, np.ndarray]:
    """The pairs and triples to look at: all, or those with the first member."""
    pairs, triples = subsets(size, 2), subsets(size, 3)
    if newcomer:
        pairs, triples = pairs[pairs[:, 0] == 0], triples[triples[:, 0] == 0]
    return pairs, np.random.default_rng(0).permutation(triples)[:_MOST_TRIPLES]


@cache
def _pairs_of_each(size: int) -> np.ndarray:
    """[size, size - 1]: the numbers of the pairs that each member is in."""
    return np.argsort(subsets(size, 2).ravel(), kind="stable").reshape(size, -1) // 2
