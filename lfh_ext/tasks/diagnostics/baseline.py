"""The linear baselines: logistic and ridge regression on every column that the model reads."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from scipy.sparse import block_diag, csr_array, hstack
from torch import Tensor

from ..._indices import sampled
from ...encoding.inputs import as_scipy
from ...graph.weights import WeightScale
from ...stages.family import Family, balancing_weights, class_shares
from ..node.predictor import NodePredictor
from .columns import link_matrices

MOST_EXAMPLES, _ROWS_AT_ONCE = 50_000, 2**14
_INVERSE_PENALTIES = (0.03, 0.15, 0.75, 4.0, 20.0)
_MOST_PRODUCTS, _MOST_WEIGHTS = 2 * 10**8, 10**6
"""Products are those of one step: filled features times outputs."""
_NUMBER_SCALE, _KNOTS, _MOST_RANKED = 0.5, 1000, 256

Outputs = Callable[[Tensor], Tensor]
"""[n, outputs], from nodes."""


class LinearBaseline:
    """Fits linear models to a trained model's training nodes, or to as many as take a few seconds.

    A node's row holds its own features, each number also as its normal score, and for each
    relation: which nodes it links to, those links' weights, how many there are, and the mean of
    the linked nodes' features.

    Attributes:
        facts: what metrics.json says of the fit.
    """

    def __init__(self, trained: NodePredictor) -> None:
        self._graph, self._num_outputs = trained.graph, trained.model.num_classes
        self._blocks = {t: _blocks(trained, t) for t in trained.model.encoder.focus}
        tried = sampled(trained.train_nodes, 200)
        cost = (self._rows(tried).nnz // len(tried) + 20) * max(self._num_outputs, 16)
        self.most_examples = min(MOST_EXAMPLES, max(1000, _MOST_PRODUCTS // cost))
        places, self._weights = _examples(
            trained.train_labels, self._num_outputs, self.most_examples
        )
        rows = self._rows(trained.train_nodes[places])
        uses = np.bincount(rows.indices, minlength=rows.shape[1])
        filled = int((uses > 0).sum())
        width = max(1, min(filled, _MOST_WEIGHTS // self._num_outputs))
        self._kept = np.sort(np.argsort(-uses, kind="stable")[:width])
        self._train, self._targets = rows[:, self._kept], trained.train_labels[places]
        self.facts = {
            "examples": len(places),
            "features": width,
            "features_left_out": max(filled - width, 0),
        }

    def fits(self) -> Iterator[tuple[float, Outputs]]:
        """For each inverse penalty C, logits that mean what the trained model's do."""
        from sklearn.linear_model import LogisticRegression, Ridge
        from sklearn.neural_network import MLPClassifier

        family, targets = Family.of(self._targets), self._targets.squeeze(-1).numpy()
        model = {
            Family.NUMBERS: Ridge(solver="lsqr", max_iter=200, tol=1e-5),
            Family.CLASSES: LogisticRegression(
                solver="newton-cg", max_iter=10, tol=2e-4, warm_start=True
            ),
            # With no hidden layer this is logistic regression, on all the labels at once.
            Family.SEVERAL: MLPClassifier(
                (), solver="lbfgs", max_iter=30, warm_start=True, random_state=0
            ),
        }[family]
        for inverse in _INVERSE_PENALTIES:
            penalty = {"C": inverse} if family is Family.CLASSES else {"alpha": 1 / inverse}
            with warnings.catch_warnings(action="ignore"):  # Its steps are limited on purpose.
                model.set_params(**penalty).fit(self._train, targets, self._weights.numpy())
            if family is Family.SEVERAL:
                table = np.vstack([*model.coefs_, *model.intercepts_])
            else:
                table = np.vstack([np.atleast_2d(model.coef_).T, model.intercept_])
            if family is Family.CLASSES:  # Two classes share a column, and training may lack one.
                fitted, table = table, np.zeros((len(table), self._num_outputs))
                table[-1] = -30
                table[:, model.classes_] = fitted * ([-0.5, 0.5] if len(model.classes_) == 2 else 1)
            yield inverse, self._linear(table)

    def _linear(self, table: np.ndarray) -> Outputs:
        """The table's last row is the bias."""

        def outputs(nodes: Tensor) -> Tensor:
            parts = (self._rows(some)[:, self._kept] for some in nodes.split(_ROWS_AT_ONCE))
            sums = np.vstack([rows @ table[:-1] for rows in parts]) + table[-1]
            return torch.from_numpy(sums).float()

        return outputs

    def _rows(self, nodes: Tensor) -> csr_array:
        """Each type has columns of its own."""
        types, parts = self._graph.node_type[nodes], []
        for node_type, blocks in self._blocks.items():
            own = (nodes[types == node_type] - self._graph.starts[node_type]).numpy()
            parts.append(hstack([block(own) for block in blocks], "csr", np.float32))
        rows = parts[0] if len(parts) == 1 else block_diag(parts, "csr")
        return rows[types.argsort(stable=True).argsort().numpy()]


