"""The usual recommenders, each tuned on validation, on the links that LFH is given."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, csr_matrix
from scipy.stats import rankdata
from torch import Tensor

from lfh_ext import Graph
from lfh_ext._item_models import Ease, climb, cosines, top_of_rows
from lfh_ext.tasks.link.evaluation import CUT, RANKING_SCORES, list_scores
from lfh_ext.tasks.link.links import relation_edges, within
from lfh_ext.training import LinkSplit

Model = Callable[[csr_array], np.ndarray]
"""Scores of all targets, from each source's weighted links."""

MEMORIES = (1, 2, 5, 15, 50)
"""With recency, a link weighs 1 / e after this many later ones."""


def popularity(links: csr_array) -> Model:
    return lambda rows: np.tile(links.sum(axis=0), (rows.shape[0], 1))


def item_knn(links: csr_array, neighbours: int, shrinkage: float) -> Model:
    weights = top_of_rows(cosines(links.T.tocsr() @ links, shrinkage), neighbours)
    return lambda rows: (rows @ weights).toarray()


def als(links: csr_array, **settings: Any) -> Model:
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(random_state=0, num_threads=1, **settings)
    model.fit(csr_matrix(links), show_progress=False)
    return lambda rows: model.user_factors @ model.item_factors.T


_KNN = {"neighbours": (1, 2, 3, 10, 50, 300, 1000, 3000), "shrinkage": (0, 10, 50, 200, 1000)}
_ALS = {
    "factors": (8, 16, 32, 64, 128, 256),
    "alpha": (1, 3, 10, 20, 40, 80),
    "regularization": (3, 10, 30, 60, 100, 300),
}
PEERS: dict[str, tuple[Callable[..., Model], dict[str, Any]]] = {
    "popularity": (popularity, {}),
    "item-kNN": (item_knn, _KNN),
    "EASE": (partial(Ease, most=10_000), {"penalty": (10, 30, 100, 300, 1000, 3000)}),
    "ALS": (als, _ALS),
}
"""What fits each, and its grid."""
WITH_RECENCY = {f"{name} with recency": PEERS[name] for name in ("item-kNN", "EASE")}


def run(name: str, split: LinkSplit) -> dict[str, Any]:
    """The setting with the best validation NDCG is fitted again on all that precedes the test."""
    [types] = split.relations
    fit, grid = (PEERS | WITH_RECENCY)[name]

    @cache
    def rows(graph: Graph, memory: float | None = None) -> csr_array:
        pairs, ends = relation_edges(graph, types)
        links = _matrix(ends, graph, types)
        if memory is not None:
            times, sources = rankdata(split.values.at("time", pairs, graph)), ends[:, 0].numpy()
            later = links.indptr[sources + 1] - rankdata(sources * (len(times) + 1) + times)
            links.data = np.exp(-np.minimum(later / memory, 30)).astype(np.float32)
        return links

    def scores(part: str, memory: float | None = None, **settings: float) -> dict[str, float]:
        graph = split.before_test if part == "test" else split.visible
        model = fit(rows(graph), **settings)
        wanted, barred = (
            _matrix(within(links, graph, types)[1], graph, types)
            for links in (
                getattr(split, f"{part}_links"),
                split.val_links[: None if part == "test" else 0],
            )
        )
        found, asking = model(rows(graph, memory)), np.flatnonzero(np.diff(wanted.indptr))
        found[(rows(graph) + barred).nonzero()] = -np.inf
        lists = torch.from_numpy(found[asking]).topk(CUT).indices.numpy()
        return dict(zip(RANKING_SCORES, list_scores(lists, wanted[asking]).mean(0), strict=True))

    grid = grid | ({"memory": MEMORIES} if name in WITH_RECENCY else {})
    best = climb(lambda **settings: scores("val", **settings)[RANKING_SCORES[1]], grid, passes=3)
    return {"choice": best, "val": scores("val", **best), "test": scores("test", **best)}


def _matrix(ends: Tensor, graph: Graph, types: tuple[int, int]) -> csr_array:
    shape = graph.counts[types[0]], graph.counts[types[1]]
    return csr_array((np.ones(len(ends), np.float32), tuple(ends.T.numpy())), shape)
