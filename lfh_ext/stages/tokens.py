"""A row as a sparse vector: its features, and the nodes that it links to."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..graph.links import Links
from .query import Query

ROWS_AT_ONCE = 2**14


class Tokens(NamedTuple):
    """The filled cells of some rows, sorted by row. Columns are the graph's features, and then for
    each relation into the type its sources, twice where links have weights.

    Attributes:
        values: raw for a feature; for a link its weight, and then that weight's standard score.
    """

    num_rows: int
    rows: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def of(cls, query: Query) -> "Tokens":
        raw = query.raw_features
        if isinstance(raw, np.ndarray):
            rows, columns = raw.nonzero()
            values = raw[rows, columns]
        else:
            rows = np.repeat(np.arange(raw.shape[0]), np.diff(raw.indptr))
            columns, values = raw.indices, raw.data
        parts = [(torch.tensor(rows), torch.tensor(columns).long(), torch.tensor(values).double())]
        for (relation, centred), first in zip(
            _link_blocks(query), link_bounds(query), strict=False
        ):
            links = query.links(relation, centred)
            # A node that training did not see has no column, but it is counted.
            sources = links.nodes.where(links.nodes >= 0, _sources(query, relation)) + first
            parts.append((links.rows, sources, links.weights.double()))
        every = [torch.cat(side) for side in zip(*parts, strict=True)]
        order = every[0].argsort(stable=True)
        return cls(len(query.rows), *(side[order] for side in every))

    @classmethod
    def beside(cls, query: Query, numeric: Tensor) -> tuple[Tensor, "Tokens"]:
        """The sorted columns `numeric` as a matrix, which is far smaller, and the other cells."""
        matrices, parts, first = [], [], 0
        for chunk in chunks_of(query):
            cells = cls.of(chunk)
            kept = ~torch.isin(cells.columns, numeric)
            matrices.append(cells.dense(numeric))
            parts.append((cells.rows[kept] + first, cells.columns[kept], cells.values[kept]))
            first += cells.num_rows
        return torch.cat(matrices), cls(first, *map(torch.cat, zip(*parts, strict=True)))

    def among(self, columns: Tensor) -> "Tokens":
        """With each column as its place in the sorted `columns`, and without the others."""
        places = torch.searchsorted(columns, self.columns).clamp(max=max(len(columns) - 1, 0))
        kept = columns[places] == self.columns if len(columns) else places < 0
        return Tokens(self.num_rows, self.rows[kept], places[kept], self.values[kept])

    def dense(self, columns: Tensor) -> Tensor:
        """[rows, len(columns)], of some sorted columns."""
        _, rows, places, values = self.among(columns)
        return values.new_zeros(self.num_rows, len(columns)).index_put_((rows, places), values)

    def times(self, table: Tensor) -> Tensor:
        """[rows, D]: the rows as a matrix, times a `table` with a row for each column."""
        if not table.numel():
            return table.new_zeros(self.num_rows, table.shape[1])
        return Links(self.rows, self.columns, self.values).sums(table, self.num_rows)

    def transposed(self, width: int) -> "Tokens":
        order = self.columns.argsort(stable=True)
        return Tokens(width, self.columns[order], self.rows[order], self.values[order])


def chunks_of(query: Query) -> Iterator[Query]:
    for first in range(0, max(len(query.rows), 1), ROWS_AT_ONCE):
        yield query.take(slice(first, first + ROWS_AT_ONCE))


def link_bounds(query: Query) -> list[int]:
    """The first column of each block of links, and then the number of columns."""
    sizes = (_sources(query, relation) + 1 for relation, _ in _link_blocks(query))
    return np.cumsum([query.encoder.num_features, *sizes]).tolist()


def _link_blocks(query: Query) -> Sequence[tuple[int, bool]]:
    schema = query.encoder.schema
    relations = schema.into(query.node_type)
    return [
        (r, centred) for r in relations for centred in (False, True)[: 1 + bool(schema.scale(r))]
    ]


def _sources(query: Query, relation: int) -> int:
    encoder = query.encoder
    return list(encoder.node_counts.values())[encoder.schema.relations[relation].source]
