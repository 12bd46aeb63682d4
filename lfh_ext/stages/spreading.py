"""Learned hyperedges that carry predictions, and the labels of training nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from .._indices import sampled
from ..encoding.inputs import Features
from ..nn.lfh.nearest import PointSearch
from ..nn.lfh.prediction_spreading import PredictionSpreading
from ..nn.lfh.reconstruction import Hyperedges, nonnegative_among
from .base import MemberTable, Messages, Stage, Training
from .family import Family
from .hyperedges import Pool, hyperedges_among, member_nodes
from .query import Query

MOST_MEMBERS, _MOST_CELLS = 2**16, 2**25
_MOST_COLUMNS, _MOST_PRODUCTS = 2048, 2**37
"""Wider features are hashed. Where searching them would take more products, they are no view."""
_VIEWS = {"meta-paths": 30, "features": 15}
"""What hyperedges reconstruct, and their candidates."""
_ROUNDS, _STRENGTH = 3, 0.75


@dataclass(frozen=True, eq=False)
class SpreadPredictions(Stage):
    """A node's opinion is the mean of what the members of its hyperedges pass on.

    Attributes:
        pool: the rows of the training graph that may be members, sorted.
        projection, points: onto the meta-path view, and the pool's rows in it, as float16.
        columns: of the view of own features; 0 if there is none.
        first, last: [pool, C + 1], what each passes on in the first and in the last round, and its
            weight. Training nodes read the first, so spreading does not return their labels,
            though a member's earlier answer may have read them.
    """

    name, title = "spreading", "hyperedges that spread predictions"
    gives_probabilities = learns_hyperedges = True

    pool: Tensor
    projection: Tensor
    points: Tensor
    columns: int
    train: Tensor
    first: Tensor
    last: Tensor
    family: str

    @classmethod
    def usual_weight(cls, data: Training) -> float:
        return _STRENGTH

    @classmethod
    def fit(cls, data: Training, logits: Tensor) -> Iterator[Self]:
        most = min(MOST_MEMBERS, max(1000, _MOST_CELLS // data.num_classes))
        train, labels = sampled(data.train, most), sampled(data.train_labels, most)
        others = sampled(data.is_unlabelled.nonzero()[:, 0], most - len(train))
        pool = torch.cat([train, others]).sort().values
        query, labelled = data.query.take(pool), torch.searchsorted(pool, train)
        columns = min(query.encoder.feature_width(query.node_type), _MOST_COLUMNS)
        columns *= len(data.query.rows) * len(pool) * columns <= _MOST_PRODUCTS
        chances = data.family.means(logits[pool])
        first = F.pad(chances.index_copy(0, labelled, data.targets(labels)), (0, 1), value=1)
        first[labelled] *= data.weights(labels)[:, None]
        points = F.normalize(query.projected(data.components)).half()
        stage = cls(pool, data.components, points, columns, data.train, first, first, data.family)
        if not len(others):
            yield stage
            return
        hyperedges = stage._joined(query)
        last = PredictionSpreading(_STRENGTH, _ROUNDS).messages(hyperedges, first, labelled)
        if not data.is_multilabel:
            # Or a class that lies in a dense region would gain nodes with every round.
            unlabelled = data.is_unlabelled[pool]
            spread = hyperedges.mean(last)[unlabelled, :-1].sum(0)
            ratios = (chances[unlabelled].sum(0) + 1) / (spread + 1)
            first, last = (_with_weights(rows[:, :-1] * ratios) for rows in (first, last))
        yield replace(stage, first=first, last=last)

    def __call__(self, query: Query, logits: Tensor) -> Tensor:
        hyperedges, is_trained = self._joined(query), query.are_among(self.train)
        sums = hyperedges.mean(self.last)
        if is_trained.any():
            sums = hyperedges.mean(self.first).where(is_trained[:, None], sums)
        return Family(self.family).logits(sums[:, :-1] / sums[:, -1:])

    def members(self, query: Query) -> list[MemberTable]:
        views = self._hyperedges(query)
        return [
            MemberTable(name, 1 / len(views), member_nodes(self.pool, query, places), coefficients)
            for name, (places, coefficients) in views.items()
        ]

    def messages(self, query: Query, logits: Tensor) -> Messages:
        """A member that says nothing leaves its share to the node's own answer."""
        candidates, coefficients = (part[0] for part in self._joined(query))
        passed = (self.first if query.are_among(self.train).item() else self.last)[candidates]
        said, shares = (
            passed[:, :-1] / passed[:, -1:],
            F.normalize(coefficients * passed[:, -1], 1, 0),
        )
        without = shares @ said + shares[:, None] * (Family(self.family).means(logits) - said)
        return Messages(said, Family(self.family).logits(without))

    def _joined(self, query: Query) -> Hyperedges:
        views = list(self._hyperedges(query).values())
        return Hyperedges.joined(views, [1.0] * len(views))

    def _hyperedges(self, query: Query) -> dict[str, Hyperedges]:
        views = list(_VIEWS)[: 2 if self.columns else 1]
        return {view: self._in_view(view, query) for view in views}

    def _in_view(self, view: str, query: Query) -> Hyperedges:
        def placed(some: Query) -> Tensor:
            if view == "features":
                return _unit_rows(some.features, self.columns)
            return F.normalize(some.projected(self.projection))

        def search(left: Tensor) -> PointSearch:
            if view == "features":
                rows = query.known[query.node_type][self.pool[left]]
                return PointSearch(placed(replace(query, rows=rows, new=None)), _VIEWS[view])
            return PointSearch(self.points[left].float(), _VIEWS[view] * bool(self.points.numel()))

        def solve(masters: Query, pool: Pool) -> Hyperedges:
            x = placed(masters)
            return nonnegative_among(pool.nearest(masters, x), x, pool.search.points)

        pool = partial(query.kept, self, view, lambda: Pool.of(self.pool, query, search))
        return hyperedges_among(pool, query, (self.name, view), solve)


def _with_weights(rows: Tensor) -> Tensor:
    return torch.cat([rows, rows.sum(1, keepdim=True)], dim=1)


def _unit_rows(features: Features, width: int) -> Tensor:
    """Dense, and folded into `width` columns with alternating signs."""
    rows = torch.zeros(features.shape[0], width)
    if isinstance(features, Tensor):
        for turn, part in enumerate(features.split(width, dim=1)):
            rows[:, : part.shape[1]].add_(part, alpha=(-1) ** turn)
    else:
        columns, nodes = features.incidence.hyperedge_index
        signs = 1 - 2 * (columns // width % 2)
        rows.view(-1).index_add_(0, nodes * width + columns % width, features.values * signs)
    return F.normalize(rows)
