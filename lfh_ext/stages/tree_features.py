"""The columns that trees split on. Those made of labels are out of fold for a training row."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .._boosting import MOST_CATEGORIES
from .._indices import sampled
from ..encoding.inputs import dense_columns
from .base import UNFITTED, Training
from .family import Family
from .query import Query
from .tokens import ROWS_AT_ONCE, Tokens, chunks_of, link_bounds

_FOLDS, _SMOOTHING = 5, 5.0
_COMPONENTS, _RIDGE_COMPONENTS, _QUANTILES = 16, 64, 33
_MOST_LONE_FLAGS, _MOST_FLAGS, _FEWEST_USES, _WIDEST_WITHOUT_COMPONENTS = 1024, 60, 5, 500
_MOST_CELLS, _MOST_MEANS = 2**22, 256
"""Of words times classes, beyond which the rarest are left out; and of bags times classes."""
_PENALTIES, _STEPS, _NUMERIC_WEIGHT = (1.0, 4.0, 16.0), 20, 0.4
_LARGEST = 8.0
"""In standard deviations, of a number as the ridge regression reads it."""


@dataclass(frozen=True, eq=False)
class TreeFeatures:
    """Numeric columns as they are; the most telling words, categories and link values; for each
    *bag* (a column of words or categories, or a relation) its size, and its values' IDF and mean
    label; meta-path components; and a ridge regression on all of these.

    Attributes:
        numeric, flags: the sorted columns of `Tokens` that trees read as they are.
        quantiles: [numeric, _], of the training rows.
        projection: onto the meta-path components.
        vocabulary, bags, idf: the other columns of `Tokens`, sorted, with each one's bag and IDF.
        codes: in a bag of which no row has two, each one's rank by uses from 1; otherwise 0.
        train, folds: the sorted training rows, and each one's fold.
        means, ridge: [vocabulary, folds + 1, C], from all folds but that one; and last, from all.
            `ridge` has further rows for the dense inputs and the bias.
    """

    numeric: Tensor
    flags: Tensor
    quantiles: Tensor
    projection: Tensor
    vocabulary: Tensor
    bags: Tensor
    idf: Tensor
    codes: Tensor
    train: Tensor
    folds: Tensor
    means: Tensor = UNFITTED
    ridge: Tensor = UNFITTED

    @staticmethod
    def of(data: Training) -> "TreeFeatures":
        query, targets = data.query.take(data.train), data.targets(data.train_labels)
        is_binary = data.family is Family.CLASSES and data.num_classes == 2
        targets = (targets - targets.mean(0))[:, is_binary:]
        scales, bounds = query.encoder.scales[query.node_type], link_bounds(query)
        numeric = torch.tensor(scales.columns[scales.rarity == 0])
        numbers, tokens = Tokens.beside(query, numeric)
        uses = tokens.columns.bincount(minlength=bounds[-1])
        vocabulary = _largest(uses, _MOST_CELLS // targets.shape[1] // (_FOLDS + 1))
        words, uses = tokens.among(vocabulary), uses[vocabulary]
        by_word = words._replace(values=words.values.clamp(-1, 1)).transposed(len(vocabulary))
        telling = by_word.times(targets / targets.std(0).clamp(min=1e-3)).square().sum(1) / uses
        flags = [column for one in data.feature_groups if len(one) <= 2 for column in one]
        chosen = vocabulary[_largest(telling * (uses >= _FEWEST_USES), _MOST_FLAGS)]
        flags = [column for column in flags[:_MOST_LONE_FLAGS] if column in vocabulary]
        ordered = sampled(numbers, ROWS_AT_ONCE).sort(0).values
        has_components = len(bounds) > 1 or len(vocabulary) > _WIDEST_WITHOUT_COMPONENTS
        bags = _bags(data, bounds, vocabulary)
        features = TreeFeatures(
            numeric,
            torch.cat([chosen, chosen.new_tensor(flags)]).unique(),
            ordered[torch.linspace(0, len(ordered) - 1, _QUANTILES).long()].T.contiguous(),
            data.components[:, : _RIDGE_COMPONENTS * has_components].contiguous(),
            vocabulary,
            bags,
            ((1 + tokens.num_rows) / (1 + uses)).log() + 1,
            _codes(words, bags, uses),
            data.train,
            _folds(data),
        )

        seen = (features.folds[:, None] != torch.arange(_FOLDS + 1)).float()
        sums = by_word.times((seen[:, :, None] * targets[:, None]).flatten(1))
        counts = by_word._replace(values=by_word.values.abs()).times(seen) + _SMOOTHING
        means = sums.unflatten(1, (_FOLDS + 1, -1)) / counts[:, :, None]
        if features._num_bags * targets.shape[1] > _MOST_MEANS:
            means = means[:, :, :0]  # The ridge regression sums them up.
        dense = torch.cat([*map(features._dense, chunks_of(query), numbers.split(ROWS_AT_ONCE))])
        ridge = _ridge(features._unit_bags(words), len(vocabulary), dense, targets, seen[:, :-1])
        ridge = torch.cat([ridge, ridge.mean(1, keepdim=True)], dim=1)
        return replace(features, means=means.contiguous(), ridge=ridge)

    def columns(self, query: Query) -> np.ndarray:
        """[n, F], as float64, in which times and large amounts keep their digits."""
        return np.concatenate([self.columns_and_ridge(chunk)[0] for chunk in chunks_of(query)])

    def columns_and_ridge(self, query: Query) -> tuple[np.ndarray, Tensor]:
        """Of a chunk of rows. The regression estimates the centred targets."""
        tokens, originals = Tokens.of(query), query.originals
        places = torch.searchsorted(self.train, originals).clamp(max=len(self.train) - 1)
        folds = self.folds[places].where(self.train[places] == originals, _FOLDS)
        numbers, words = tokens.dense(self.numeric), tokens.among(self.vocabulary)
        dense, own = self._dense(query, numbers), words.columns * (_FOLDS + 1) + folds[words.rows]

        of_dense = query.times(dense, self.ridge[len(self.vocabulary) :].flatten(1))
        of_dense = of_dense.unflatten(1, self.ridge.shape[1:])
        ridge = self._unit_bags(words)._replace(columns=own).times(self.ridge.flatten(0, 1))
        ridge += of_dense[torch.arange(len(folds)), folds]
        weights = words.values.clamp(-1, 1).float()[:, None]
        means = weights * self.means.flatten(0, 1)[own]
        terms = [weights.abs(), weights.abs() * self.idf[words.columns, None], means]
        sums = self._by_bag(words, torch.cat(terms, dim=1))
        by_bag = (sums[:, :, 1:] / sums[:, :, :1].clamp(min=1e-3)).flatten(1)
        # These count the links to nodes that no training row has, too.
        bounds = torch.tensor(link_bounds(query))
        links = tokens._replace(columns=torch.bucketize(tokens.columns, bounds, right=True))
        totals = links.times(torch.eye(len(bounds))[:, 1:].contiguous())
        components = dense[:, : min(self.projection.shape[1], _COMPONENTS)]
        made = torch.cat([ridge, components, totals, sums[:, :, 0], by_bag], dim=1)
        # Or a split could fall between values that differ only by a CPU's rounding.
        made = (made.double() * 4096).round()
        codes = self._by_bag(words, self.codes[words.columns, None].double())[:, self._coded, 0]
        codes = codes.where(codes < MOST_CATEGORIES, 0)
        return torch.cat([codes, numbers, tokens.dense(self.flags), made], dim=1).numpy(), ridge

    @property
    def num_categorical(self) -> int:
        """So many of the first `columns` hold categories."""
        return len(self._coded)

    @cached_property
    def _coded(self) -> Tensor:
        return self.bags[self.codes > 0].unique()

    @cached_property
    def _num_bags(self) -> int:
        return int(self.bags.max()) + 1 if len(self.bags) else 0

    def _by_bag(self, words: Tokens, terms: Tensor) -> Tensor:
        """[n, bags, k]: the sums of the `terms` [cells, k]."""
        sums = terms.new_zeros(words.num_rows, count := self._num_bags, terms.shape[1])
        sums.flatten(0, 1).index_add_(0, words.rows * count + self.bags[words.columns], terms)
        return sums

    def _unit_bags(self, words: Tokens) -> Tokens:
        """TF-IDF, with each bag of a row of length 1 at most."""
        values = words.values.float().asinh() * self.idf[words.columns]
        squares = self._by_bag(words, values[:, None].square())
        lengths = squares[words.rows, self.bags[words.columns], 0].sqrt()
        return words._replace(values=values / lengths.clamp(min=1e-6))

    def _dense(self, query: Query, numbers: Tensor) -> Tensor:
        """Meta-path components; the numeric columns standardised, compressed and as normal scores;
        and 1. In the last two forms a linear model sees ratios of amounts, which trees miss."""
        values, knots = numbers.T.contiguous(), self.quantiles
        below, above = (torch.searchsorted(knots, values, right=side) for side in (False, True))
        low, high = (knots.gather(1, p.clamp(0, knots.shape[1] - 1)) for p in (below - 1, below))
        between = below - 0.5 + ((values - low) / (high - low)).nan_to_num(0.5, 0.5, 0.5)
        ranks = between.where(below == above, (below + above) / 2) / knots.shape[1]
        scores = torch.special.ndtri(ranks.clamp(0.01, 0.99)).T.float()
        scales = query.encoder.scales[query.node_type]
        numeric = torch.tensor(scales.rarity == 0).nonzero()[:, 0]
        cells_of_a_row = scales.facts[0] * len(scales.columns)
        scaled = dense_columns(query.features, numeric) * cells_of_a_row**0.5
        centres = knots[:, 1:-1].mean(1)
        spreads = (knots[:, 1:-1] - centres[:, None]).square().mean(1).sqrt()
        linear = ((numbers - centres) / spreads).nan_to_num(0, 0, 0).clamp(-_LARGEST, _LARGEST)
        forms = torch.cat([linear.float(), scaled, scores], dim=1)
        parts = [query.projected(self.projection), forms * _NUMERIC_WEIGHT]
        return F.pad(torch.cat(parts, dim=1), (0, 1), value=1)


def _largest(values: Tensor, most: int) -> Tensor:
    """The sorted places of the largest positive ones."""
    order = values.argsort(descending=True, stable=True)
    return order[: min(most, int((values > 0).sum()))].sort().values


def _bags(data: Training, bounds: list[int], columns: Tensor) -> Tensor:
    """Each column's. Flags, and the words of a graph that is no table, share one."""
    spans = [*(one for one in data.feature_groups if len(one) > 2), *map(range, bounds, bounds[1:])]
    bags = torch.zeros(bounds[-1], dtype=torch.long)
    for number, span in enumerate(spans, 1):
        bags[span.start : span.stop] = number
    return bags[columns].unique(return_inverse=True)[1]


