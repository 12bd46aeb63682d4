"""Boosted trees: LightGBM grows them, and they are kept and evaluated as plain arrays."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from . import _native

# Each feature's sums are then taken by one thread, in one order.
_REPEATABLE = {"deterministic": True, "force_col_wise": True, "use_missing": False, "verbosity": -1}
# Threads meet at every split, which on fewer rows costs more than it saves.
_ROWS_FOR_A_THREAD = 50_000
MOST_CATEGORIES = 52
"""Of a categorical column, whose codes count from 0. A set of them then fits a float64's bits."""
_LISTS = ("split_feature", "left_child", "right_child", "threshold", "leaf_value")
_OF_SETS = ("cat_threshold", "cat_boundaries")


def library_threads() -> int:
    """How many threads LightGBM may use: as many as torch, but one on macOS.

    There it loads its own copy of libomp, whose worker threads crash beside torch's
    (https://github.com/pytorch/pytorch/issues/191933). With one thread it starts none.
    """
    return 1 if sys.platform == "darwin" else torch.get_num_threads()


def repeatable(seed: int, rows: int) -> dict[str, Any]:
    """LightGBM's settings under which a seed gives one model, and `Forest.of` can read it."""
    threads = min(library_threads(), rows // _ROWS_FOR_A_THREAD + 1)
    return _REPEATABLE | {"seed": seed % 2**31, "num_threads": threads}


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees on columns without gaps. Evaluating them does not load LightGBM.

    Attributes:
        splits: [nodes, 3] int32: a column, and the nodes for values up to the threshold and above
            it. They come later; a leaf is its own child. A categorical column c is given as
            -1 - c; its threshold's bits are then the codes that go to the first of the two.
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
            and self.roots.min() >= 0
            and self.roots[:, 0].max() < count
        )
        if not is_sound:
            raise ValueError("the trees are damaged")
        columns = np.maximum(self.splits[:, 0], ~self.splits[:, 0])
        object.__setattr__(self, "_widths", (columns.max(), self.roots[:, 1].max()))

    @classmethod
    def of(cls, models: Sequence[tuple[Any, int, int]]) -> "Forest":
        """From LightGBM's boosters, each with its number of rounds and its first output."""
        splits, values, roots, count = [], [], [], 0
        for booster, rounds, first in models:
            text, outputs = booster.model_to_string(rounds), booster.num_model_per_iteration()
            for number, tree in enumerate(text.partition("end of trees")[0].split("\nTree=")[1:]):
                lines = dict(re.findall(r"^(\w+)=(.*)$", tree, re.MULTILINE))
                columns, left, right, *numbers = (_numbers(lines[name]) for name in _LISTS)
                if "cat_boundaries" in lines:
                    is_set = _numbers(lines["decision_type"]) % 2 == 1
                    words = np.split(*(_numbers(lines[n]).astype(int) for n in _OF_SETS))[1:-1]
                    sets = np.array([(w << 32 * np.arange(len(w))).sum() for w in words])
                    numbers[0][is_set] = sets[numbers[0][is_set].astype(int)]
                    columns[is_set] = -1 - columns[is_set]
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


def _numbers(line: str) -> np.ndarray:
    return np.array(line.split(), float)
