"""Each node attends over its hyperedges: by dot products (Eqs. 11-14), or additively."""

from typing import Any, Literal, overload

from torch import Tensor

from .. import _native
from .._allocator import empty
from ..incidence import Incidence
from . import reference
from ._aggregate import aggregate
from ._checks import (
    check_features,
    check_tensor,
    checked_number,
    checked_query_and_key,
    checked_rate,
    checked_scalars,
    checked_seed,
    in_one_dtype,
    rows_of,
)
from ._gather import gather
from ._operation import Launcher, Needs, Operation, Tensors, accumulators
from ._plan import Part
from ._scores import scores
from ._softmax import softmax
from ._steps.epilogue import epilogue, seeded_dropout
from .reference._segments import widened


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
    """Eqs. 11-14: `softmax(scale * query . key + bias)` over each node's hyperedges, times `value`.

    Args:
        query: [N, H, D].
        key: [M, H, D].
        value: [M, H, E]; the key by default, which saves a gather.
        scale: `D ** -0.5` by default.
        bias: [nnz] or [nnz, H]. -inf leaves an incidence out.
        dropout: the share of attention weights to drop. It applies whenever it is above 0.

    Returns:
        [N, H, E]. A node without hyperedges gives zeros.
    """
    args = query, key, None if value is key else value, bias, None, inc, scale, dropout
    if isinstance(query, Tensor) and _native.on_gpu(query) and _is_too_wide(key, value):
        return _unfused(*_checked(*args), steps=(scores, softmax, aggregate))
    return _attention.checking(*args)


def _is_too_wide(*features: Any) -> bool:
    """For a GPU's fused kernel. They have not been checked yet."""
    shapes = [tensor.shape for tensor in features if isinstance(tensor, Tensor)]
    return any(len(shape) == 3 and shape[2] > _native.WIDEST_FUSED_CUDA_HEAD for shape in shapes)


def _checked(
    query: Tensor,
    key: Tensor,
    value: Tensor | None,
    bias: Tensor | None,
    seed: Tensor | None,
    inc: Incidence,
    scale: float | None,
    dropout: float,
) -> tuple[Any, ...]:
    query, key, _ = checked_query_and_key(query, key, inc)
    by_node, by_edge = rows_of(inc)
    heads = query.shape[1]
    if value is not None:
        check_features("value", value, by_edge, "hyperedge", (3,))
        if value.shape[1] != heads:
            raise ValueError(
                f"value has shape {list(value.shape)}; expected {heads} heads, as query has"
            )
        if value.dtype != query.dtype:
            query, key, value = in_one_dtype(query=query, key=key, value=value)
    if bias is not None:
        bias = checked_scalars("bias", bias, by_node, query)
    scale = None if scale is None else checked_number("scale", scale)
    dropout = checked_rate("dropout", dropout)
    return query, key, value, bias, checked_seed(seed, dropout, query), inc, scale, dropout


def _unfused(
    *args: Any, steps: Any = (reference.scores, reference.softmax, reference.aggregate)
) -> Tensor:
    query, key, value, bias, seed, inc, scale, dropout = args
    return reference.attend(steps, query, key, inc, value, scale, bias, dropout, seed)


def _forward(
    launch: Launcher,
    keep: bool,
    query: Tensor,
    key: Tensor,
    value: Tensor | None,
    bias: Tensor | None,
    seed: Tensor | None,
    inc: Incidence,
    scale: float | None,
    dropout: float,
) -> Tensors:
    scale = key.shape[2] ** -0.5 if scale is None else scale
    return _attend(
        launch, keep, key if value is None else value, inc, query=query, key=key,
        key_width=key.shape[2], scale=scale, dropout=dropout, seed=seed, bias=bias,
        bias_heads=key.shape[1] if bias is not None and bias.dim() == 2 else 1,
    )  # fmt: skip


