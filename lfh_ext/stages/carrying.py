"""Learned hyperedges that carry labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import Self

import torch
from torch import Tensor

from .._indices import sampled
from ..encoding.inputs import dense_columns
from ..nn.lfh.label_carrying import LabelCarrying
from ..nn.lfh.nearest import PointSearch
from ..nn.lfh.reconstruction import Hyperedges
from .base import UNFITTED, MemberTable, Messages, Stage, Training
from .family import Family
from .hyperedges import Pool, hyperedges_among, member_nodes
from .query import Query

MOST_MEMBERS, _FEWEST_MEMBERS, _MOST_CELLS = 2**15, 100, 2**25
_COMPONENTS, _MOST_NUMERIC = 48, 128
_EPOCHS, _FIRST_LOOK, _PATIENCE, _RATE = 20, 4, 4, 0.02
_BATCH, _EXAMPLES_AN_EPOCH, _MOST_VALIDATED = 256, 2048, 1000


@dataclass(frozen=True, eq=False)
class CarriedLabels(Stage):
    """A node's opinion is the labels of the training nodes that reconstruct it.

    Attributes:
        numeric, projection: the features are these own columns, and meta-path components.
        centre, scale: bring them to the size that `LabelCarrying` expects.
        pool, points, labels: those nodes' rows of the training graph, their features as float16,
            and their centred labels.
        offset: [C], the logits without evidence.
        weights: the parameters of the `LabelCarrying`.
    """

    name, title = "carrying", "hyperedges that carry labels"
    learns_hyperedges = reads_numbers = True

    numeric: Tensor
    projection: Tensor
    centre: Tensor
    scale: float
    pool: Tensor = UNFITTED
    points: Tensor = UNFITTED
    labels: Tensor = UNFITTED
    offset: Tensor = UNFITTED
    family: str = Family.CLASSES
    mixing: bool = False
    weights: tuple[Tensor, ...] = ()

    @classmethod
    def fit(cls, data: Training, logits: Tensor) -> Iterator[Self]:
        pool = _pool(data)[0]
        scales = data.query.encoder.scales[data.query.node_type]
        numeric = torch.tensor(scales.rarity == 0).nonzero()[:_MOST_NUMERIC, 0]
        projection = data.components[:, :_COMPONENTS].contiguous()
        x = _features(data.query.take(pool), numeric, projection)
        length = float((x - x.mean(0)).square().sum(1).mean().sqrt())
        if len(pool) < _FEWEST_MEMBERS or length < 1e-6:
            return
        untrained = cls(numeric, projection, x.mean(0), 2 / length).refitted(data, logits)
        # Without mixing there is less to overfit, which pays where many columns are noise.
        mixings = (True, False) if len(numeric) else (True,)
        runs = [replace(untrained, mixing=mixing)._epochs(data) for mixing in mixings]
        if len(pool) >= _EXAMPLES_AN_EPOCH:  # Epochs are long, and the first few tell which leads.
            firsts = [[*islice(run, _FIRST_LOOK)][-1] for run in runs]
            lead = min(range(len(runs)), key=lambda number: firsts[number][0])
            runs = [chain([firsts[lead]], runs[lead])]
        for run in runs:
            yield [*run][-1][1]

    def refitted(self, data: Training, logits: Tensor) -> Self:
        """With the same metric."""
        pool, labels = _pool(data)
        targets, offset = data.targets(labels), data.base_logits
        shares, points = targets.mean(0), self._placed(data.query.take(pool)).half()
        if data.family is Family.CLASSES:
            offset = -shares.clamp(min=0.1 / len(shares)).log()
        targets = targets - shares * data.is_multilabel
        return replace(
            self, pool=pool, points=points, labels=targets, offset=offset, family=data.family
        )

    def __call__(self, query: Query, logits: Tensor) -> Tensor:
        hyperedges = self._hyperedges(query)
        if not hyperedges.candidates.numel():
            return torch.full_like(logits, torch.nan)
        return self.offset + self._layer.gain * hyperedges.mean(self.labels)

    def members(self, query: Query) -> list[MemberTable]:
        hyperedges = self._hyperedges(query)
        nodes = member_nodes(self.pool, query, hyperedges.candidates)
        return [MemberTable("labelled", 1.0, nodes, hyperedges.coefficients)]

    def messages(self, query: Query, logits: Tensor) -> Messages:
        candidates, coefficients = (part[0] for part in self._hyperedges(query))
        said = self.labels[candidates]
        parts = self._layer.gain * coefficients[:, None] * said
        said = said if self.family == Family.NUMBERS else (said > 0).float()
        return Messages(said, self(query, logits) - parts)

    def _placed(self, query: Query) -> Tensor:
        return (_features(query, self.numeric, self.projection) - self.centre) * self.scale

    @cached_property
    def _layer(self) -> LabelCarrying:
        return self._new_layer()

    def _new_layer(self) -> LabelCarrying:
        layer = LabelCarrying(len(self.centre), self.mixing).requires_grad_(False)
        if self.family == Family.NUMBERS:  # A mean of numbers is an estimate as it stands.
            layer.log_gain.sub_(layer.gain.log() / 2)
        for parameter, value in zip(layer.parameters(), self.weights, strict=False):
            parameter.copy_(value)
        return layer

    def _hyperedges(self, query: Query) -> Hyperedges:
        def search(left: Tensor) -> PointSearch:
            points = self._layer.placed(self.points[left].float())
            return PointSearch(points, self._layer.candidates, "euclidean")

        def solve(masters: Query, pool: Pool) -> Hyperedges:
            # In float64, whose rounding does not depend on how many masters there are.
            x = self._layer.placed(self._placed(masters).double()).float()
            return self._layer.among(pool.nearest(masters, x), x, pool.search.points)

        pool = partial(query.kept, self, "pool", lambda: Pool.of(self.pool, query, search))
        return hyperedges_among(pool, query, (self.name, self.mixing), solve)

    def _epochs(self, data: Training) -> Iterator[tuple[float, Self]]:
        """After each, the least validation loss so far and its stage. Each example is
        reconstructed from the other training nodes."""
        layer, points = self._new_layer().requires_grad_(), self.points.float()
        parameters: list[Tensor] = list(layer.parameters())
        optimizer, labels = _Adam(parameters), _pool(data)[1]
        weights, generator = data.weights(labels), torch.Generator().manual_seed(data.seed)
        val, val_labels = (sampled(part, _MOST_VALIDATED) for part in (data.val, data.val_labels))
        val_x, val_weights = self._placed(data.query.take(val)), data.weights(val_labels)
        best = (torch.inf, 0, self)
        for epoch in range(_EPOCHS):
            order = torch.randperm(len(points), generator=generator)[:_EXAMPLES_AN_EPOCH]
            for rows in order.tensor_split(-(-len(order) // _BATCH)):
                with torch.enable_grad():
                    logits = self.offset + layer(points[rows], points, self.labels, rows)
                    loss = (data.family.losses(logits, labels[rows]) * weights[rows]).mean()
                optimizer.step(torch.autograd.grad(loss, parameters))
            with torch.no_grad():
                logits = self.offset + layer(val_x, points, self.labels)
            val_loss = float((data.family.losses(logits, val_labels) * val_weights).mean())
            if val_loss < best[0]:
                best = (
                    val_loss,
                    epoch,
                    replace(self, weights=tuple(p.detach().clone() for p in parameters)),
                )
            elif epoch - best[1] >= _PATIENCE:
                return
            yield best[0], best[2]


class _Adam:
    """torch's optimizers import its compiler, which takes longer than this whole stage."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self._steps = 0
        self._state = [(p.detach(), torch.zeros_like(p), torch.zeros_like(p)) for p in parameters]

    def step(self, grads: Sequence[Tensor]) -> None:
        self._steps += 1
        rate = _RATE * (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for (parameter, mean, square), grad in zip(self._state, grads, strict=True):
            root = square.lerp_(grad.square(), 0.001).sqrt() + 1e-9
            parameter.addcdiv_(mean.lerp_(grad, 0.1), root, value=-rate)


def _pool(data: Training) -> tuple[Tensor, Tensor]:
    most = min(MOST_MEMBERS, max(1000, _MOST_CELLS // data.num_classes))
    return sampled(data.train, most), sampled(data.train_labels, most)


def _features(query: Query, numeric: Tensor, projection: Tensor) -> Tensor:
    """Each numeric column has unit variance, and the components have that together."""
    own = dense_columns(query.features, numeric) * len(numeric) ** 0.5
    return torch.cat([own, query.projected(projection) * _COMPONENTS**0.25], dim=1)
