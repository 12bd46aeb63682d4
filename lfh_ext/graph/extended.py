"""A graph with further nodes, which is put together only if someone reads more than its ids."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .core import Graph


def _of_the_whole(name: str) -> Any:
    return property(lambda graph: getattr(graph.whole, name))


class ExtendedGraph(Graph):
    """New nodes follow the old ones of their type. Make one with `of`."""

    _old: Graph
    _new_ids: Sequence[np.ndarray]
    _build: Callable[[], Graph]

    features, ids = _of_the_whole("features"), _of_the_whole("ids")
    edge_index, edge_type = _of_the_whole("edge_index"), _of_the_whole("edge_type")
    edge_weight = _of_the_whole("edge_weight")

    def __new__(cls, **fields: Any) -> Graph:  # type: ignore[misc]
        """So that `dataclasses.replace` gives a plain graph."""
        return Graph(**fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return replace, (self.whole,)

    @classmethod
    def of(cls, old: Graph, new_ids: Sequence[np.ndarray], build: Callable[[], Graph]) -> Graph:
        """From each type's further ids, and what builds the whole graph."""
        pairs, graph = zip(old.node_counts.items(), new_ids, strict=True), object.__new__(cls)
        vars(graph).update(
            node_counts={name: count + len(ids) for (name, count), ids in pairs},
            measurements=old.measurements,
            edge_type_names=old.edge_type_names,
            _old=old,
            _new_ids=new_ids,
            _build=build,
        )
        return graph

    @cached_property
    def whole(self) -> Graph:
        return self._build()

    @property
    def device(self) -> torch.device:
        return self._old.device

    def ids_of(self, nodes: Tensor) -> np.ndarray:
        if self._old.ids is None:
            return nodes.cpu().numpy()
        numbers, starts = nodes.cpu().numpy().ravel(), np.array(self.starts)
        types = starts.searchsorted(numbers, "right") - 1
        dtype = np.result_type(self._old.ids, *self._new_ids)
        rows, found = numbers - starts[types], np.empty(len(numbers), dtype)
        for node_type in np.unique(types):
            count, is_own = self._old.counts[node_type], types == node_type
            is_old, is_new = is_own & (rows < count), is_own & (rows >= count)
            found[is_old] = self._old.ids[rows[is_old] + self._old.starts[node_type]]
            found[is_new] = self._new_ids[node_type][rows[is_new] - count]
        return found.reshape(nodes.shape)[()]
