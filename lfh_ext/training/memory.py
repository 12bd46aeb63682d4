"""Estimates what training needs, to choose mini-batches or to refuse before it starts."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from .. import _memory
from ..encoding.encoder import HALF_PRECISION_FROM
from ..encoding.paths import FEATURE_RANK, IDENTITY_RANK, end_of, paths_into
from ..encoding.stacking import MOST_BYTES_HELD
from ..graph import Graph
from ..models import Architecture
from ..relations import Schema
from .votes import MOST_VOTE_CELLS

AUTOMATIC_BATCH_SIZE = 1024
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_OWN_PAGES = Path("/proc/self/statm")


class Estimate(NamedTuple):
    """In bytes, beside the graph itself. docs/scale.md compares these with measurements."""

    resident: int
    """The inputs, and every node's embedding, candidates and outputs."""
    activations: int
    """What a full batch adds."""


def estimate(
    graph: Graph,
    schema: Schema,
    focus: Sequence[int],
    seeds: int,
    outputs: int,
    architecture: Architecture,
) -> Estimate:
    """Nodes of the `focus` types are predicted, and `seeds` of them are in the examples."""
    arch, nodes, features = architecture, graph.num_nodes, graph.features
    row, predicted = 4 * arch.dimensions, sum(graph.counts[kind] for kind in focus)
    edges = graph.edge_index.shape[1] * (1 + any(kind.implied for kind in schema.kinds))
    is_dense = features.layout == torch.strided
    scaled = _filled(features) * (4 if is_dense else 24)
    cells, paths = map(sum, zip(*(_paths(graph, schema, t, arch) for t in focus), strict=True))
    count = max(graph.counts) if arch.candidates == "all" else arch.candidates
    sets = len(arch.sets_among(list(graph.node_counts))) if arch.model == "lfh" else 0
    is_local = arch.attention == "own" and arch.hypergraph_layers == 1
    resident = min(scaled, MOST_BYTES_HELD) if is_dense else scaled
    resident += 40 * edges + paths + 6 * nodes * row + min(_memory.idle_limit, nodes * row)
    resident += (predicted if is_local else nodes) * sets * count * 12
    resident += 4 * (3 * predicted * outputs + min(MOST_VOTE_CELLS, 4 * predicted * outputs))
    hyperedges = (seeds if is_local else nodes) * sets * arch.hypergraph_layers
    activations = nodes * row * (10 + 16 * arch.fusion_layers) + 8 * cells + 24 * seeds * outputs
    activations += scaled + hyperedges * (16 * row + 160 * count) + 64 * edges * arch.fusion_layers
    return Estimate(resident, activations)


def _paths(graph: Graph, schema: Schema, kind: int, architecture: Architecture) -> tuple[int, int]:
    """A type's cells of path features at most, and their bytes with those of the projections."""
    paths, features = paths_into(schema, kind, architecture.path_hops), graph.features
    columns = min(features.shape[1], _filled(features))
    ends = [graph.counts[end_of(schema, kind, path)] for path in paths[1:]]
    cells = graph.counts[kind] * (
        len(paths) * min(columns, FEATURE_RANK) + len(ends) * IDENTITY_RANK
    )
    projections = 4 * (sum(ends) * IDENTITY_RANK + len(paths) * columns * FEATURE_RANK)
    return cells, cells * (2 if cells > HALF_PRECISION_FROM else 4) + projections


def _filled(features: torch.Tensor) -> int:
    return features.numel() if features.layout == torch.strided else features._nnz()


def memory_of(device: torch.device) -> int:
    """All that this process may count on: a GPU's, or its share of the machine's or container's."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    stated = [path.read_text().strip() for path in map(Path, _GROUP_LIMITS) if path.is_file()]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    least = min([physical, *(int(limit) for limit in stated if limit.isdigit())])
    return least // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def refuse_unless_it_fits(needed: Estimate) -> None:
    total, memory = needed.resident + _held(), memory_of(torch.device("cpu"))
    if total > memory:
        raise MemoryError(
            f"this graph needs about {gigabytes(total)} even in mini-batches, and there are "
            f"{gigabytes(memory)}; lower --width, use --fusion gcn (which stores no path "
            "features), give dense features as a folder of .npy files, drop node types, or use a "
            "larger machine"
        )


def _held() -> int:
    """What this process has already: the graph and the libraries, without mapped files."""
    if not _OWN_PAGES.exists():
        return 0
    _, resident, of_files, *_ = map(int, _OWN_PAGES.read_text().split())
    return (resident - of_files) * os.sysconf("SC_PAGE_SIZE")


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"
