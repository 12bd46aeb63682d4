"""What the training labels near a node say of it. A node's own label has no vote."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ..encoding.paths import Path, along, end_of, paths_into
from ..models import LFH
from ..relations import Relations

_MOST_CELLS = 2**28
_DOUBT = 0.1
"""Added to the voters' weight, so that a few distant ones count for less."""


def vote_paths(model: LFH, classes: int) -> list[tuple[int, Path]]:
    """Each labelled type's paths of up to two hops that end at one. None if they would not fit."""
    arch, encoder = model.architecture, model.encoder
    paths = [
        (start, path)
        for start in encoder.focus
        for path in paths_into(encoder.schema, start, min(2, arch.path_hops))[1:]
        if end_of(encoder.schema, start, path) in encoder.focus
    ]
    fits = sum(encoder.node_counts.values()) * len(paths) * classes <= _MOST_CELLS
    return paths if fits and arch.label_votes else []


@torch.no_grad()
def label_votes(
    relations: Relations,
    paths: Sequence[tuple[int, Path]],
    voters: Tensor,
    ballots: Tensor,
    nodes: Tensor,
) -> Tensor:
    """[len(nodes), paths, C]: along each path, the mean of the voters' `ballots` [V, C]."""
    votes = torch.zeros(len(nodes), len(paths), ballots.shape[1])
    if not paths:
        return votes
    cast = torch.zeros(relations.num_nodes, ballots.shape[1] + 1)
    cast[voters, :-1], cast[voters, -1] = ballots, 1
    by_type, starts = cast.split(list(relations.counts)), relations.starts
    for number, (start, path) in enumerate(paths):
        end = end_of(relations.schema, start, path)
        # In float64, so that a node's own label leaves no trace once it is taken out.
        sums = along(relations, path, by_type[end].double())
        if end == start:
            sums -= _return_chances(relations, path)[:, None] * by_type[end]
        chosen = (nodes >= starts[start]) & (nodes < starts[start + 1])
        sums = sums[nodes[chosen] - starts[start]]
        votes[chosen, number] = (sums[:, :-1] / (sums[:, -1:] + _DOUBT)).float()
    return votes


def _return_chances(relations: Relations, path: Path) -> Tensor:
    """The diagonal of the path's matrix of means."""

    def step(relation: int) -> csr_array:
        inc = relations.incidences[relation].T
        sizes = inc.node_degrees().double()[inc.hyperedge_index[0]]
        return inc.to_scipy(1 / sizes).tocsr()

    first, *rest = map(step, path)
    return torch.tensor(
        np.asarray(first.multiply(rest[0].T).sum(axis=1) if rest else first.diagonal())
    )
