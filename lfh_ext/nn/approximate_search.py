"""Nearest points from FAISS's inverted lists, searched as widely as the data proves to need."""

import faiss
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_COVERED, _RECALL = 0.96, 0.94
"""Of the sample's true answers: the share in the lists that are read, and the share found."""
_SHORTLISTS = (3, 6, 12, 24)
"""How many points are ranked exactly for each answer."""
_POINTS_TO_FIT_A_LIST, _ROUNDS = 40, 8
_QUERIES_AT_ONCE = 2**14
_TIE = 1e-5
"""Between squared distances on the unit sphere."""


def approximate_nearest(queries: Tensor, points: Tensor, sample: Tensor, truth: Tensor) -> Tensor:
    """As `nearest`.

    Args:
        sample, truth: some rows of the queries, and their exact answers.
    """
    faiss.omp_set_num_threads(torch.get_num_threads())
    rows, wanted = _on_a_sphere(queries, points)
    index = _index_of(rows, wanted[sample.numpy()], rows[truth.numpy()])
    parts = torch.from_numpy(wanted).split(_QUERIES_AT_ONCE)
    return torch.from_numpy(np.vstack([index.search(p.numpy(), truth.shape[1])[1] for p in parts]))


def _index_of(rows: np.ndarray, tried: np.ndarray, answers: np.ndarray) -> faiss.Index:
    """The quickest index that finds nearly all `answers` [n, k, D] to the queries `tried`."""
    count, width = answers.shape[1:]
    lists = max(1, min(int(2 * len(rows) ** 0.5), len(rows) // _POINTS_TO_FIT_A_LIST))
    centres = faiss.IndexFlatL2(width)
    coded = faiss.IndexIVFPQFastScan(centres, width, lists, width, 4)
    for fitting in (coded.cp, coded.pq.cp):
        fitting.niter, fitting.min_points_per_centroid = _ROUNDS, 1
    coded.cp.max_points_per_centroid = _POINTS_TO_FIT_A_LIST
    index = faiss.IndexRefineFlat(coded)
    index.train(rows)
    index.add(rows)

    turns = centres.assign(tried, lists).argsort(axis=1)
    homes = centres.assign(answers.reshape(-1, width), 1).reshape(-1, count)
    coded.nprobe = int(np.quantile(np.take_along_axis(turns, homes, axis=1), _COVERED)) + 1
    farthest = np.square(answers - tried[:, None]).sum(2).max(1, keepdims=True) + _TIE
    for shortlist in _SHORTLISTS:
        index.k_factor = shortlist
        if (index.search(tried, count)[0] <= farthest).mean() >= _RECALL:
            return index
    # The points lie in clumps, within which 4 bits a coordinate cannot tell them apart.
    whole = faiss.IndexIVFFlat(centres, width, lists)
    whole.nprobe = coded.nprobe
    whole.add(rows)
    return whole


def _on_a_sphere(queries: Tensor, points: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The points and the queries, placed so that the largest inner product is the least distance,
    which coarse codes keep far better. A rotation spreads the variance over all coordinates."""
    points, queries = points.float(), queries.float()
    squares = torch.linalg.vector_norm(points, dim=1).square()
    largest, width = squares.max().clamp(min=1e-30), points.shape[1]
    noise = torch.randn(width + 1, width + 1, generator=torch.Generator().manual_seed(0))
    turn, pole = torch.linalg.qr(noise).Q.split([width, 1])
    rows = (points @ (turn / largest.sqrt())).addr_((1 - squares / largest).sqrt(), pole[0])
    return rows.numpy(), F.normalize(queries @ turn).numpy()
