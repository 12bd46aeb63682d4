"""Propagates training labels along short meta-paths. No node receives its own label."""

from collections.abc import Sequence

import torch
from scipy.sparse import csr_array, eye_array
from torch import Tensor

from ...encoding.paths import CentredPath, Path, along, end_of, paths_into
from ...engine.memory import MOST_EXTRA_CELLS
from ...graph.relations import Relations
from ...incidence import Incidence
from ...models import LFH
from ...sampling import sample_members

_SMOOTHING = 0.1
"""Added to the labelled nodes' weight, so that a few distant ones count for less."""


def propagation_paths(model: LFH, classes: int) -> list[tuple[int, Path]]:
    """Each labelled type's paths of up to two hops that end at one. None if they would not fit.
    One that has weights comes a second time, as a `CentredPath`."""
    arch, encoder = model.architecture, model.encoder
    paths = [
        (start, path)
        for start in encoder.focus
        for path in paths_into(encoder.schema, start, min(2, arch.path_hops))[1:]
        if end_of(encoder.schema, start, path) in encoder.focus
    ]
    paths += [(t, CentredPath(path)) for t, path in paths if any(map(encoder.schema.scale, path))]
    fits = sum(encoder.node_counts.values()) * len(paths) * classes <= MOST_EXTRA_CELLS
    return paths if fits and arch.label_votes else []


@torch.no_grad()
def propagate_labels(
    relations: Relations,
    paths: Sequence[tuple[int, Path]],
    sources: Tensor,
    labels: Tensor,
    nodes: Tensor,
) -> Tensor:
    """[len(nodes), paths, C]: along each path, the mean of the `sources`' `labels` [V, C]."""
    means = torch.zeros(len(nodes), len(paths), labels.shape[1])
    if not paths:
        return means
    placed = torch.zeros(relations.num_nodes, labels.shape[1] + 1)
    placed[sources, :-1], placed[sources, -1] = labels, 1
    by_type, starts = placed.split(list(relations.counts)), relations.starts
    for number, (start, path) in enumerate(paths):
        chosen = (nodes >= starts[start]) & (nodes < starts[start + 1])
        own, end = nodes[chosen] - starts[start], end_of(relations.schema, start, path)
        sums = _sums_of_others(relations, path, by_type[end], own, end == start)
        if isinstance(path, CentredPath):  # Its scores cancel, so they cannot count the sources.
            counted = by_type[end][:, -1:]
            sums[:, -1:] = _sums_of_others(relations, tuple(path), counted, own, end == start)
        means[chosen, number] = (sums[:, :-1] / (sums[:, -1:] + _SMOOTHING)).float()
    return means


def _sums_of_others(
    relations: Relations, path: Path, placed: Tensor, rows: Tensor, returns: bool
) -> Tensor:
    """In float64, so that a node's own label leaves no trace once it is taken out."""
    sums = along(relations, path, placed.double())[rows]
    if returns:
        is_source = placed[rows, -1] > 0
        chances = _return_chances(relations, path, rows[is_source])
        sums[is_source] -= chances[:, None] * placed[rows[is_source]]
    return sums


def _return_chances(relations: Relations, path: Path, nodes: Tensor) -> Tensor:
    """The diagonal of the path's matrix of means, at `nodes`."""

    def rows_of(inc: Incidence, shares: Tensor | None, of_members: Tensor | None) -> csr_array:
        members, rows, positions = sample_members(inc, nodes)
        if shares is not None:
            values = shares[positions].double()
        else:
            values = torch.ones(len(rows)).double() if of_members is None else of_members[members]
        return csr_array(
            (values.numpy(), (rows.numpy(), members.numpy())), (len(nodes), inc.num_nodes)
        )

    first, *rest = (relations.incidences[relation] for relation in path)
    shares = [relations.shares(relation, isinstance(path, CentredPath)) for relation in path]
    if rest:
        back = rows_of(rest[0].T, shares[1], 1 / rest[0].edge_degrees().double())
    else:
        back = eye_array(first.num_nodes, format="csr")[nodes.numpy()]
    returns = torch.from_numpy(rows_of(first, shares[0], None).multiply(back).sum(axis=1))
    return returns / first.edge_degrees()[nodes].clamp(min=1) if shares[0] is None else returns
