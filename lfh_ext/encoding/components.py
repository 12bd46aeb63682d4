"""Principal components of a matrix that is known only by its products."""

from collections.abc import Callable

import torch
from torch import Tensor

_SPARE, _ITERATIONS = 8, 3
_NEGLIGIBLE = 1e-6
"""Of the largest variance. Below it, float32 holds only rounding."""

Product = Callable[[Tensor], Tensor]


def principal_components(
    forward: Product, backward: Product, columns: int, rank: int
) -> tuple[Tensor, Tensor]:
    """By subspace iteration from a fixed start: directions [columns, r], and their spreads as
    shares of the first's. r is at most `rank`, and 0 where all rows are alike.

    Args:
        forward, backward: multiply by the matrix, and by its transpose.
    """

    def centred(basis: Tensor) -> Tensor:
        rows = forward(basis)
        return rows.sub_(rows.mean(0))

    if columns <= rank + _SPARE:
        basis = torch.eye(columns)
    else:
        basis = torch.randn(columns, rank + _SPARE, generator=torch.Generator().manual_seed(0))
        for _ in range(_ITERATIONS):
            basis = _orthonormal(backward(_orthonormal(centred(basis))))
    rows = forward(basis)
    size = float(rows.square().sum())
    variances, axes = _eigenpairs(rows.sub_(rows.mean(0)))
    kept = min(rank, int((variances > 1e-10 * size).sum()))
    return basis @ axes[:, :kept], (variances[:kept] / variances[:1]).sqrt()


def _orthonormal(rows: Tensor) -> Tensor:
    """Unlike QR, this is one matrix product, and it drops directions that the rows lack."""
    variances, axes = _eigenpairs(rows)
    return rows @ (axes / variances.sqrt())


def _eigenpairs(rows: Tensor) -> tuple[Tensor, Tensor]:
    variances, axes = torch.linalg.eigh((rows.T @ rows).double())
    kept = variances > (_NEGLIGIBLE * variances[-1:]).clamp(min=1e-30)
    axes = axes[:, kept].flip(1)
    # Signs are arbitrary; left so, rounding on another machine could flip them.
    return variances[kept].flip(0).float(), (axes * axes.pow(3).sum(0).sgn().add(0.5).sgn()).float()
