"""Kernel ridge regression on features that have diffused along the given hyperedges."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import kernels
from .._indices import sampled
from ..encoding.components import principal_components
from ..encoding.inputs import Features, SparseRows, times
from ..graph.links import Links
from ..nn.lfh.nearest import PointSearch
from .base import UNFITTED, MemberTable, Messages, Stage, Training
from .family import Family
from .hyperedges import Pool, member_nodes
from .query import Query

_MOST_NODES, _MOST_COLUMNS, _MOST_CENTRES, _FEWEST_CENTRES = 20_000, 50_000, 3000, 30
_RANK, _STEPS, _NEAREST, _NEAREST_WEIGHT = 256, 6, 10, 0.4
_DAMPINGS, _PENALTIES, _MOST_SELECTED = (0.8, 0.55), (0.1, 0.4, 1.6), 32
_GAIN, _MEMBERS_SHOWN, _ROWS_AT_ONCE = 6.0, 32, 2**13


@dataclass(frozen=True, eq=False)
class DiffusedFeatures(Stage):
    """Each node's features are mixed with those of its hyperedges and of its nearest nodes, as in
    personalised PageRank. Its opinion is a regression on them, with a Gaussian kernel around the
    training nodes. It has none of those, whose own labels are in the coefficients.

    Attributes:
        projection: [F + 1, r], from own features; its last row is an offset.
        damping: the share that comes from other nodes.
        points, diffused: [n, r] as float16, of the training graph's nodes before and after
            diffusion. A query reads these alone, so new rows do not reach one another.
        centres, labels, coefficients: the training nodes' rows, and theirs [centres, C].
        mean: [r], of the diffused features.
    """

    name, title = "diffusion", "features diffused along links"
    reads_numbers = True

    projection: Tensor
    damping: float
    points: Tensor
    diffused: Tensor
    mean: Tensor
    penalty: float
    centres: Tensor = UNFITTED
    labels: Tensor = UNFITTED
    coefficients: Tensor = UNFITTED
    offset: Tensor = UNFITTED

    @classmethod
    def usual_weight(cls, data: Training) -> float:
        """For given hyperedges. Where linked nodes have features, meta-paths have read them."""
        is_alone = data.types_with_features == [data.query.node_type]
        has_links = bool(data.query.encoder.schema.into(data.query.node_type))
        return 0.5 if is_alone and has_links and data.labels_per_class >= 10 else 0.0

    @classmethod
    def fit(cls, data: Training, logits: Tensor) -> Iterator[Self]:
        query = data.query
        centres, labels = (sampled(p, _MOST_CENTRES) for p in (data.train, data.train_labels))
        is_large = len(query.rows) > _MOST_NODES or query.features.shape[1] > _MOST_COLUMNS
        if is_large or len(centres) < _FEWEST_CENTRES:
            return
        val, val_labels = (sampled(p, _MOST_CENTRES) for p in (data.val, data.val_labels))
        indicators = data.targets(labels)
        weights, val_weights = data.weights(labels), data.weights(val_labels)
        val_targets = data.targets(val_labels) - weights @ indicators / len(labels)
        best: tuple[float, Self | None] = (math.inf, None)
        groups = _quartiles(labels) if data.family is Family.NUMBERS else indicators
        for projection in _projections(query.features, centres, groups):
            x = _projected(query, projection)
            step, diffused = _Step(query, x, _pool(query, x)), x
            for damping in _DAMPINGS:
                for _ in range(_STEPS):
                    diffused = step(_Sent.of(query, diffused), damping)
                mean = diffused.mean(0)
                z = F.normalize(diffused - mean)
                gram, val_gram = (_kernel(z[rows], z[centres]) for rows in (centres, val))
                for penalty in _PENALTIES:
                    coefficients = _solved(gram, penalty, indicators, weights)
                    errors = (val_gram @ coefficients - val_targets).square().sum(1)
                    if (error := float(errors @ val_weights)) < best[0]:
                        stage = cls(projection, damping, x.half(), diffused.half(), mean, penalty)
                        best = error, stage._with(data, centres, indicators, coefficients)
        if best[1] is not None:
            yield best[1]

    def refitted(self, data: Training, logits: Tensor) -> Self:
        centres, labels = (sampled(p, _MOST_CENTRES) for p in (data.train, data.train_labels))
        z, targets = F.normalize(self.diffused[centres].float() - self.mean), data.targets(labels)
        coefficients = _solved(_kernel(z, z), self.penalty, targets, data.weights(labels))
        return self._with(data, centres, targets, coefficients)

    def _with(self, data: Training, centres: Tensor, labels: Tensor, coefficients: Tensor) -> Self:
        gain = 1.0 if data.family is Family.NUMBERS else _GAIN
        fitted = replace(self, centres=centres, labels=labels, offset=data.base_logits)
        return replace(fitted, coefficients=gain * coefficients)

    def __call__(self, query: Query, logits: Tensor) -> Tensor:
        parts = self._placed(query).split(_ROWS_AT_ONCE)
        scores = torch.cat([self._similarities(part) @ self.coefficients for part in parts])
        is_centre = query.are_among(self.centres)
        return (self.offset + scores).masked_fill(is_centre[:, None], torch.nan)

    def members(self, query: Query) -> list[MemberTable]:
        """Of one node alone: the likest training nodes, which are no learned hyperedge."""
        similarities, places = self._likest(query)
        nodes = member_nodes(self.centres, query, places)
        return [MemberTable("similar", 1.0, nodes[None], F.normalize(similarities, 1, 0)[None])]

    def messages(self, query: Query, logits: Tensor) -> Messages:
        similarities, places = self._likest(query)
        terms = similarities[:, None] * self.coefficients[places]
        return Messages(self.labels[places], self(query, logits) - terms)

    def _placed(self, query: Query) -> Tensor:
        """One step more, from the training graph's nodes to these."""

        def compute(some: Query) -> tuple[Tensor]:
            pool = some.kept(self, "pool", lambda: _pool(some, self.points.float()))
            sent = some.kept(self, "sent", lambda: _Sent.of(some, self.diffused.float()))
            step = _Step(some, _projected(some, self.projection), pool)
            return (F.normalize(step(sent, self.damping) - self.mean),)

        return query.remembered(self.name, compute)[0]

    @cached_property
    def _placed_centres(self) -> Tensor:
        return F.normalize(self.diffused[self.centres].float() - self.mean)

    def _similarities(self, placed: Tensor) -> Tensor:
        return _kernel(placed, self._placed_centres)

    def _likest(self, query: Query) -> tuple[Tensor, Tensor]:
        left = (query.known[query.node_type][self.centres] >= 0).nonzero()[:, 0]
        found = self._similarities(self._placed(query))[0, left].topk(
            min(_MEMBERS_SHOWN, len(left))
        )
        return found.values, left[found.indices]


