"""Eqs. 4 and 5: how well a hyperedge's members rebuild its target."""

import torch
from torch import Tensor

from ..incidence import Incidence
from ._aggregate import aggregate
from ._checks import check_features, checked_scalars, in_one_dtype, rows_of


def reconstruct(x: Tensor, inc: Incidence, weight: Tensor, target: Tensor) -> Tensor:
    """Eqs. 4, 5: the length of `sum(weight * x) - target` for each hyperedge.

    Args:
        x: [N, D].
        weight: [nnz].
        target: [M, D].

    Returns:
        [M]. Where it is zero, so is its gradient.
    """
    by_node, by_edge = rows_of(inc)
    width = check_features("x", x, by_node, "node", (2,))
    if check_features("target", target, by_edge, "hyperedge", (2,)) != width:
        raise ValueError(
            f"target has shape {list(target.shape)}; expected [{inc.num_edges}, {width}], "
            "with the width of x"
        )
    if x.dtype != target.dtype:
        x, target = in_one_dtype(x=x, target=target)
    if x.dtype.itemsize == 2:
        # A good fit is a small difference of large sums, which 16 bits would round away.
        weight = weight if weight is None else checked_scalars("weight", weight, by_node, x).float()
        return reconstruct(x.float(), inc, weight, target.float()).to(x.dtype)
    residual = aggregate(x, inc, weight, "sum").sub_(target)
    return torch.linalg.vector_norm(residual, dim=1)
