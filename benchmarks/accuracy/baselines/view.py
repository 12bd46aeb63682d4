"""A graph in the forms that the baselines read."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from scipy.sparse import csr_array, hstack, vstack
from sklearn.feature_extraction.text import TfidfTransformer
from torch import Tensor

from lfh_ext import Graph, Incidence
from lfh_ext.encoding.inputs import SparseRows
from lfh_ext.encoding.scaling import type_rows
from lfh_ext.graph.relations import Relations

Built = TypeVar("Built")


def raw_features(graph: Graph) -> csr_array:
    return vstack([csr_array(type_rows(graph, kind)) for kind in range(len(graph.counts))], "csr")


class View:
    """`focus` is the labelled type, or None for predicting links."""

    def __init__(self, graph: Graph, device: str = "cpu", focus: int | None = None) -> None:
        self.graph, self.device, self.focus, self._for_links = (
            graph,
            device,
            focus or 0,
            focus is None,
        )
        self.relations = Relations.of(graph).to(device)
        self._built: dict[Callable, Any] = {}

    def rows_of(self, kind: int) -> slice:
        return slice(*self.graph.starts[kind : kind + 2])

    @cached_property
    def words(self) -> csr_array:
        """TF-IDF, in rows of length 1."""
        return csr_array(TfidfTransformer().fit_transform(raw_features(self.graph)))

    @cached_property
    def features(self) -> SparseRows:
        """For links, a node's type and degree join its words: a mean of neighbours hides both."""
        columns = [self.words]
        if self._for_links:
            types = np.eye(len(self.graph.counts))[self.graph.node_type.numpy()]
            columns += [types, types * np.log1p(self.relations.degrees.cpu().numpy())[:, None]]
        entries = hstack(list(map(csr_array, columns))).tocoo()
        index = torch.from_numpy(np.stack([entries.col, entries.row])).long()
        incidence = Incidence(index, *entries.shape[::-1])
        return SparseRows(incidence, torch.from_numpy(entries.data).float()).to(self.device)

    @cached_property
    def typed_edges(self) -> dict[tuple[str, str, str], Tensor]:
        """As PyG's heterogeneous layers take them."""
        pairs = enumerate(
            zip(self.relations.schema.relations, self.relations.incidences, strict=True)
        )
        return {
            (f"t{kind.source}", f"r{number}", f"t{kind.target}"): inc.hyperedge_index
            for number, (kind, inc) in pairs
        }

    def once(self, build: Callable[["View"], Built]) -> Built:
        """A structure that one baseline needs, built at its first use."""
        if build not in self._built:
            self._built[build] = build(self)
        return self._built[build]
