"""The kernels in plain torch, with the same arguments and contract, but no argument checks.

They serve devices without native kernels, and they can be differentiated any number of times.
They take memory for nnz x D values, and on a GPU their sums are not in a fixed order.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ..incidence import Incidence


def aggregate(
    x: Tensor, inc: Incidence, weight: Tensor | None = None, reduce: str = "mean"
) -> Tensor:
    """Eq. 8."""
    nodes, edges = inc.hyperedge_index
    members = _widened(x)[nodes]
    weight = members.new_ones(inc.nnz) if weight is None else _widened(weight)
    weight = weight.reshape(*weight.shape, *[1] * (x.dim() - weight.dim()))
    terms = weight * members
    if reduce == "max":
        terms = torch.where(_is_first_maximum(terms.detach(), edges, inc.num_edges), terms, 0)
    out = _sum_by(terms, edges, inc.num_edges)
    if reduce == "mean":
        out = out * _reciprocal_or_zero(_sum_by(weight, edges, inc.num_edges))
    return out.to(x.dtype)


def reconstruct(x: Tensor, inc: Incidence, weight: Tensor, target: Tensor) -> Tensor:
    """Eqs. 4, 5."""
    residual = aggregate(_widened(x), inc, weight, "sum") - target
    return torch.linalg.vector_norm(residual, dim=1).to(x.dtype)


def scores(query: Tensor, key: Tensor, inc: Incidence) -> Tensor:
    """Eq. 11, unscaled."""
    nodes, edges = inc.hyperedge_index
    return (_widened(query)[nodes] * _widened(key)[edges]).sum(dim=2).to(query.dtype)


def softmax(logits: Tensor, inc: Incidence) -> Tensor:
    """Eq. 13."""
    nodes = inc.hyperedge_index[0]
    maxima = _extreme_by(_widened(logits.detach()), nodes, inc.num_nodes, "amax")
    weights = (logits - torch.where(maxima == -torch.inf, 0, maxima)[nodes]).exp()
    scales = _reciprocal_or_zero(_sum_by(weights, nodes, inc.num_nodes))
    return (weights * scales[nodes]).to(logits.dtype)


def attention(
    query: Tensor,
    key: Tensor,
    inc: Incidence,
    value: Tensor | None = None,
    *,
    scale: float | None = None,
    bias: Tensor | None = None,
    dropout: float = 0.0,
) -> Tensor:
    """Eqs. 11-14."""
    scale = (query.shape[2] or 1) ** -0.5 if scale is None else scale
    return attend((scores, softmax, aggregate), query, key, inc, value, scale, bias, dropout)


def attend(
    steps: tuple[Callable[..., Tensor], ...],
    query: Tensor,
    key: Tensor,
    inc: Incidence,
    value: Tensor | None,
    scale: float,
    bias: Tensor | None,
    dropout: float,
) -> Tensor:
    """Attention, unfused, from `steps`: a scores, a softmax and an aggregate function."""
    score, normalize, gather = steps
    logits = score(_widened(query), _widened(key), inc) * scale
    if bias is not None:
        logits = logits + (bias if bias.dim() == 2 else bias[:, None])
    weights = torch.nn.functional.dropout(normalize(logits, inc), dropout)
    return gather(key if value is None else value, inc.T, weights, "sum")


def _widened(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _sum_by(values: Tensor, ids: Tensor, count: int) -> Tensor:
    return values.new_zeros((count, *values.shape[1:])).index_add(0, ids, values)


def _extreme_by(values: Tensor, ids: Tensor, count: int, which: str) -> Tensor:
    spread = ids.reshape(len(ids), *[1] * (values.dim() - 1)).expand_as(values)
    start = values.new_zeros((count, *values.shape[1:]))
    return start.scatter_reduce(0, spread, values, which, include_self=False)


def _is_first_maximum(values: Tensor, ids: Tensor, count: int) -> Tensor:
    is_best = (values == _extreme_by(values, ids, count, "amax")[ids]) | values.isnan()
    order = torch.arange(len(ids), device=ids.device).reshape(len(ids), *[1] * (values.dim() - 1))
    return order == _extreme_by(torch.where(is_best, order, len(ids)), ids, count, "amin")[ids]


def _reciprocal_or_zero(totals: Tensor) -> Tensor:
    is_zero = totals == 0
    return torch.where(is_zero, 0, 1 / torch.where(is_zero, 1, totals))