def _attend(launch: Launcher, keep: bool, value: Tensor, inc: Incidence, **fields: Any) -> Tensors:
    """The result, then what the backward pass needs. `fields` say how to score."""
    rows, (_, heads, width) = inc._by_node, value.shape
    out = empty(value, (rows.num_rows, heads, width))
    state = None
    if keep:
        per_head = 2 * rows.num_rows + (0 if fields["query"] is None else rows.nnz)
        state = empty(value, (per_head * heads,), _native.accumulator(value.dtype))
        fields |= _parts_of(state, rows.num_rows * heads, fields["query"])
    launch.attention(
        value, by_node=rows, heads=heads, value_width=width, value=value, out=out,
        workspace=accumulators(value, rows.num_chunks * heads * (width + 2)), **fields,
    )  # fmt: skip
    return out, state


def _parts_of(state: Tensor, size: int, query: Tensor | None) -> dict[str, Any]:
    """Two numbers for each of `size` nodes and heads; then the logits, if there is a query."""
    logits = None if query is None else Part(state, 2 * size)
    return {"row_max": state, "row_scale": Part(state, size), "logits": logits}


def _gradients(
    launch: Launcher, grad: Tensor, saved: Tensors, inc: Incidence, key_width: int, **fields: Any
) -> Tensors:
    """To the query, key and value; then each logit's gradient beside its weight, [nnz, H, 2]."""
    state, out, query, key, value = saved[:5]
    nodes, heads, width = out.shape
    pairs = None if query is None else empty(state, (inc.nnz, heads, 2))
    grads = [given if given is None else empty(given, given.shape) for given in (query, key, value)]
    chunks = inc._by_node.num_chunks + inc._by_edge.num_chunks
    launch.attention_backward(
        out, by_node=inc._by_node, by_edge=inc._by_edge, heads=heads, key_width=key_width,
        value_width=width, query=query, key=key, value=key if value is None else value, out=out,
        grad=grad, pairs=pairs, **_parts_of(state, nodes * heads, query),
        centers=empty(state, (nodes, heads)) if query is None else None,
        grad_query=grads[0], grad_key=grads[1], grad_value=grads[2],
        workspace=accumulators(out, chunks * heads * (key_width + width)), **fields,
    )  # fmt: skip
    return *grads, pairs


def _backward(launch: Launcher, grad: Tensor, needs: Needs, *saved: Any) -> Tensors:
    key, _, bias, seed, inc, scale, dropout = saved[3:]
    scale = key.shape[2] ** -0.5 if scale is None else scale
    *grads, pairs = _gradients(
        launch, grad, saved, inc, key.shape[2], scale=scale, dropout=dropout, seed=seed
    )
    grad_bias = None
    if needs[3]:
        grad_bias = pairs[:, :, 0].sum(dim=1) if bias.dim() == 1 else pairs[:, :, 0].contiguous()
    return *grads, grad_bias, None


_attention = Operation(
    "attention",
    check=_checked,
    reference=_unfused,
    forward=_forward,
    backward=_backward,
    state=1,
    save=lambda needs, *tensors: tensors,
)


