"""Boosted trees: LightGBM grows them, and they are kept and evaluated as plain arrays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from . import _native
from ._openmp import library_threads

# Each feature's sums are then taken by one thread, in one order.
_REPEATABLE = {"deterministic": True, "force_col_wise": True, "use_missing": False, "verbosity": -1}
# Threads meet at every split, which on fewer rows costs more than it saves.
_ROWS_FOR_A_THREAD = 50_000
_LISTS = ("split_feature", "left_child", "right_child", "threshold", "leaf_value")


def repeatable(seed: int, rows: int) -> dict[str, Any]:
    """LightGBM's settings under which a seed gives one model, and `Forest.of` can read it."""
    threads = min(library_threads(), rows // _ROWS_FOR_A_THREAD + 1)
    return _REPEATABLE | {"seed": seed % 2**31, "num_threads": threads}


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees on numeric columns without gaps. Evaluating them does not load LightGBM.

    Attributes:
        splits: [nodes, 3] int32: a column, and the nodes for values up to the threshold and above
            it. They come later; a leaf is its own child.
        values: [nodes] float64: a split's threshold, or a leaf's value.
        roots: [trees, 2] int32: each tree's first node, and the output that it adds to.
    """

    splits: np.ndarray
    values: np.ndarray
    roots: np.ndarray

    def __post_init__(self) -> None:
        """Saved arrays must lead the native loop neither astray nor in a circle."""
        count, own = len(self.values), np.arange(len(self.values))[:, None]
        children = self.splits[:, 1:]
        is_sound = (
            (self.splits.shape, self.values.ndim, self.roots.shape[1:]) == ((count, 3), 1, (2,))
            and ((children >= own) & (children < count)).all()
            and min(self.splits.min(), self.roots.min()) >= 0
            and self.roots[:, 0].max() < count
        )
        if not is_sound:
            raise ValueError("the trees are damaged")
        object.__setattr__(self, "_widths", (self.splits[:, 0].max(), self.roots[:, 1].max()))

    @classmethod
    def of(cls, models: Sequence[tuple[Any, int, int]]) -> "Forest":
        """From LightGBM's boosters, each with its number of rounds and its first output."""
        splits, values, roots, count = [], [], [], 0
        for booster, rounds, first in models:
            text, outputs = booster.model_to_string(rounds), booster.num_model_per_iteration()
            lists = (re.findall(rf"^{name}=(.*)$", text, re.MULTILINE) for name in _LISTS)
            for number, lines in enumerate(zip(*lists, strict=True)):
                columns, left, right, *numbers = (np.array(line.split(), float) for line in lines)
                children, leaves = np.stack([left, right], 1), np.arange(len(numbers[1]))
                # LightGBM numbers leaves -1, -2, ...; here they follow the splits.
                children = np.where(children < 0, len(columns) - 1 - children, children) + count
                ends = (leaves + len(columns) + count)[:, None] * [0, 1, 1]
                splits += [np.column_stack([columns, children]), ends]
                values += numbers
                roots.append((count, first + number % outputs))
                count += len(columns) + len(leaves)
        return cls(np.vstack(splits).astype(np.int32), np.hstack(values), np.array(roots, np.int32))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """[n, outputs]: the sums of the trees, such as log odds."""
        last_column, last_output = vars(self)["_widths"]
        if features.shape[1] <= last_column:
            raise ValueError(f"the trees read column {last_column}, which the rows lack")
        sums, arrays = np.zeros((len(features), last_output + 1)), (self.splits, self.values)
        _native.extension.add_trees(*arrays, self.roots, features, sums, torch.get_num_threads())
        return sums
