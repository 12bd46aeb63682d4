"""The kernels as PyG would write them: gather a row for each incidence, and scatter."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary
from torch_geometric import utils

from lfh_ext import Incidence, kernels
from lfh_ext.encoding import inputs
from lfh_ext.nn.pairwise.convolutions import relation_means

_indices = WeakTensorKeyDictionary()


@contextmanager
def in_place_of_kernels() -> Iterator[None]:
    """Sparse input features keep our kernel: nobody would gather a row for each of their words."""
    swapped: tuple[Any, ...] = (aggregate, reconstruct, scores, softmax, attention)
    with (
        patch.object(inputs, "kernels", SimpleNamespace(aggregate=kernels.aggregate)),
        patch.object(relation_means, "__defaults__", (aggregate,)),
        patch.multiple(kernels, **{function.__name__: function for function in swapped}),
    ):
        yield


def _index(inc: Incidence) -> Tensor:
    """Kept for as long as the incidence's buffer lives, as a user of PyG holds an index."""
    buffer = inc._by_edge.packed
    if buffer not in _indices:
        _indices[buffer] = inc.hyperedge_index
    return _indices[buffer]


def aggregate(
    x: Tensor, inc: Incidence, weight: Tensor | None = None, reduce: str = "mean"
) -> Tensor:
    nodes, edges = _index(inc)
    members = x.index_select(0, nodes)
    if weight is None:
        return utils.scatter(members, edges, 0, inc.num_edges, reduce)
    if reduce == "mean":  # Dividing the weights is cheaper than dividing the output.
        totals = utils.scatter(weight, edges, 0, inc.num_edges)
        weight, reduce = weight / totals.where(totals != 0, 1).index_select(0, edges), "sum"
    weight = weight.view(*weight.shape, *[1] * (x.dim() - weight.dim()))
    return utils.scatter(members * weight, edges, 0, inc.num_edges, reduce)


def reconstruct(x: Tensor, inc: Incidence, weight: Tensor, target: Tensor) -> Tensor:
    return torch.linalg.vector_norm(aggregate(x, inc, weight, "sum") - target, dim=1)


def scores(query: Tensor, key: Tensor, inc: Incidence) -> Tensor:
    nodes, edges = _index(inc)
    return (query.index_select(0, nodes) * key.index_select(0, edges)).sum(2)


def softmax(logits: Tensor, inc: Incidence) -> Tensor:
    return utils.softmax(logits, _index(inc)[0], num_nodes=inc.num_nodes)


def attention(
    query: Tensor, key: Tensor, inc: Incidence, value: Tensor | None = None, **options: Any
) -> Tensor:
    options = {"scale": query.shape[2] ** -0.5, "bias": None, "dropout": 0.0} | options
    if options["bias"] is not None:  # PyG's softmax gives NaN for a node that is wholly masked.
        options["bias"] = options["bias"].clamp(min=-1e9)
    steps = (scores, softmax, aggregate)
    return kernels.reference.attend(steps, query, key, inc, value, **options)