@overload
def additive_attention(
    query: Tensor | None, key: Tensor, inc: Incidence, value: Tensor, *,
    negative_slope: float = ..., dropout: float = ..., return_weights: Literal[False] = ...,
) -> Tensor: ...  # fmt: skip
@overload
def additive_attention(
    query: Tensor | None, key: Tensor, inc: Incidence, value: Tensor, *,
    negative_slope: float = ..., dropout: float = ..., return_weights: Literal[True],
) -> tuple[Tensor, Tensor]: ...  # fmt: skip
def additive_attention(
    query: Tensor | None,
    key: Tensor,
    inc: Incidence,
    value: Tensor,
    *,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    return_weights: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """`softmax(leaky_relu(query + key))` over each node's hyperedges, times `value`, as in GAT.

    Args:
        query: [N, H], each node's term; None where only the key counts.
        key: [M, H], each hyperedge's term.
        inc: with `inc.T`, each hyperedge attends over its nodes.
        value: [M, H, E].
        negative_slope: LeakyReLU's; 0 or more.
        dropout: the share of attention weights to drop. It applies whenever it is above 0.
        return_weights: also return the weights after dropout, [nnz, H] in at least float32.
            They are differentiable. This takes several kernels rather than one.

    Returns:
        [N, H, E]. A node without hyperedges gives zeros.

    Example:
        >>> import torch
        >>> value = torch.tensor([[[1.0]], [[3.0]]])
        >>> additive_attention(None, torch.zeros(2, 1), Incidence.from_groups([[0], [0]]), value)
        tensor([[[2.]]])
    """
    args = query, key, value, None, inc, negative_slope, dropout
    too_wide = isinstance(value, Tensor) and _native.on_gpu(value) and _is_too_wide(value)
    if not (return_weights or too_wide):
        return _additive.checking(*args)
    args = _checked_additive(*args)
    weights = _additive_weights(*args)
    out = aggregate(args[2], inc.T, weights, "sum")
    return (out, weights) if return_weights else out


def _checked_additive(
    query: Tensor | None,
    key: Tensor,
    value: Tensor,
    seed: Tensor | None,
    inc: Incidence,
    negative_slope: float,
    dropout: float,
) -> tuple[Any, ...]:
    by_node, by_edge = rows_of(inc)
    check_features("value", value, by_edge, "hyperedge", (3,))
    features = {"value": value, "key": key} | ({} if query is None else {"query": query})
    for name, rows, kind in [("key", by_edge, "hyperedge"), ("query", by_node, "node")]:
        if name in features:
            check_tensor(name, features[name], rows)
            if features[name].shape != (rows.num_rows, value.shape[1]):
                raise ValueError(
                    f"{name} has shape {list(features[name].shape)}; expected [{rows.num_rows}, "
                    f"{value.shape[1]}], a term for each {kind} of inc and each head of value"
                )
    if key.dtype != value.dtype or (query is not None and query.dtype != value.dtype):
        value, key, *rest = in_one_dtype(**features)
        query = rest[0] if rest else None
    negative_slope = checked_number("negative_slope", negative_slope)
    if negative_slope < 0:
        raise ValueError(f"negative_slope is {negative_slope}; expected 0 or more")
    dropout = checked_rate("dropout", dropout)
    return query, key, value, checked_seed(seed, dropout, value), inc, negative_slope, dropout


def _additive_weights(*args: Any) -> Tensor:
    query, key, _, seed, inc, negative_slope, dropout = args
    logits = epilogue(
        gather(widened(key), inc.T),
        residual=None if query is None else gather(widened(query), inc),
        post_activation="leaky_relu",
        negative_slope=negative_slope,
    )
    return seeded_dropout(softmax(logits, inc), dropout, seed)


def _additive_reference(*args: Any) -> Any:
    query, key, value, seed, inc, negative_slope, dropout = args
    return reference.additive_attention(
        query, key, inc, value, negative_slope=negative_slope, dropout=dropout, seed=seed
    )


def _additive_forward(
    launch: Launcher,
    keep: bool,
    query: Tensor | None,
    key: Tensor,
    value: Tensor,
    seed: Tensor | None,
    inc: Incidence,
    negative_slope: float,
    dropout: float,
) -> Tensors:
    return _attend(
        launch, keep, value, inc, query=query, key=key, key_width=1, scale=1.0, additive=True,
        negative_slope=negative_slope, dropout=dropout, seed=seed,
    )  # fmt: skip


def _additive_backward(launch: Launcher, grad: Tensor, needs: Needs, *saved: Any) -> Tensors:
    seed, inc, negative_slope, dropout = saved[5:]
    grads = _gradients(
        launch, grad, saved, inc, 1, scale=1.0, additive=True, negative_slope=negative_slope,
        dropout=dropout, seed=seed,
    )  # fmt: skip
    return *grads[:3], None


_additive = Operation(
    "additive_attention",
    check=_checked_additive,
    reference=_additive_reference,
    forward=_additive_forward,
    backward=_additive_backward,
    state=1,
    save=lambda needs, *tensors: tensors,
)
