"""Attention of each node over its hyperedges, and its steps."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...incidence import Incidence
from ._aggregate import aggregate
from ._dropout import dropped
from ._segments import extreme_by, reciprocal_or_zero, sum_by, widened


def scores(query: Tensor, key: Tensor, inc: Incidence) -> Tensor:
    """Eq. 11, unscaled."""
    nodes, edges = inc.hyperedge_index
    return (widened(query)[nodes] * widened(key)[edges]).sum(dim=2).to(query.dtype)


def softmax(logits: Tensor, inc: Incidence) -> Tensor:
    """Eq. 13."""
    nodes = inc.hyperedge_index[0]
    maxima = extreme_by(widened(logits.detach()), nodes, inc.num_nodes, "amax")
    weights = (logits - torch.where(maxima == -torch.inf, 0, maxima)[nodes]).exp()
    scales = reciprocal_or_zero(sum_by(weights, nodes, inc.num_nodes))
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
    return attend((scores, softmax, aggregate), query, key, inc, value, scale, bias, dropout)


def attend(
    steps: tuple[Callable[..., Tensor], ...],
    query: Tensor,
    key: Tensor,
    inc: Incidence,
    value: Tensor | None,
    scale: float | None,
    bias: Tensor | None,
    dropout: float,
    seed: Tensor | None = None,
) -> Tensor:
    """Attention, unfused, from `steps`: a scores, a softmax and an aggregate function.

    With a `seed`, it drops the weights that the native kernel drops with that seed.
    """
    score, normalize, gather = steps
    scale = (query.shape[2] or 1) ** -0.5 if scale is None else scale
    logits = score(widened(query), widened(key), inc) * scale
    if bias is not None:
        logits = logits + (bias if bias.dim() == 2 else bias[:, None])
    weights = dropped(normalize(logits, inc), dropout, seed)
    return gather(key if value is None else value, inc.T, weights, "sum")


def additive_attention(
    query: Tensor | None,
    key: Tensor,
    inc: Incidence,
    value: Tensor,
    *,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    return_weights: bool = False,
    seed: Tensor | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """As `kernels.additive_attention`; `seed` is as in `attend`."""
    nodes, edges = inc.hyperedge_index
    terms = widened(key)[edges] if query is None else widened(query)[nodes] + widened(key)[edges]
    logits = torch.nn.functional.leaky_relu(terms, negative_slope)
    weights = dropped(softmax(logits, inc), dropout, seed)
    out = aggregate(value, inc.T, weights, "sum")
    return (out, weights) if return_weights else out
