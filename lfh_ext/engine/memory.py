"""Estimates what training needs, to choose mini-batches or to refuse before it starts."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from .. import _allocator
from ..encoding.encoder import HALF_PRECISION_FROM
from ..encoding.paths import FEATURE_RANK, IDENTITY_RANK, centred_paths, end_of, paths_into
from ..encoding.scaling import MOST_BYTES_HELD
from ..graph import Graph
from ..graph.relations import Schema
from ..models import Architecture
from ..nn.lfh.candidates import count_types
from .inference import NODES_AT_ONCE

MOST_EXTRA_CELLS = 2**28
"""For the `Examples.extras` of all nodes."""
_MOST_ROWS_OF_TREES, _WIDEST_FOR_TREES = 2**19, 128
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_OWN_PAGES = Path("/proc/self/statm")
_ADVICE = {
    "edges": "drop some types of edge",
    "features": "drop some feature columns",
    "path features": "lower `hops=`",
    "embeddings": "lower `width=`",
    "candidates": 'ask for fewer, or use `model="fusion"`',
    "class scores": "merge rare classes",
    "trees": "leave them out of `stages=`",
    "the graph as it was read": "give dense features as a folder of .npy files, which is mapped",
}


class MemoryEstimate(NamedTuple):
    """In bytes, beside the graph itself. docs/scale.md compares these with measurements."""

    parts: dict[str, int]
    """What is needed even in mini-batches."""
    activations: int
    """What a full batch adds."""

    @property
    def resident(self) -> int:
        return sum(self.parts.values())

    @property
    def full_batch(self) -> int:
        return self.resident + self.activations


def estimate(
    graph: Graph,
    schema: Schema,
    predicted_types: Sequence[int],
    seeds: int,
    outputs: int,
    architecture: Architecture,
) -> MemoryEstimate:
    """`seeds` is how many nodes the examples name, repeats included."""
    arch, nodes, is_dense = architecture, graph.num_nodes, graph.features.layout == torch.strided
    row, predicted = 4 * arch.dimensions, sum(graph.counts[t] for t in predicted_types)
    edges = graph.edge_index.shape[1] * (1 + any(relation.implied for relation in schema.relations))
    filled = _filled(graph)
    scaled = sum(filled) * (4 if is_dense else 24)
    by_type = (
        _paths(graph, schema, node_type, arch.path_hops, filled) for node_type in predicted_types
    )
    cells, paths = map(sum, zip(*by_type, strict=True))
    sets, count = candidate_shape(graph, arch)
    masters, trained = (nodes, nodes) if arch.reads_others else (predicted, min(seeds, predicted))
    parts = {
        "edges": (56 if schema.scales else 40) * edges,
        "features": min(scaled, MOST_BYTES_HELD) if is_dense else scaled,
        "path features": paths,
        "embeddings": 6 * nodes * row + min(_allocator.idle_limit, nodes * row),
        "candidates": sets * count * (12 * masters + 64 * min(masters, NODES_AT_ONCE)),
        "class scores": 32 * predicted * outputs
        + 4 * min(MOST_EXTRA_CELLS, 4 * predicted * outputs),
    }
    if _may_have_trees(graph, arch):
        own = sum(filled[t] for t in predicted_types) + graph.edge_index.shape[1]
        parts["trees"] = 48 * own * min(seeds, predicted, _MOST_ROWS_OF_TREES) // predicted
    activations = nodes * row * (10 + 16 * arch.fusion_layers) + 64 * edges * arch.fusion_layers
    activations += scaled + 8 * cells + seeds * (2 * row + 24 * outputs)
    activations += trained * sets * arch.attention_layers * (16 * row + 160 * count)
    return MemoryEstimate(parts, activations)


def candidate_shape(graph: Graph, architecture: Architecture) -> tuple[int, int]:
    """The hyperedges of a master, and the candidates of each."""
    sets = architecture.sets_among(list(graph.node_counts))
    most = max(sum(graph.counts[node_type] for node_type in types) for types in sets)
    count = most if architecture.candidates == "all" else min(architecture.candidates, most)
    return len(sets) * (architecture.attention_layers > 0), count


def _may_have_trees(graph: Graph, architecture: Architecture) -> bool:
    """Whether that stage may be tried: on a table's labels, or a graph's with few features."""
    stages = architecture.stages
    is_wanted = architecture.model == "lfh" if stages is None else "trees" in stages
    is_suited = graph.measurements is not None or 0 < graph.features.shape[1] <= _WIDEST_FOR_TREES
    return is_wanted and is_suited and bool(graph.is_labelled.any())


def _paths(
    graph: Graph, schema: Schema, node_type: int, hops: int, filled: Sequence[int]
) -> tuple[int, int]:
    """A type's cells of path features at most, and their bytes with those of the projections."""
    paths = paths_into(schema, node_type, hops)
    ends = [end_of(schema, node_type, path) for path in paths + centred_paths(schema, paths)]
    width = graph.features.shape[1]
    columns = len(ends) * min(width, FEATURE_RANK) + len(ends[1:]) * IDENTITY_RANK
    projections = sum(min(width, filled[end]) for end in ends) * FEATURE_RANK
    projections += sum(graph.counts[end] for end in ends[1:]) * IDENTITY_RANK
    cells = graph.counts[node_type] * columns
    return cells, cells * (2 if cells > HALF_PRECISION_FROM else 4) + 4 * projections


def _filled(graph: Graph) -> list[int]:
    """The stored features of each type."""
    if graph.features.layout == torch.strided:
        return [count * graph.features.shape[1] for count in graph.counts]
    return list(count_types(graph.features.to_sparse_coo().coalesce().indices()[0], graph.starts))


def memory_of(device: torch.device) -> int:
    """All that this process may count on: a GPU's, or its share of the machine's or container's."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    stated = [path.read_text().strip() for path in map(Path, _GROUP_LIMITS) if path.is_file()]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    least = min([physical, *(int(limit) for limit in stated if limit.isdigit())])
    return least // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def refuse_unless_it_fits(needed: MemoryEstimate) -> None:
    parts = needed.parts | {"the graph as it was read": _held()}
    total, memory = sum(parts.values()), memory_of(torch.device("cpu"))
    if total > memory:
        largest = [
            name for name in sorted(parts, key=lambda n: -parts[n]) if parts[name] > total / 8
        ]
        advice = "; ".join(f"{gigabytes(parts[n])} for {n} ({_ADVICE[n]})" for n in largest)
        raise MemoryError(
            f"this graph needs about {gigabytes(total)} even in mini-batches, and there are "
            f"{gigabytes(memory)}. Use a larger machine, or cut its largest parts: {advice}"
        )


def _held() -> int:
    """What this process has already: the graph and the libraries, without mapped files."""
    if not _OWN_PAGES.exists():
        return 0
    _, resident, of_files, *_ = map(int, _OWN_PAGES.read_text().split())
    return (resident - of_files) * os.sysconf("SC_PAGE_SIZE")


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"
