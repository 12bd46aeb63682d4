"""Boosted trees, by LightGBM. A model is kept as the bytes of its text, which can run no code."""

import sys
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

# Each feature's sums are then taken by one thread, in one order.
_REPEATABLE = {"deterministic": True, "force_col_wise": True, "verbosity": -1}
# Threads meet at every split, which on fewer rows costs more than it saves.
_ROWS_FOR_A_THREAD = 50_000


def library_threads() -> int:
    """How many threads LightGBM may use: as many as torch, but one on macOS.

    There it loads its own copy of libomp, whose worker threads crash beside torch's
    (https://github.com/pytorch/pytorch/issues/191933). With one thread it starts none.
    """
    return 1 if sys.platform == "darwin" else torch.get_num_threads()


def repeatable(seed: int, rows: int) -> dict[str, Any]:
    """LightGBM's settings under which a seed gives one model."""
    threads = min(library_threads(), rows // _ROWS_FOR_A_THREAD + 1)
    return _REPEATABLE | {"seed": seed % 2**31, "num_threads": threads}


def as_bytes(booster: Any, rounds: int | None = None) -> np.ndarray:
    return np.frombuffer(bytearray(booster.model_to_string(rounds), "utf-8"), np.uint8)


class Trees:
    """A model from `as_bytes`."""

    def __init__(self, text: np.ndarray) -> None:
        import lightgbm

        with threadpool_limits(library_threads(), "openmp"):  # Parsing takes no thread count.
            self._booster = lightgbm.Booster(model_str=text.tobytes().decode())

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Raw scores, such as log odds."""
        threads = library_threads() if len(features) > 100 else 1
        return np.asarray(self._booster.predict(features, raw_score=True, num_threads=threads))
