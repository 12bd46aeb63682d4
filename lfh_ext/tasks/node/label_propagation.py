"""Propagates training labels along short meta-paths. No node receives its own label."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from ...encoding.batches import NodeBatch
from ...encoding.frozen import FrozenGraph
from ...encoding.new_nodes import NewNodes
from ...encoding.paths import CentredPath, Path, end_of, paths_into
from ...engine.memory import MOST_EXTRA_CELLS
from ...models import LFH
from ...stages import Query

_MOST_ROWS_FOR_KEEPING = 1000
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
    query: Query, paths: Sequence[tuple[int, Path]], labelled: Callable[[int], Tensor], classes: int
) -> Tensor:
    """[n, paths, C]: along each path, the mean of the labels at its far ends.

    Args:
        labelled: gives [nodes, C + 1] for a type of the query's graph: each node's labels and a 1,
            or zeros. In float64, so that a node's own leave no trace once they are taken out.
    """
    means = torch.zeros(len(query.rows), len(paths), classes)
    if not paths:
        return means
    new, rows = (query.new, query.rows) if query.new else (_unlabelled_copies(query), slice(None))
    frozen = new.frozen

    def sums(path: Path) -> Tensor:
        end = end_of(frozen.encoder.schema, query.node_type, path)
        ends = partial(frozen.once, ("labels", end), partial(labelled, end))
        own = torch.zeros(new.counts[end], classes + 1, dtype=torch.float64)
        return new.means.along(path, ("labels", path, type(path)), ends, own)[rows]

    for number, (start, path) in enumerate(paths):
        if start == query.node_type:
            found = sums(path)
            # The scores of a centred path cancel, so they cannot count the sources.
            sources = (sums(tuple(path)) if isinstance(path, CentredPath) else found)[:, -1:]
            means[:, number] = found[:, :-1] / (sources + _SMOOTHING)
    return means


def _unlabelled_copies(query: Query) -> NewNodes:
    """For many rows the sums at the graph's nodes cost little beside theirs, and are not kept."""
    frozen = query.frozen
    if len(query.rows) > _MOST_ROWS_FOR_KEEPING:
        frozen = FrozenGraph(frozen.encoder, frozen.graph, frozen.moved)
        frozen.once("relations", lambda: query.frozen.relations)
    batches = [NodeBatch.none(frozen, node_type) for node_type in range(len(frozen.graph.counts))]
    batches[query.node_type] = NodeBatch.of(frozen, query.node_type, query.rows, False)
    return NewNodes.of(frozen, batches)
