"""Estimates what training needs, to choose mini-batches or to refuse before it starts."""

import os
from pathlib import Path
from typing import NamedTuple

import torch

from ..graph import Graph
from ..models import Architecture

AUTOMATIC_BATCH_SIZE = 1024
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_PATH_COLUMNS = 800
"""Of a typical type that is predicted."""


class Estimate(NamedTuple):
    """In bytes. docs/scale.md compares these with measurements."""

    resident: int
    """The graph, its inputs, and every node's embedding and candidates."""
    activations: int
    """What a full batch adds."""


def estimate(graph: Graph, predicted: int, seeds: int, architecture: Architecture) -> Estimate:
    """`predicted` nodes have path features, and `seeds` are in the examples."""
    arch, nodes, features = architecture, graph.num_nodes, graph.features
    cells = features.numel() if features.layout == torch.strided else 12 * features._nnz()
    row, edges = 4 * arch.width, graph.edge_index.shape[1]
    paths = predicted * (_PATH_COLUMNS if arch.path_hops else arch.width)
    count = max(graph.counts) if arch.candidates == "all" else arch.candidates
    sets = len(arch.sets_among(list(graph.node_counts))) if arch.model == "lfh" else 0
    is_local = arch.attention == "own" and arch.hypergraph_layers == 1
    resident = 4 * cells + 120 * edges + 6 * nodes * row + 3 * paths
    resident += (predicted if is_local else nodes) * sets * count * 12
    hyperedges = (seeds if is_local else nodes) * sets * arch.hypergraph_layers
    activations = nodes * row * (10 + 16 * arch.fusion_layers) + 8 * paths
    activations += hyperedges * (16 * row + 160 * count) + 64 * edges * arch.fusion_layers
    return Estimate(resident, activations)


def memory_of(device: torch.device) -> int:
    """All that this process may count on: a GPU's, or its share of the machine's or container's."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    stated = [path.read_text().strip() for path in map(Path, _GROUP_LIMITS) if path.is_file()]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    least = min([physical, *(int(limit) for limit in stated if limit.isdigit())])
    return least // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def refuse_unless_it_fits(needed: Estimate) -> None:
    if needed.resident > (memory := memory_of(torch.device("cpu"))):
        raise MemoryError(
            f"this graph needs about {gigabytes(needed.resident)} even in mini-batches, and there "
            f"are {gigabytes(memory)}; lower --width, use --fusion gcn (which stores no path "
            "features), drop node types or feature columns, or use a larger machine"
        )


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"
