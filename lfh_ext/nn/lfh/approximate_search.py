"""Nearest points from inverted lists, searched as widely as the data proves to need.

Points are clustered by k-means. A query is compared exactly with the points of its nearest lists.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._nearest import MOST_NATIVE_COUNT, among_dense, offsets_of

MOST_POINTS_READ = 2**16
"""For a query, so that time stays linear. Only points that are spread like noise need more."""
_RECALL = 0.96
"""The share of the sample's true answers that must lie in the lists that are read."""
_POINTS_TO_FIT_A_LIST, _ROUNDS = 32, 6
_ROWS_FOR_A_THREAD = 2**14


class InvertedLists:
    """An index of dense `points` on the CPU, for the largest inner products.

    Args:
        sample, truth: some typical queries, and their exact answers. They decide how many lists
            each query reads.
    """

    def __init__(self, points: Tensor, sample: Tensor, truth: Tensor) -> None:
        self._points = points.contiguous()
        self._centres, homes = _clustered(self._points, _rows_at_once())
        count = len(self._centres)
        self._lists: dict[str, Any] = {
            "num_lists": count,
            "list_offsets": offsets_of(homes, count),
            "list_points": homes.argsort(stable=True),
        }
        most = min(1 + MOST_POINTS_READ * count // len(points), count, MOST_NATIVE_COUNT)
        is_read = self._lists_near(sample, most)[:, None, :] == homes[truth][:, :, None]
        recalls = is_read.sum(dim=(0, 1)).cumsum(0) / truth.numel()
        self._probes = min(1 + int((recalls < _RECALL).sum()), most)

    def __call__(self, queries: Tensor, count: int) -> Tensor:
        """[Q, count] numbers of points, nearest first."""
        queries, points, at_once = queries.to_dense(), self._points, _rows_at_once()
        # Neighbouring queries read the same lists, so they are searched together.
        homes = torch.cat([self._lists_near(part, 1)[:, 0] for part in queries.split(at_once)])
        out = homes.new_empty((len(queries), count))
        for rows in homes.argsort(stable=True).split(at_once):
            probes = self._lists_near(some := queries[rows], self._probes)
            found = among_dense(
                some, points, count, probes=probes, num_probes=self._probes, **self._lists
            )
            if (short := found[:, -1] < 0).any():
                found[short] = among_dense(some[short], points, count)
            out[rows] = found
        return out

    def _lists_near(self, queries: Tensor, count: int) -> Tensor:
        return among_dense(_placed(F.normalize(queries), 0), self._centres, count)


def _rows_at_once() -> int:
    return _ROWS_FOR_A_THREAD * torch.get_num_threads()


def _placed(rows: Tensor, height: Tensor | float) -> Tensor:
    """Rows with two more coordinates: `height`, and the -1 that meets a centre's half square."""
    placed = F.pad(rows, (0, 2), value=-1)
    placed[:, -2] = height
    return placed


def _clustered(points: Tensor, at_once: int) -> tuple[Tensor, Tensor]:
    """The centres, each followed by half its squared length, and each point's list.

    A further coordinate puts all points on the unit sphere, where the largest inner product is the
    least distance.
    """
    lengths = torch.linalg.vector_norm(points, dim=1).nan_to_num(0, 0, 0)
    longest = lengths.max().clamp(min=1e-30)
    heights = (1 - (lengths / longest).square()).sqrt()

    def on_sphere(rows: Tensor) -> Tensor:
        return _placed((points[rows] / longest).nan_to_num_(0, 0, 0), heights[rows])

    count = max(1, min(int(2 * len(points) ** 0.5), len(points) // _POINTS_TO_FIT_A_LIST))
    chosen = torch.randperm(len(points), generator=torch.Generator().manual_seed(0), device="cpu")
    fitted = on_sphere(chosen[: count * _POINTS_TO_FIT_A_LIST])
    centres = fitted[:count].clone()
    for _ in range(_ROUNDS):
        homes = among_dense(fitted, _with_half_squares(centres), 1)[:, 0]
        sizes = homes.bincount(minlength=len(centres))
        sums = torch.zeros_like(centres).index_add_(0, homes, fitted)
        centres = (sums / sizes[:, None])[sizes > 0]
    centres = _with_half_squares(centres)
    parts = torch.arange(len(points), device="cpu").split(at_once)
    return centres, torch.cat([among_dense(on_sphere(rows), centres, 1)[:, 0] for rows in parts])


def _with_half_squares(centres: Tensor) -> Tensor:
    centres[:, -1] = centres[:, :-1].square().sum(dim=1) / 2
    return centres
