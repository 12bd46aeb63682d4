"""A function of each node and hyperedge together, reduced over the hyperedge."""

from typing import Any

from torch import Tensor

from ..._allocator import empty
from ...incidence import Incidence
from .. import reference
from .._checks import (
    check_features,
    checked_number,
    checked_rate,
    checked_seed,
    in_one_dtype,
    rows_of,
)
from .._operation import Launcher, Needs, Operation, Tensors, accumulators
from ..reference._steps import PAIR_EPS
from .shared import (
    ACTIVATIONS,
    checked_activation,
    checked_parameters,
    checked_vector,
    gpu_workspace,
    pairs_of_sums,
    parameter_gradients,
)


def pair_aggregate(
    a: Tensor,
    b: Tensor,
    inc: Incidence,
    activation: str | None = "relu",
    layer_norm: bool = False,
    reduce: str = "mean",
    *,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    norm_weight: Tensor | None = None,
    norm_bias: Tensor | None = None,
    dropout: float = 0.0,
    negative_slope: float = 0.01,
) -> Tensor:
    """Reduce `LN(activation(a[node] + b[edge]))` over each hyperedge, storing nothing of nnz x D.

    It is the middle of an MLP on each incidence, whose linear maps go before and after. In full,
    an incidence's term is::

        h = activation(scale * (a[node] + b[edge]) + bias)
        dropout(layer_norm(h) * norm_weight + norm_bias)

    Args:
        a: [N, D].
        b: [M, D].
        inc: `inc.T` reduces over each node's hyperedges, and swaps the roles of `a` and `b`.
        activation: "relu", "leaky_relu", "elu" or None.
        layer_norm: normalise each term over D, with 1e-5 added to the variance.
        reduce: "mean" or "sum".
        scale: [nnz].
        bias, norm_weight, norm_bias: [D].
        dropout: the share of the terms' values to drop. It applies whenever it is above 0.
        negative_slope: of "leaky_relu".

    Returns:
        [M, D]. An empty hyperedge gives zeros.

    Example:
        >>> import torch
        >>> a, b = torch.tensor([[1.0], [5.0]]), torch.tensor([[-2.0]])
        >>> pair_aggregate(a, b, Incidence.from_groups([[0, 1]]))
        tensor([[1.5000]])
    """
    return _pair_aggregate.checking(
        a, b, scale, bias, norm_weight, norm_bias, None, inc, activation, layer_norm, reduce,
        dropout, negative_slope,
    )  # fmt: skip


def _checked(a: Tensor, b: Tensor, scale: Tensor | None, *rest: Any) -> tuple[Any, ...]:
    *parameters, seed, inc, activation, layer_norm, reduce, dropout, negative_slope = rest
    by_node, by_edge = rows_of(inc)
    width = check_features("a", a, by_node, "node", (2,))
    if check_features("b", b, by_edge, "hyperedge", (2,)) != width:
        raise ValueError(f"b has shape {list(b.shape)}; expected {width} columns, as a has")
    if a.dtype != b.dtype:
        a, b = in_one_dtype(a=a, b=b)
    if reduce not in ("mean", "sum"):
        raise ValueError(f"reduce is {reduce!r}; expected 'mean' or 'sum'")
    dropout = checked_rate("dropout", dropout)
    return (
        a,
        b,
        checked_vector("scale", scale, by_node.nnz, a),
        *checked_parameters(a, layer_norm, *parameters),
        checked_seed(seed, dropout, a),
        inc,
        checked_activation("activation", activation),
        layer_norm,
        reduce,
        dropout,
        checked_number("negative_slope", negative_slope),
    )


def _reference(*args: Any) -> Tensor:
    a, b, scale, bias, norm_weight, norm_bias, seed, *settings, dropout, negative_slope = args
    return reference.pair_aggregate(
        a, b, *settings, scale=scale, bias=bias, norm_weight=norm_weight, norm_bias=norm_bias,
        dropout=dropout, negative_slope=negative_slope, seed=seed,
    )  # fmt: skip


def _forward(
    launch: Launcher,
    keep: bool,
    a: Tensor,
    b: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    seed: Tensor | None,
    inc: Incidence,
    activation: str,
    layer_norm: bool,
    reduce: str,
    dropout: float,
    negative_slope: float,
) -> Tensors:
    rows, width = inc._by_edge, a.shape[1]
    out, moments = empty(b, b.shape), pairs_of_sums(a, rows.nnz) if layer_norm else None
    launch.pair_aggregate(
        a, by_edge=rows, width=width, a=a, b=b, scale=scale, bias=bias, norm_weight=norm_weight,
        norm_bias=norm_bias, seed=seed, activation=ACTIVATIONS[activation], eps=PAIR_EPS,
        mean=reduce == "mean", post_dropout=dropout, negative_slope=negative_slope,
        moments=moments, out=out, workspace=accumulators(a, rows.num_chunks * width),
    )  # fmt: skip
    return out, moments


def _backward(launch: Launcher, grad: Tensor, needs: Needs, *saved: Any) -> Tensors:
    moments, _, a, b, scale, bias, norm_weight, norm_bias, seed, inc = saved[:10]
    activation, _, reduce, dropout, negative_slope = saved[10:]
    by_node, by_edge, width = inc._by_node, inc._by_edge, a.shape[1]
    to_bias, to_weight, to_shift = grads = parameter_gradients(a, width, needs[3:6])
    segments = by_edge.num_rows + by_edge.num_chunks
    parts, partials = gpu_workspace(a, segments, width, needs[3:6])
    centers = None if moments is None else empty(moments, moments.shape)
    grad_a, grad_b = empty(a, a.shape), empty(b, b.shape)
    grad_scale = empty(scale, scale.shape) if needs[2] else None
    launch.pair_aggregate_backward(
        a, by_node=by_node, by_edge=by_edge, width=width, a=a, b=b, scale=scale, bias=bias,
        norm_weight=norm_weight, norm_bias=norm_bias, seed=seed, activation=ACTIVATIONS[activation],
        mean=reduce == "mean", post_dropout=dropout, negative_slope=negative_slope,
        moments=moments, grad=grad, grad_a=grad_a, grad_b=grad_b, grad_scale=grad_scale,
        grad_bias=to_bias, grad_norm_weight=to_weight, grad_norm_bias=to_shift, parts=parts,
        partials=partials, centers=centers,
        workspace=accumulators(a, (by_node.num_chunks + by_edge.num_chunks) * width),
    )  # fmt: skip
    return grad_a, grad_b, grad_scale, *grads, None


_pair_aggregate = Operation(
    "pair_aggregate",
    check=_checked,
    reference=_reference,
    forward=_forward,
    backward=_backward,
    state=1,
)