def _examples(labels: Tensor, num_outputs: int, most: int) -> tuple[Tensor, Tensor]:
    """The places of at most `most` labels, and their weights. Classes take turns, so that a rare
    one keeps all its examples; each class then weighs what it does for the model."""
    if Family.of(labels) is not Family.CLASSES:
        return (places := sampled(torch.arange(len(labels)), most)), torch.ones(len(places))
    shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    by_class, sizes = shuffled[labels[shuffled].argsort(stable=True)], labels.bincount()
    turns = torch.arange(len(labels)) - (sizes.cumsum(0) - sizes)[labels[by_class]]
    places = by_class[turns.argsort(stable=True)[:most]].sort().values
    kept = labels[places]
    weights = balancing_weights(kept, class_shares(labels, num_outputs))
    weights *= sizes[kept] / kept.bincount()[kept]
    return places, weights / weights.mean()


def _blocks(trained: NodePredictor, node_type: int) -> list[Callable[[np.ndarray], csr_array]]:
    """Each gives some columns of the baseline, for rows of the type."""
    encoder, own = trained.model.encoder, as_scipy(trained.inputs.features[node_type])
    blocks: list[Any] = [_OwnBlock(own, encoder.scales[node_type].rarity == 0)]
    for number, links in link_matrices(trained, node_type).items():
        source = encoder.schema.relations[number].source
        theirs = own
        if source != node_type:
            theirs = as_scipy(encoder.scales[source].apply(trained.graph, source))
        blocks.append(_LinkBlock(links, theirs))
    return blocks


class _OwnBlock:
    """The network's scaling lets numbers weigh little beside many words; a penalty must not."""

    def __init__(self, features: Any, is_numeric: np.ndarray) -> None:
        self._features, self._is_numeric = features, is_numeric
        sample = self._numbers(features[sampled(torch.arange(features.shape[0]), _KNOTS).numpy()])
        spreads = sample.std(0)
        self._scales = np.where(is_numeric, 0, 1.0)
        self._scales[is_numeric] = _NUMBER_SCALE / np.where(spreads > 0, spreads, 1)
        self._knots = np.sort(sample.T[:_MOST_RANKED])

    def __call__(self, rows: np.ndarray) -> csr_array:
        own = self._features[rows]
        ranks = np.empty((len(self._knots), len(rows)))
        for out, knots, values in zip(ranks, self._knots, self._numbers(own).T, strict=False):
            middle = (knots.searchsorted(values) + knots.searchsorted(values, "right")) / 2
            out[:] = (middle + 0.5) / (len(knots) + 1)
        normal_scores = _NUMBER_SCALE * torch.special.ndtri(torch.from_numpy(ranks.T)).numpy()
        return hstack([csr_array(own * self._scales), csr_array(normal_scores)], "csr")

    def _numbers(self, rows: Any) -> np.ndarray:
        numbers = rows[:, self._is_numeric]
        return numbers if isinstance(numbers, np.ndarray) else numbers.toarray()


class _LinkBlock:
    """One relation's columns. A node's links have length 1 together, as its words do."""

    def __init__(self, links: csr_array, features: Any) -> None:
        self._links, self._features = links, features
        logs = np.log1p(np.diff(links.indptr))
        self._counts = (logs - logs.mean()) / max(logs.std(), 1e-6)
        self._weights = None
        if scale := WeightScale.fit(given := torch.from_numpy(links.data)):
            scores = scale.scores(given).numpy()
            self._weights = csr_array((scores, links.indices, links.indptr), links.shape)

    def __call__(self, rows: np.ndarray) -> csr_array:
        present, counts = self._links[rows], self._counts[rows, None]
        present.data[:] = 1
        shares = 1 / np.diff(present.indptr).clip(min=1)[:, None]
        parts = [present * shares**0.5, counts * _NUMBER_SCALE, (present * shares) @ self._features]
        if self._weights is not None:
            weights = self._weights[rows] * shares
            parts += [weights / shares**0.5, weights.sum(1)[:, None], weights @ self._features]
        return hstack(list(map(csr_array, parts)), "csr")
