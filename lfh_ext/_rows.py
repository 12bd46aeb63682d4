"""Builds and validates the two compressed orders of an incidence."""

from typing import NamedTuple

import torch
from torch import Tensor

from . import _native
from ._allocator import empty

LIMIT = 2_000_000_000
"""The most nodes, hyperedges or incidences: kernels index them in 32 bits."""

_CPU_CHUNK_LENGTH = 256
_INT32 = torch.empty(0, dtype=torch.int32, device="cpu")
_SCHEDULE, _SPARE_IDS = 2, 24
"""As in csrc/common/rows.h."""


class Rows(NamedTuple):
    """One compressed order, as csrc/common/rows.h describes it."""

    packed: Tensor
    """int32: the buffer of its arrays. In an order that is not compressed, the int64 id of each
    incidence's row."""
    num_rows: int
    num_columns: int
    nnz: int
    chunk_length: int
    num_chunks: int
    longest: int
    shuffled: int

    @property
    def compressed(self) -> bool:
        return self.packed.dtype == torch.int32

    def offsets(self) -> Tensor:
        if not self.compressed:
            raise ValueError("this Incidence was built while tracing; build it again")
        return self.packed[: self.num_rows + 1]

    def columns(self) -> Tensor:
        return self.packed.narrow(0, self.num_rows + 1, self.nnz)

    def positions(self) -> Tensor:
        return self.packed.narrow(0, self.num_rows + 1 + self.nnz, self.nnz)


def compress(index: Tensor, num_nodes: int, num_edges: int) -> tuple[Rows, Rows]:
    """The rows by node and by hyperedge of a contiguous int64 index [2, nnz]."""
    counts = (num_nodes, num_edges)
    if _native.on_gpu(index):
        _native.check_driver(index)
        with _native.current_device(index):
            return _on_gpu(index, counts)
    if index.is_cpu:
        return _on_cpu(index, counts)
    by_node, by_edge = _on_cpu(index.cpu(), counts)
    _native.warn_without_cuda_build(index)
    device = index.device
    return Rows(by_node[0].to(device), *by_node[1:]), Rows(by_edge[0].to(device), *by_edge[1:])


def uncompressed(index: Tensor, num_nodes: int, num_edges: int) -> tuple[Rows, Rows]:
    """Stand-ins for an index whose values are not known yet. Only the reference takes them."""
    nnz = index.shape[1]
    return (
        Rows(index[0], num_nodes, num_edges, nnz, 0, 0, 0, 0),
        Rows(index[1], num_edges, num_nodes, nnz, 0, 0, 0, 0),
    )


def scheduled(rows: Rows, transposed: Rows, threads: int) -> Rows:
    """CPU rows in an order that keeps what they gather in the cache; as they are if none helps."""
    size = 2 * rows.num_rows + 1 + 2 * rows.nnz + 2 * (2 * rows.nnz // rows.chunk_length)
    packed = empty(rows.packed, (size + _SPARE_IDS,))
    if not _native.extension.schedule(rows, transposed, threads, packed):
        return rows
    return rows._replace(packed=packed, shuffled=_SCHEDULE)


def _buffer(index: Tensor, count: int, chunk_length: int, arrays: int) -> Tensor:
    """Room for offsets, `arrays` of nnz, and as many chunks as there could be."""
    nnz = index.shape[1]
    size = count + 1 + arrays * nnz + 2 * (2 * nnz // chunk_length)
    return empty(_INT32, (size,)) if index.is_cpu else index.new_empty(size, dtype=torch.int32)


def _on_cpu(index: Tensor, counts: tuple[int, int]) -> tuple[Rows, Rows]:
    nnz, length = index.shape[1], _CPU_CHUNK_LENGTH
    packed = [_buffer(index, counts[0], length, 2), _buffer(index, counts[1], length, 2)]
    facts = _native.extension.compress(index, nnz, counts, *packed, length, torch.get_num_threads())
    return _both_orders(index, packed, counts, [length, length], facts)


def _on_gpu(index: Tensor, counts: tuple[int, int]) -> tuple[Rows, Rows]:
    """Bad ids cannot fault the kernel, so one transfer at the end serves validation too."""
    nnz, ids = index.shape[1], index.int().unbind()
    lengths = [_native.extension.cuda_chunk_length(nnz, count) for count in counts]
    found = index.new_zeros((2, 4), dtype=torch.int32)
    packed = []
    for side, (count, length) in enumerate(zip(counts, lengths, strict=True)):
        packed.append(_buffer(index, count, length, arrays=3))
        in_order, order = ids[side].sort(stable=True)
        _native.extension.compress_sorted(
            index, keys=index[side], others=ids[1 - side], sorted=in_order, order=order, nnz=nnz,
            count=count, chunk_length=length, packed=packed[side], facts=found[side],
        )  # fmt: skip
    return _both_orders(index, packed, counts, lengths, found.tolist())


def _both_orders(
    index: Tensor,
    packed: list[Tensor],
    counts: tuple[int, int],
    lengths: list[int],
    facts: list[list[int]],
) -> tuple[Rows, Rows]:
    """`facts` are the `RowFacts` of csrc/common/rows.h."""
    if facts[0][3] or facts[1][3]:
        _check_ranges(torch.stack(index.aminmax(dim=1), dim=1).flatten().tolist(), counts)
    (nodes, edges), nnz = counts, index.shape[1]
    return (
        Rows(packed[0], nodes, edges, nnz, lengths[0], *facts[0][:3]),
        Rows(packed[1], edges, nodes, nnz, lengths[1], *facts[1][:3]),
    )


def _check_ranges(ranges: list[int], counts: tuple[int, int]) -> None:
    for row, (kind, argument) in enumerate([("node", "num_nodes"), ("hyperedge", "num_edges")]):
        lowest, highest = ranges[2 * row : 2 * row + 2]
        if lowest < 0 or highest >= counts[row]:
            raise ValueError(
                f"hyperedge_index[{row}] holds {kind} {lowest if lowest < 0 else highest}; "
                f"expected ids in [0, {counts[row]}), as {argument} is {counts[row]}"
            )