def _codes(words: Tokens, bags: Tensor, uses: Tensor) -> Tensor:
    pairs, counts = (words.rows * len(bags) + bags[words.columns]).unique(return_counts=True)
    order = uses.argsort(descending=True, stable=True)
    order, sizes = order[bags[order].argsort(stable=True)], bags.bincount()
    ranks = order.argsort() - (sizes.cumsum(0) - sizes)[bags] + 1
    is_single = ~torch.isin(bags, pairs[counts > 1] % max(len(bags), 1)) & (sizes[bags] > 2)
    return ranks * (is_single & (ranks < MOST_CATEGORIES) & (uses >= _FEWEST_USES))


def _folds(data: Training) -> Tensor:
    """Rows of one time share what later rows cannot know, so they share a fold."""
    count = len(data.train)
    if data.train_times is not None:
        earlier = torch.searchsorted(data.train_times.sort().values, data.train_times)
        folds = earlier * _FOLDS // count
        # Unless most rows have one time, and would have too few others to learn from.
        if folds.bincount().max() <= count / 2:
            return folds
    return torch.randperm(count, generator=torch.Generator().manual_seed(data.seed)) % _FOLDS


def _ridge(words: Tokens, width: int, dense: Tensor, targets: Tensor, seen: Tensor) -> Tensor:
    """[width + dense columns, folds, C], with the penalty that errs least out of fold."""
    by_word, shape = words.transposed(width), (_FOLDS, targets.shape[1])
    mask, wanted = seen.repeat_interleave(shape[1], dim=1), targets.repeat(1, _FOLDS)

    def forward(weights: Tensor) -> Tensor:
        return words.times(weights[:width]) + dense @ weights[width:]

    def backward(rows: Tensor) -> Tensor:
        return torch.cat([by_word.times(rows), dense.T @ rows])

    def dot(first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum(0).clamp(min=1e-30)

    # Conjugate gradients on the dual, for all folds at once. Each penalty starts from the last.
    dual, best = torch.zeros_like(wanted), (torch.inf, UNFITTED)
    estimates = dual.clone()
    for penalty in sorted(_PENALTIES, reverse=True):
        direction = residual = (wanted - estimates) * mask - penalty * dual
        error = dot(residual, residual)
        for _ in range(_STEPS):
            image = forward(backward(direction)) * mask + penalty * direction
            step = error / dot(direction, image)
            dual, residual = dual + step * direction, residual - step * image
            previous, error = error, dot(residual, residual)
            direction = residual + error / previous * direction
        estimates = forward(weights := backward(dual))
        if (held_out := float(((estimates - wanted) * (1 - mask)).square().sum())) >= best[0]:
            break
        best = held_out, weights
    return best[1].unflatten(1, shape)
