"""Builds and validates the two compressed orders of an incidence."""

from typing import NamedTuple

import torch
from torch import Tensor

from . import _native

LIMIT = 2_000_000_000
"""The most nodes, hyperedges or incidences: kernels index them in 32 bits."""

# The places in `Rows.sizes` that kernels' wrappers read.
COUNT, NNZ, NUM_CHUNKS = 0, 2, 4


class Rows(NamedTuple):
    """One compressed order, as csrc/common/rows.h describes it."""

    packed: Tensor
    """int32: offsets, columns, positions and the hubs' chunks, one after another."""
    sizes: tuple[int, ...]
    """Rows, rows of the other side, nnz, chunk length, chunks, and the longest row's length."""

    def offsets(self) -> Tensor:
        return self.packed[: self.sizes[COUNT] + 1]

    def columns(self) -> Tensor:
        return self.packed.narrow(0, self.sizes[COUNT] + 1, self.sizes[NNZ])

    def positions(self) -> Tensor:
        return self.packed.narrow(0, self.sizes[COUNT] + 1 + self.sizes[NNZ], self.sizes[NNZ])


def compress(index: Tensor, num_nodes: int, num_edges: int) -> tuple[Rows, Rows]:
    """The rows by node and by hyperedge of a contiguous int64 index [2, nnz]."""
    nnz, chunk_length = index.shape[1], _native.chunk_length(index)
    sort = _counting_sort if index.is_cpu else sort_with_torch
    by_node, by_edge, found = sort(index, (num_nodes, num_edges), chunk_length)
    return (
        Rows(by_node, (num_nodes, num_edges, nnz, chunk_length, *found[:2])),
        Rows(by_edge, (num_edges, num_nodes, nnz, chunk_length, *found[2:])),
    )


def _most_chunks(nnz: int, chunk_length: int) -> int:
    return 2 * nnz // chunk_length


def _counting_sort(
    index: Tensor, counts: tuple[int, int], chunk_length: int
) -> tuple[Tensor, Tensor, list[int]]:
    nnz = index.shape[1]
    if nnz:
        _check_ranges(_native.extension.id_ranges(index, nnz), counts)
    rest = 1 + 2 * nnz + 2 * _most_chunks(nnz, chunk_length)
    by_node = index.new_empty(counts[0] + rest, dtype=torch.int32)
    by_edge = index.new_empty(counts[1] + rest, dtype=torch.int32)
    found = _native.extension.compress(
        index, nnz, counts, by_node, by_edge, chunk_length, torch.get_num_threads()
    )
    return by_node, by_edge, found


def sort_with_torch(
    index: Tensor, counts: tuple[int, int], chunk_length: int
) -> tuple[Tensor, Tensor, list[int]]:
    """Works on any device. Bad ids cannot fault it, so one transfer at the end serves for all."""
    nnz = index.shape[1]
    ids = index.int()
    steps = torch.arange(
        max(*counts, _most_chunks(nnz, chunk_length)) + 1, dtype=torch.int32, device=index.device
    )
    slots = steps[: _most_chunks(nnz, chunk_length)]
    packed, facts = [], []
    for keys, others, count in zip(ids, (ids[1], ids[0]), counts, strict=True):
        keys, positions = keys.sort(stable=True)
        offsets = torch.searchsorted(keys, steps[: count + 1], out_int32=True)
        # One empty row is added, which the slots beyond the last chunk fall to.
        lengths = offsets.diff(append=offsets[-1:])
        chunks = (lengths + (chunk_length - 1)) // chunk_length * (lengths > chunk_length)
        ends = chunks.cumsum(0, dtype=torch.int32)
        hubs = torch.searchsorted(ends[:-1], slots, right=True, out_int32=True)
        begins = offsets[hubs] + (slots - (ends - chunks)[hubs]) * chunk_length
        table = torch.stack([hubs, begins], dim=1).flatten()
        packed.append(torch.cat([offsets, others[positions], positions.int(), table]))
        facts += [ends[-1], lengths.max()]
    summary = torch.stack(facts)
    if nnz:
        summary = torch.cat([summary, torch.stack([*index[0].aminmax(), *index[1].aminmax()])])
    found = summary.tolist()
    if nnz:
        _check_ranges(found[4:], counts)
    return packed[0], packed[1], found[:4]


def _check_ranges(ranges: list[int], counts: tuple[int, int]) -> None:
    for row, (kind, argument) in enumerate([("node", "num_nodes"), ("hyperedge", "num_edges")]):
        lowest, highest = ranges[2 * row : 2 * row + 2]
        if lowest < 0 or highest >= counts[row]:
            raise ValueError(
                f"hyperedge_index[{row}] holds {kind} {lowest if lowest < 0 else highest}; "
                f"expected ids in [0, {counts[row]}), as {argument} is {counts[row]}"
            )
