"""A graph as the network reads it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from scipy.sparse import csr_array
from torch import Tensor

from .. import _allocator, kernels
from ..graph.neighbourhoods import sample_neighbourhood
from ..graph.relations import Relations
from ..incidence import Incidence
from ..sampling import sample_members

_ROWS_AT_ONCE = 2**12
_CPU_MULTIPLIES_BFLOAT16 = torch.backends.mkldnn.is_available() and bool(
    torch.cpu.get_capabilities().get("avx512_bf16")
)
"""Then it is several times as fast as float32; otherwise it is far slower."""


class SparseRows(NamedTuple):
    """A sparse matrix, with each row as a hyperedge of its columns."""

    incidence: Incidence
    values: Tensor

    @property
    def shape(self) -> tuple[int, int]:
        return self.incidence.num_edges, self.incidence.num_nodes

    def t(self) -> "SparseRows":
        return SparseRows(self.incidence.T, self.values)

    def to(self, device: torch.device | str) -> "SparseRows":
        return SparseRows(self.incidence.to(device), self.values.to(device))

    def index_select(self, dim: int, rows: Tensor) -> "SparseRows":
        assert dim == 0
        found = sample_members(self.incidence, rows)
        part = Incidence(torch.stack(found[:2]), self.shape[1], len(rows))
        return SparseRows(part, self.values[found.positions])


Features = Tensor | SparseRows


def times(features: Features, matrix: Tensor) -> Tensor:
    """`features @ matrix`, in the matrix's dtype."""
    if not isinstance(features, Tensor):
        weight = features.values.to(matrix.dtype)
        return kernels.aggregate(matrix, features.incidence, weight, "sum")
    if features.dtype == matrix.dtype:
        return features @ matrix
    if features.dtype == torch.bfloat16 and features.is_cpu and _CPU_MULTIPLIES_BFLOAT16:
        return (features @ matrix.bfloat16()).to(matrix.dtype)
    return _allocator.empty(features, features.shape, matrix.dtype).copy_(features) @ matrix


def times_row_by_row(features: Features, matrix: Tensor) -> Tensor:
    """As `times`, but a row's result has the same bits among any other rows. In float32, a dense
    product's rounding depends on their number, and could move a row across a split or a rank."""
    if not isinstance(features, Tensor):
        return times(features, matrix)
    wide = matrix.double()
    return torch.cat([(rows.double() @ wide).float() for rows in features.split(_ROWS_AT_ONCE)])


def as_scipy(features: Features) -> Any:
    """A NumPy array, or a CSR array."""
    if isinstance(features, Tensor):
        return features.numpy()
    return csr_array(features.incidence.to_scipy(features.values).T)


def dense_columns(features: Features, columns: Tensor) -> Tensor:
    """[n, len(columns)]"""
    if isinstance(features, Tensor):
        return features[:, columns]
    found = sample_members(features.incidence.T, columns)
    out = torch.zeros(features.shape[0], len(columns))
    return out.index_put_((found.nodes, found.rows), features.values[found.positions])


@dataclass(frozen=True, eq=False)
class Inputs:
    """Made by an `Encoder`. The first two hold an entry for each type of node.

    Attributes:
        features: its own scaled features.
        paths: its meta-path features, block after block.
        content: [N, width], what each node is about, in one space for all types.
    """

    features: tuple[Features, ...]
    paths: tuple[Tensor, ...]
    content: Tensor
    relations: Relations

    def to(self, device: torch.device | str) -> "Inputs":
        return Inputs(
            tuple(part.to(device) for part in self.features),
            tuple(part.to(device) for part in self.paths),
            self.content.to(device),
            self.relations.to(device),
        )

    def around(
        self, seeds: Tensor, hops: int, fanout: int | None, extra: Tensor | None = None
    ) -> tuple[Tensor, "Inputs"]:
        """The nodes of `sample_neighbourhood`, and their inputs."""
        nodes, relations = sample_neighbourhood(self.relations, seeds, hops, fanout, extra)
        by_type = self.relations.split(nodes)

        def chosen(parts: tuple[Features, ...]) -> tuple:
            return tuple(p.index_select(0, rows) for p, rows in zip(parts, by_type, strict=True))

        return nodes, Inputs(
            chosen(self.features), chosen(self.paths), self.content[nodes], relations
        )
