"""Answers for copies of nodes in which one column holds other rows' values."""

from collections.abc import Callable, Sequence
from math import ceil, log
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from torch import Tensor

from .columns import InputColumn, input_columns

if TYPE_CHECKING:
    from ..node.predictor import NodePredictor

_MOST_BLOCKS, _MOST_BLOCKS_OF_LINKS, _BLOCKS_SPLIT, _PARTS, _MOST_ROUNDS = 40, 16, 10, 4, 4
"""A wide table is swapped in blocks of columns, and those that matter most are split again."""

Block = Sequence[InputColumn]
"""Neighbouring columns of features, or relations."""


class Swap(NamedTuple):
    """The answers with a column, or a block of them, taken from other rows.

    Attributes:
        logits: [n, outputs].
        changes: [n], each row's measure after the swap, less that before it.
    """

    columns: Block
    logits: Tensor
    changes: Tensor

    @property
    def name(self) -> str:
        first, last, count = self.columns[0].name, self.columns[-1].name, len(self.columns)
        return first if count == 1 else f"{first} to {last} ({count} columns)"


def num_swaps(trained: "NodePredictor", node_type: int) -> int:
    """At most how many columns and blocks `swap_columns` tries."""
    blocks = _first_blocks(trained, node_type)
    return len(blocks) + _num_rounds(blocks) * _BLOCKS_SPLIT * _PARTS


def swap_columns(
    trained: "NodePredictor", nodes: Tensor, donors: Tensor, measure: Callable[[Tensor], Tensor]
) -> tuple[Tensor, list[Swap]]:
    """Gives each node's copy one column after another from its donor, through the whole model.

    Args:
        nodes, donors: [n], of one predicted type.
        measure: [n], from logits.

    Returns:
        The logits of unchanged copies, and the swaps, the largest mean change first.
    """
    copies = trained.copies(nodes)
    before = measure(unchanged := trained.logits_of(copies))

    def swap(block: Block) -> Swap:
        if relations := [column.relation for column in block if column.relation is not None]:
            altered = copies.with_links(relations, donors)
        else:
            span = range(block[0].features.start, block[-1].features.stop)
            altered = copies.with_features(span, donors)
        logits = trained.logits_of(altered)
        return Swap(block, logits, measure(logits) - before)

    def size(one: Swap) -> float:
        return abs(float(one.changes.mean()))

    blocks = _first_blocks(trained, int(trained.graph.node_type[nodes[0]]))
    swaps = sorted(map(swap, blocks), key=size, reverse=True)
    for _ in range(_num_rounds(blocks)):
        wide = [place for place, one in enumerate(swaps) if len(one.columns) > 1][:_BLOCKS_SPLIT]
        parts = [part for place in wide[::-1] for part in _split(swaps.pop(place).columns, _PARTS)]
        swaps = sorted([*swaps, *map(swap, parts)], key=size, reverse=True)
    return unchanged, swaps


def _first_blocks(trained: "NodePredictor", node_type: int) -> list[Block]:
    columns = input_columns(trained, node_type)
    features = [column for column in columns if column.relation is None]
    return _split(features, _MOST_BLOCKS) + _split(columns[len(features) :], _MOST_BLOCKS_OF_LINKS)


def _num_rounds(blocks: Sequence[Block]) -> int:
    return min(ceil(log(max(map(len, blocks), default=1), _PARTS)), _MOST_ROUNDS)


def _split(columns: Block, most: int) -> list[Block]:
    parts = np.array_split(np.arange(len(columns)), most)
    return [columns[part[0] : part[-1] + 1] for part in parts if len(part)]