class _Sent(NamedTuple):
    """Features that have diffused so far, and a last column that counts the nodes behind them.

    Attributes:
        own: those of each node of the type in the graph. One that training did not see has zeros.
        linked: for each relation into the type, those of its sources. A source of another type is
            a hyperedge, and has the sum of its members'.
    """

    own: Tensor
    linked: dict[int, Tensor]

    @classmethod
    def of(cls, query: Query, diffused: Tensor) -> "_Sent":
        relations = query.frozen.relations
        own = query.in_place(query.node_type, F.pad(diffused, (0, 1), value=1))
        linked = {
            number: own
            if relations.schema.relations[number].source == query.node_type
            else kernels.aggregate(own, relations.incidences[number].T, reduce="sum")
            for number in relations.schema.into(query.node_type)
        }
        return cls(own, linked)


class _Step:
    """To a query's nodes, whose own features are `x`, from other nodes of the training graph."""

    def __init__(self, query: Query, x: Tensor, pool: Pool) -> None:
        self._x, self._stand_ins = x, query.stand_ins
        nearest = query.known[query.node_type][pool.left[pool.nearest(query, x)]]
        rows = torch.arange(len(x)).repeat_interleave(nearest.shape[1])
        weights = torch.full(rows.shape, _NEAREST_WEIGHT / max(nearest.shape[1], 1))
        self._nearest = Links(rows, nearest.flatten(), weights)
        into = query.encoder.schema.into(query.node_type)
        self._links = {number: query.graph_links(number) for number in into}
        self._is_member = {n: _is_member(query, n, links) for n, links in self._links.items()}

    def __call__(self, sent: _Sent, damping: float) -> Tensor:
        count = len(self._x)
        sums, own_shares = self._nearest.sums(sent.own, count), torch.zeros(count)
        for number, links in self._links.items():
            if (theirs := sent.linked[number]) is not sent.own:
                # Each hyperedge gives its mean with the node in it, but not the node's own part.
                is_member = self._is_member[number]
                links = links._replace(weights=1 / (theirs[links.nodes, -1] + 1 - is_member))
                own_shares.index_add_(0, links.rows, links.weights * is_member)
            sums += links.sums(theirs, count)
        sums.addcmul_(sent.own[self._stand_ins], own_shares[:, None], value=-1)
        weight = sums[:, -1:]
        restart = (1 - damping) / damping * (weight + 1)
        return (restart * self._x + sums[:, :-1]) / (restart + weight)


