"""The nodes that may complete a partial group, and their features. Two ways, by the log's shape."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..._item_models import Ease, largest, sparse_rows
from ..groups import Groups
from ..log import Log
from .counts import DISTINCT, FAST, LAST, NEW_SLOW, ROWS, SLOW
from .extractor import FeatureExtractor
from .snapshot import unit_rows

_BASKET_SIZE, _COVERED = 7, 0.8
_TEAM_EASE_NODES, _LATEST_BASKETS = 2048, 20_000
_NEAREST_BASKETS, _GUESSES, _SVD_RANKS = 50, 20, (24, 128)
_SCORES_AT_ONCE = 1 << 20


def basket_nodes(log: Log) -> int:
    """How many nodes EASE can afford, if the groups are large and mostly of those. Else 0."""
    groups = log.rows[log.first_occurrences]
    count = int(np.clip(12 * np.sqrt(len(groups.members)), 2048, 10_000))
    covered = np.sort(groups.degrees())[-count:].sum() / len(groups.members)
    return count if groups.sizes.mean() >= _BASKET_SIZE and covered >= _COVERED else 0


class Teams:
    """For small groups: the members' neighbours, described by their pairs and triples."""

    def __init__(self, extractor: FeatureExtractor) -> None:
        self.extractor, self.snapshot = extractor, extractor.snapshot
        self._ease = _ease(self.snapshot.log, _TEAM_EASE_NODES, penalty=20, decay=1)

    def shortlist(self, partial: Groups, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Nodes [C, width], padded with -1, and their strengths [C, width, S]."""
        nodes, strengths = self.snapshot.shortlist(partial, width)
        ease = self._ease.between(partial.members[:, None], nodes[partial.owners])
        return nodes, np.dstack([strengths, np.add.reduceat(ease, partial.offsets[:-1])])

    def features(self, partial: Groups, nodes: np.ndarray) -> np.ndarray:
        """[C, F], of each partial group with its node."""
        pooled = _pooled(self._ease.between(partial.members, nodes[partial.owners]), partial)
        return np.column_stack([self.extractor.additions(partial, nodes), *pooled])


class Baskets:
    """For large groups, whose triples are too many: EASE, and the most similar earlier groups."""

    def __init__(self, extractor: FeatureExtractor, count: int) -> None:
        from sklearn.utils.extmath import randomized_svd

        self.extractor, self.snapshot = extractor, (snapshot := extractor.snapshot)
        self._ease = ease = _ease(snapshot.log, count, penalty=10, decay=0)
        self._recent_ease = _ease(snapshot.log, count * 2 // 3, penalty=100, decay=3)
        self._rates = self._recent_ease.conditional_rates()
        groups, counts = snapshot.groups[-_LATEST_BASKETS:], snapshot.nodes
        baskets = groups.matrix(np.float32)
        # Suppose that a query draws some members from one basket, and the rest by popularity.
        # The log of that likelihood is a sum over the members that the two have in common.
        self._shares = csr_array(baskets / np.float32(groups.sizes[:, None] + 5))
        popularity = (counts[:, NEW_SLOW] + 0.05) / counts[:, NEW_SLOW].sum()
        self._evidence = csr_array(self._shares * (0.2 / popularity)).log1p().T.tocsr()
        self._log_prior = np.linspace(-1.5, 0, len(groups), dtype=np.float32) * snapshot.timed
        columns = self._evidence[ease.items]
        axes, lengths, _ = randomized_svd(columns, _SVD_RANKS[-1], n_iter=2, random_state=0)
        self._embeddings = [unit_rows((axes * lengths**0.5)[:, :rank]) for rank in _SVD_RANKS]
        sizes = np.column_stack([np.log1p(groups.sizes), 1 / (groups.sizes + 1)])
        sizes = (baskets.T @ sizes) / (groups.degrees()[:, None] + 1e-3)
        own = [np.log1p(10 * counts[:, :LAST]), counts[:, LAST:], sizes, ease.column_summaries()]
        self._nodes = np.hstack(own, dtype=np.float32)

    def shortlist(self, partial: Groups, width: int) -> tuple[np.ndarray, np.ndarray]:
        step = _SCORES_AT_ONCE // max(self._evidence.shape) + 1
        starts = range(0, len(partial), step)
        parts = (self._shortlist(partial[at : at + step], width) for at in starts)
        nodes, strengths = map(np.concatenate, zip(*parts, strict=True))
        return nodes, strengths

    def _shortlist(self, partial: Groups, width: int) -> tuple[np.ndarray, np.ndarray]:
        members, ease, own = (
            partial.matrix(np.float32),
            self._ease,
            (partial.owners, partial.members),
        )
        scores = [ease(members), self._recent_ease(members)]
        logs, near = largest(
            (members @ self._evidence).toarray() + self._log_prior, _NEAREST_BASKETS
        )
        for temperature in (3, 1):
            posterior = sparse_rows(softmax(logs / temperature, axis=1), near, len(self._log_prior))
            scores.append((posterior @ self._shares).toarray())
        total = scores[0] + scores[1] + 4 * scores[2] + 1e-6 * self.snapshot.nodes[:, DISTINCT]
        total[own] = -np.inf
        total = np.pad(
            total, ((0, 0), (0, max(width - total.shape[1], 0))), constant_values=-np.inf
        )
        best, nodes = largest(total, width)
        nodes[best == -np.inf] = -1
        # EASE again: from the members that the others do not explain, and from its best guesses.
        unexplained, guesses = members.copy(), nodes[:, :_GUESSES]
        unexplained.data = np.clip(1 - scores[0][own], 0, 1)
        weights = np.take_along_axis(scores[0], guesses, axis=1) * (guesses >= 0)
        scores += [
            ease(unexplained),
            ease(sparse_rows(weights, guesses.clip(0), partial.num_nodes)),
        ]
        for x in self._embeddings:
            scores.append(ease.spread(unit_rows(members[:, ease.items] @ x) / 10 @ x.T))
        strengths = np.dstack([np.take_along_axis(x, nodes, axis=1) for x in scores])
        return nodes, strengths * (nodes >= 0)[..., None]

    def features(self, partial: Groups, nodes: np.ndarray) -> np.ndarray:
        snapshot, given, added = self.snapshot, partial.members, nodes[partial.owners]
        known = snapshot.exact[partial.keys + snapshot.keys[nodes]][:, [ROWS, SLOW, FAST, LAST]]
        pairs = [self._ease.between(given, added)]
        for first, second in ((given, added), (added, given)):
            pairs.append(self._recent_ease.between(first, second, self._rates))
        if (similarity := self.extractor.similarity) is not None:
            pairs += list(similarity.of_pairs(given, added).T)
        pooled = [part for values in pairs for part in _pooled(values, partial)]
        return np.column_stack(
            [self._nodes[nodes], known, np.log(partial.sizes, dtype=np.float32), *pooled]
        )


def _ease(log: Log, most: int, penalty: float, decay: float) -> Ease:
    """A large group says less of each of its pairs, so it weighs less."""
    groups, weights = log.weighted(decay, repeats=False)
    groups, weights = groups[groups.sizes >= 2], weights[groups.sizes >= 2]
    weights *= np.maximum(groups.sizes, 4) ** -0.75
    return Ease(groups.matrix(), penalty, most, weights / weights.mean(), explicit=True)


def _pooled(values: np.ndarray, partial: Groups) -> list[np.ndarray]:
    """Over each group's members, scaled for weights of about 0.01."""
    starts = partial.offsets[:-1]
    parts = [ufunc.reduceat(values, starts) for ufunc in (np.maximum, np.minimum)]
    parts += [np.add.reduceat(np.maximum(values, 0), starts)]
    parts += [np.sqrt(np.add.reduceat(values**2, starts))]
    return [np.arcsinh(100 * part, dtype=np.float32) for part in parts]
