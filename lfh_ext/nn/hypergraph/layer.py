"""What every hypergraph layer shares: the forms in which it takes a hypergraph."""

import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ..._torch_private import is_recorded, unobserved, without_wrappers
from ...incidence import Incidence
from .._parts import Resettable

Structure = Tensor | Incidence | Sequence[Incidence]
"""A raw index [2, nnz], an `Incidence`, or a list of them, as PyG's `DataLoader` collates."""


class HypergraphModule(Resettable):
    """The base of hypergraph layers and networks. `forward` begins with `self.incidence(...)`."""

    def __init__(self) -> None:
        super().__init__()
        self._index_cache = IndexCache()

    def incidence(
        self,
        x: Any,
        hyperedge_index: Structure,
        num_edges: int | None = None,
        *per_edge: Tensor | None,
        transposed: bool = False,
    ) -> Incidence:
        """The hypergraph as an `Incidence` on the device of `x`, checked against the arguments.

        Args:
            x: [N, F]; anything with a `shape` and a `device`.
            num_edges: for a raw index, by default the length of a `per_edge` tensor, or else one
                more than the largest id.
            transposed: `x` has a row for each hyperedge, and `num_edges` counts the nodes.
        """
        if not hasattr(x, "shape") or not hasattr(x, "device"):
            raise TypeError(f"x is a {type(x).__name__}; expected a tensor")
        if len(x.shape) != 2:
            raise ValueError(
                f"x has shape {list(x.shape)}; expected [rows, features]. For a batch of features "
                "on one hypergraph use torch.vmap, or join the samples with Incidence.batch"
            )
        if num_edges is None and isinstance(hyperedge_index, Tensor):
            num_edges = next((given.shape[0] for given in per_edge if given is not None), None)
        counts = (num_edges, x.shape[0]) if transposed else (x.shape[0], num_edges)
        if isinstance(hyperedge_index, Tensor):
            return self._index_cache(hyperedge_index, counts)
        inc = (
            hyperedge_index if isinstance(hyperedge_index, Incidence) else _joined(hyperedge_index)
        )
        if (counts[0] is not None and counts[0] != inc.num_nodes) or (
            counts[1] is not None and counts[1] != inc.num_edges
        ):
            raise ValueError(
                f"the other arguments have {counts[0]} nodes and {counts[1]} hyperedges; "
                f"expected {inc.num_nodes} and {inc.num_edges}, as the Incidence has"
            )
        return inc if inc.device == x.device else inc._cached(x.device, lambda: inc.to(x.device))


class IndexCache:
    """Reuses the last Incidence while the index has the same contents. They are compared in full,
    as a tensor's version counter misses writes through NumPy."""

    def __init__(self) -> None:
        self._last: tuple[Tensor, tuple[object, ...], Incidence] | None = None

    def __call__(self, index: Tensor, counts: tuple[Any, Any]) -> Incidence:
        if is_recorded():
            return Incidence(index, *counts)
        if is_dynamo_compiling():
            return torch.compiler.disable(self.__call__)(index, counts)
        plain = without_wrappers(index)
        if plain is None or plain.layout != torch.strided:
            return Incidence(index, *counts)
        key, last = (counts, plain.device, plain.dtype), self._last
        with unobserved():
            if last is None or last[1] != key or not torch.equal(last[0], plain):
                last = self._last = (plain.clone(), key, Incidence(plain, *counts))
        return last[2]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return IndexCache, ()  # A saved or copied layer does not carry the user's hypergraph.


_last_batch: tuple[list[weakref.ref[Incidence]], Incidence] | None = None
"""Shared, so that the layers of a network join one batch once."""


def _joined(parts: Any) -> Incidence:
    global _last_batch
    if not isinstance(parts, list | tuple) or not all(isinstance(p, Incidence) for p in parts):
        raise TypeError(
            f"hyperedge_index is a {type(parts).__name__}; "
            "expected a tensor, an Incidence or a list of Incidences"
        )
    if is_recorded():
        return Incidence.batch(parts)
    if is_dynamo_compiling():
        return torch.compiler.disable(_joined)(parts)
    last = _last_batch
    if last is None or [part() for part in last[0]] != list(parts):
        with unobserved():
            last = _last_batch = ([weakref.ref(part) for part in parts], Incidence.batch(parts))
    return last[1]