def _pool(query: Query, points: Tensor) -> Pool:
    members = torch.arange(len(points))
    return Pool.of(members, query, lambda left: PointSearch(F.normalize(points[left]), _NEAREST))


def _is_member(query: Query, relation: int, links: Links) -> Tensor:
    """For each link 1 if the node, as training saw it, is counted at the other end; else 0."""
    is_known = query.originals >= 0
    if query.new is None or not is_known.any():
        return is_known[links.rows].float()
    rows = is_known.nonzero()[:, 0]
    held = Links.of(query.frozen.relations, relation, query.stand_ins[rows])
    counts = held._replace(rows=rows[held.rows]).sums_at(links, torch.ones(len(held.rows), 1))
    return counts[:, 0].clamp(max=1)


def _kernel(first: Tensor, second: Tensor) -> Tensor:
    """Gaussian, of rows of length 1."""
    return (first @ second.T).sub_(1).exp_()


def _solved(gram: Tensor, penalty: float, targets: Tensor, weights: Tensor) -> Tensor:
    factor = torch.linalg.cholesky(gram + (penalty / weights).diag())
    # In the layout of a loaded model, so that its answers have the same bits.
    return torch.cholesky_solve(targets - weights @ targets / len(targets), factor).contiguous()


def _quartiles(numbers: Tensor) -> Tensor:
    """As rows of 0 and 1."""
    bounds = numbers.quantile(torch.tensor([0.25, 0.5, 0.75]))
    return F.one_hot(torch.bucketize(numbers, bounds), 4).float()


def _projected(query: Query, projection: Tensor) -> Tensor:
    return query.times(query.features, projection[:-1]) + projection[-1]


def _projections(features: Features, centres: Tensor, indicators: Tensor) -> Iterator[Tensor]:
    """Onto the principal components of the columns, weighted by how well they separate classes.
    Where few are better than the best of as many noise columns would be, also of those alone."""
    statistics = _f_statistics(features.index_select(0, centres), indicators)
    if not len(statistics):
        return
    noise = 1 + 2 * math.log(len(statistics)) / max(indicators.shape[1] - 1, 1)
    weightings = [(statistics + 1) ** 0.25]
    if 0 < int((statistics > noise).sum()) <= min(len(statistics) / 4, _MOST_SELECTED):
        weightings.append((1 - noise / statistics).clamp(min=0).sqrt())
    for weighting in weightings:
        scales = weighting[:, None]
        axes = _scaled_components(features, scales)
        if axes.shape[1]:
            rows = times(features, axes * scales)
            length = (rows - rows.mean(0)).square().sum(1).mean().sqrt()
            yield torch.cat([axes * scales, -rows.mean(0, keepdim=True)]) / length


def _scaled_components(features: Features, scales: Tensor) -> Tensor:
    return principal_components(
        lambda matrix: times(features, matrix * scales),
        lambda rows: times(features.t(), rows) * scales,
        len(scales),
        _RANK,
    )[0]


def _f_statistics(rows: Features, indicators: Tensor) -> Tensor:
    """[F]: each column's variance between the classes, over its whole variance. Noise has 1."""
    squares = rows.square() if isinstance(rows, Tensor) else SparseRows(rows[0], rows[1].square())
    each = torch.full((len(indicators), 1), 1 / len(indicators))
    mean, sizes = times(rows.t(), each), indicators.sum(0)
    between = ((times(rows.t(), indicators) - mean * sizes).square() / sizes.clamp(min=1)).sum(1)
    variance = (times(squares.t(), each) - mean.square())[:, 0]
    return between / max(len(sizes) - 1, 1) / variance.clamp(min=1e-9)
