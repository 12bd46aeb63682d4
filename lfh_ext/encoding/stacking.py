"""Joins blocks of dense rows: in memory, or where they are many, in a mapped temporary file."""

import tempfile
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

MOST_BYTES_HELD = 2**29


def stacked(blocks: Iterable[np.ndarray], shape: tuple[int, int]) -> Tensor:
    """Of float32 blocks. The file has no name, so that not even a kill leaves it behind."""
    size = 4 * shape[0] * shape[1]
    if size <= MOST_BYTES_HELD:
        return torch.from_numpy(np.concatenate(list(blocks)))
    try:
        with tempfile.TemporaryFile() as file:
            # Written rather than mapped and filled, which on a full disk would crash.
            file.writelines(block.data for block in blocks)
            file.flush()
            return torch.from_numpy(np.memmap(file, np.float32, "r+", shape=shape))
    except OSError as error:
        raise OSError(
            f"cannot keep {size / 1e9:.1f} GB of scaled features in {tempfile.gettempdir()}: "
            f"{error.strerror}; set TMPDIR to a folder with room"
        ) from None
