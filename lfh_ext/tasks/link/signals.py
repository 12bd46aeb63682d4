"""What speaks for a link from a source to each target: the inputs of the ranker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor

from ..._item_models import Ease, largest, sparse_rows
from ...encoding.scaling import Matrix
from ...graph import Graph
from .derived import adjacency
from .links import LinkValues, TypePair, relation_edges

_NEIGHBOURS, _MOST_INVERTED, _LINKS_FOR_AN_ITEM = 64, 4096, 12
_MEMORIES, _FORGOTTEN = (1.5, 6.0, 25.0), 4
"""After this many later links of its source a link weighs 1 / e; after four times as many, 0."""
_WINDOW, _PERIODS, _PERIODS_REMEMBERED = 12, 256, (2.0, 16.0)
_DENSE_FROM = 0.1


class Interactions(NamedTuple):
    """One relation's links, with their ends numbered within their types."""

    sources: np.ndarray
    targets: np.ndarray
    time: np.ndarray | None
    weight: np.ndarray | None

    def take(self, kept: np.ndarray) -> "Interactions":
        return Interactions(*(part if part is None else part[kept] for part in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class SignalSet:
    """Which signals a relation has. It is settled in training, so that any graph gives the same.

    Attributes:
        views: for the sources and the targets, each other type that they link to; or -1 for their
            own features.
        share_features: whether sources and targets fill the same columns.
        penalty: of EASE.
    """

    types: TypePair
    views: Sequence[Sequence[int]]
    share_features: bool
    is_timed: bool
    is_weighted: bool
    penalty: float = 100.0

    @classmethod
    def of(
        cls,
        types: TypePair,
        relations: Sequence[TypePair],
        columns: Sequence[np.ndarray],
        graph: Graph,
        values: LinkValues,
    ) -> "SignalSet":
        """`columns` are each type's own features."""
        others = [pair for pair in relations if pair != types]
        views = [
            [-1] * bool(len(columns[own])) + [sum(pair) - own for pair in others if own in pair]
            for own in types
        ]
        pairs = relation_edges(graph, types)[0]
        time, weight = (values.at(name, pairs, graph) for name in ("time", "weight"))
        varies = [len(part[~part.isnan()].unique()) > 1 for part in (time, weight)]
        shared = np.intersect1d(columns[types[0]], columns[types[1]])
        return cls(types, views, bool(len(shared)), *varies)


@dataclass(frozen=True, eq=False)
class Signals:
    """A relation's signals in one graph.

    Attributes:
        views: for the sources and the targets, rows of length 1 for each of `chosen.views`.
        context: for the sources and the targets, [n, views]: how much each view holds of a node.
    """

    chosen: SignalSet
    shape: tuple[int, int]
    links: Interactions
    views: Sequence[dict[int, "_View"]]
    context: Sequence[np.ndarray]

    @classmethod
    def of(
        cls,
        chosen: SignalSet,
        graph: Graph,
        values: LinkValues,
        features: Callable[[int], csr_array],
    ) -> "Signals":
        """`features` gives a type's scaled features."""
        pairs, ends = relation_edges(graph, chosen.types)
        time, weight = (values.at(name, pairs, graph).numpy() for name in ("time", "weight"))
        # As ranks, so that no unit matters. A link without a time is taken to be new.
        time = _ranks(np.nan_to_num(time, nan=np.inf), "min") / max(len(time), 1)
        weight = _ranks(weight, nan_policy="omit") / max((~np.isnan(weight)).sum(), 1)
        links = Interactions(
            ends[:, 0].numpy(),
            ends[:, 1].numpy(),
            time if chosen.is_timed else None,
            np.nan_to_num(weight, nan=0.5) if chosen.is_weighted else None,
        )
        linked, spans = adjacency(graph), list(map(slice, graph.starts, graph.starts[1:]))
        views, context = [], []
        for own, names in zip(chosen.types, chosen.views, strict=True):
            rows = {n: features(own) if n < 0 else linked[spans[own], spans[n]] for n in names}
            views.append({n: _View(part if n < 0 else _idf(part)) for n, part in rows.items()})
            sizes = [np.log1p(np.diff(part.indptr)) for part in rows.values()]
            context.append(np.reshape(sizes, (len(sizes), graph.counts[own])).T)
        source, target = (graph.counts[own] for own in chosen.types)
        return cls(chosen, (source, target), links, views, context)

    def without(self, hidden: np.ndarray) -> "Signals":
        """Without the `links` that a mask marks."""
        return replace(self, links=self.links.take(~hidden))

    @property
    def is_within_a_type(self) -> bool:
        return self.chosen.types[0] == self.chosen.types[1]

    @cached_property
    def matrix(self) -> csr_array:
        """[sources, targets] of 0 and 1."""
        return self._matrix_of(np.ones(len(self.links.sources)))

    @cached_property
    def degrees(self) -> np.ndarray:
        """Of the targets."""
        return np.bincount(self.links.targets, minlength=self.shape[1])

    @cached_property
    def ease(self) -> Ease:
        most = min(_MOST_INVERTED, max(256, self.matrix.nnz // _LINKS_FOR_AN_ITEM))
        return Ease(self.matrix, self.chosen.penalty, most)

    def __call__(self, sources: np.ndarray) -> tuple[Tensor, Tensor]:
        """[signals, len(sources), targets] as `log_ratios`; and [len(sources), n] of the sources
        alone."""
        logs, means = log_ratios(np.stack(list(self._raw(sources)), dtype=np.float32))
        own = [np.log1p(np.diff(self.matrix.indptr)[sources]), *self.context[0][sources].T]
        totals = (means * self.shape[1]).log1p()
        return logs, torch.cat([torch.tensor(np.array(own)).float(), totals]).T

    @cached_property
    def of_targets(self) -> Tensor:
        """[targets, n]. A target without links counts as having one: see `ranker.py`."""
        degrees, links = self.degrees.clip(min=1), self.links
        own = [np.log(degrees), 1 / degrees, *self.context[1].T]
        activity = np.log(np.diff(self.matrix.indptr)[links.sources])
        for value in (activity, links.weight):
            if value is not None:
                centred = value - value.sum() / max(len(value), 1)
                own.append(np.bincount(links.targets, centred, len(degrees)) / (degrees + 2))
        if self.is_within_a_type:
            own.append(np.log1p(np.diff(self.matrix.indptr)))
        return torch.tensor(np.array(own).T).float()

    def _raw(self, sources: np.ndarray) -> Iterator[np.ndarray]:
        own, (source_views, target_views) = self.matrix[sources], self.views
        recent = [history[sources] for history in self._recent]
        for history in (own, *recent, *(part[sources] for part in self._weighted)):
            yield self.ease(history)
        # Targets like those that the source has.
        for view in (self._by_sources, *target_views.values()):
            for history in (own, *recent[1:2]):
                yield view.products(history @ view.rows)
        # The targets of sources like this one: of the nearest, and of all.
        for view in (self._by_targets, *source_views.values()):
            similar = view.products(view.rows[sources])
            if self.is_within_a_type:
                yield similar.copy()
            similar[np.arange(len(sources)), sources] = 0
            values, columns = largest(similar, _NEIGHBOURS)
            nearest = sparse_rows(values.clip(min=0) ** 3, columns, similar.shape[1])
            nearest.eliminate_zeros()
            yield (nearest @ self.matrix).toarray()
            if view is self._by_targets:
                continue
            yield self._profiles[view].products(view.rows[sources])
        # What sources and targets both link to, or both say.
        for name in sorted(source_views.keys() & target_views.keys()):
            if not self.is_within_a_type and (name >= 0 or self.chosen.share_features):
                yield target_views[name].products(source_views[name].rows[sources])
        if self.is_within_a_type:
            yield (own @ self.matrix).toarray()
            yield self._neighbours.products(self._neighbours.rows[sources])
        if self.links.time is not None:
            yield from ((part @ way).toarray() for way in self._transitions for part in recent[:2])
            yield from self._popular_lately(sources)

    def _matrix_of(self, values: np.ndarray) -> csr_array:
        matrix = csr_array((values.astype(np.float32), self.links[:2]), self.shape)
        matrix.eliminate_zeros()
        return matrix

    @cached_property
    def _by_sources(self) -> "_View":
        return _View(_idf(self.matrix.T.tocsr()))

    @cached_property
    def _by_targets(self) -> "_View":
        return _View(_idf(self.matrix))

    @cached_property
    def _neighbours(self) -> "_View":
        return _View(_idf((self.matrix + self.matrix.T).sign()))

    @cached_property
    def _profiles(self) -> dict["_View", "_View"]:
        """For each view of the sources, each target as the sum of its sources."""
        return {view: _View(self.matrix.T @ view.rows) for view in self.views[0].values()}

    @cached_property
    def _weighted(self) -> list[csr_array]:
        if (weight := self.links.weight) is None:
            return []
        means = self._matrix_of(weight).sum(axis=1) / np.diff(self.matrix.indptr).clip(min=1)
        return [self._matrix_of(weight - means[self.links.sources])]

    @cached_property
    def _in_order(self) -> Interactions:
        """By source and time. Ties are shuffled, so that the targets' ids give no order."""
        ties = np.random.default_rng(0).permutation(self.shape[1])[self.links.targets]
        keys: Any = ties, self.links.time, self.links.sources
        return self.links.take(np.lexsort(keys))

    @cached_property
    def _recent(self) -> list[csr_array]:
        if self.links.time is None:
            return []
        sources, _, time, _ = self.links
        later = self.matrix.indptr[sources + 1] - _ranks(2 * sources + time, "max")
        weights = (np.exp(-later / one) * (later < _FORGOTTEN * one) for one in _MEMORIES)
        return list(map(self._matrix_of, weights))

    @cached_property
    def _transitions(self) -> list[csr_array]:
        """[targets, targets]: how often one came soon after the other, and soon before it."""
        sources, targets, *_ = self._in_order
        counts = csr_array((self.shape[1],) * 2, dtype=np.float32)
        for gap in range(1, _WINDOW + 1):
            same = sources[gap:] == sources[:-gap]
            ends = targets[:-gap][same], targets[gap:][same]
            counts += csr_array((np.full(len(ends[0]), gap**-0.5, np.float32), ends), counts.shape)
        damping = diags_array((self.degrees + 5.0).astype(np.float32) ** -0.5)
        return [csr_array(damping @ way) for way in (counts, counts.T)]

    @cached_property
    def _by_period(self) -> tuple[csr_array, np.ndarray]:
        """[periods, targets] counts, and the period of each source's last link."""
        sources, targets, time, _ = self.links
        periods = (np.asarray(time) * (_PERIODS - 1)).astype(np.int64)
        last, ones = np.full(self.shape[0], -1), np.ones(len(targets), np.float32)
        np.maximum.at(last, sources, periods)
        return csr_array((ones, (periods, targets)), (_PERIODS, self.shape[1])), last

    def _popular_lately(self, sources: np.ndarray) -> Iterator[np.ndarray]:
        """Up to the source's last link. What came later would not be known in real use."""
        counts, last = self._by_period
        ages = last[sources, None] - np.arange(_PERIODS)
        for memory in _PERIODS_REMEMBERED:
            weights = (ages > 0) * np.exp(-np.minimum(abs(ages) / memory, 30))
            yield weights.astype(np.float32) @ counts


def log_ratios(scores: np.ndarray) -> tuple[Tensor, Tensor]:
    """log(1 + |score| / the mean of its row), with the score's sign; and those means."""
    raw = torch.from_numpy(scores)
    sizes = raw.abs()
    means = sizes.mean(-1).clamp(min=1e-9)
    return sizes.div_(means[..., None]).log1p_().copysign_(raw), means


class _View:
    """Nodes as rows of length 1, in the form that multiplies fastest."""

    def __init__(self, rows: Matrix) -> None:
        rows = csr_array(rows, dtype=np.float32)
        self.rows = diags_array(1 / np.sqrt(rows.power(2).sum(axis=1)).clip(min=1e-9)) @ rows
        self._filled = np.flatnonzero(np.bincount(self.rows.indices))
        columns = self.rows[:, self._filled].T.tocsr()
        self._columns = columns.toarray() if _is_dense(columns, _DENSE_FROM / 4) else columns

    def products(self, queries: csr_array) -> np.ndarray:
        """[queries, nodes]"""
        queries = queries[:, self._filled]
        if _is_dense(queries, _DENSE_FROM):
            return queries.toarray() @ self._columns
        found = queries @ self._columns
        return found if isinstance(found, np.ndarray) else found.toarray()


def _is_dense(matrix: csr_array, share: float) -> bool:
    return matrix.nnz > share * matrix.shape[0] * matrix.shape[1]


def _idf(rows: csr_array) -> csr_array:
    uses = np.bincount(rows.indices, minlength=rows.shape[1])
    return rows @ diags_array(np.log1p(rows.shape[0] / uses.clip(min=1)).astype(np.float32))


def _ranks(values: np.ndarray, method: str = "average", **options: str) -> np.ndarray:
    from scipy.stats import rankdata  # Slow to load, and only links need it.

    return rankdata(values, method, **options)
