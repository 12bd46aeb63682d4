"""Graphs from typed parts, and their labels."""

import numpy as np
import pytest
import scipy.sparse
import torch

from lfh_ext import Graph
from lfh_ext.graph.relations import Relations

NODES = {"paper": np.array([[1.0, 2], [3, 0]]), "author": 3, "venue": scipy.sparse.eye_array(1)}
EDGES = {("author", "writes", "paper"): [[0, 2], [1, 0]], ("paper", "in", "venue"): [[1], [0]]}


def test_types_get_their_own_rows_and_columns():
    graph = Graph.from_types(
        NODES,
        EDGES,
        labels={"author": [1, 0, -1]},
        split={"author": ([0, 1], [], [2])},
        ids={"paper": ["a", "b"], "venue": ["a"]},
        class_names=["no", "yes"],
    )
    assert graph.features.to_dense().tolist() == [[1, 2, 0], [3, 0, 0], *[[0] * 3] * 3, [0, 0, 1]]
    assert graph.edge_index.tolist() == [[2, 4, 1], [1, 0, 5]]
    assert [graph.edge_type_names[kind] for kind in graph.edge_type] == ["writes", "writes", "in"]
    assert graph.labels.tolist() == [-1, -1, 1, 0, -1, -1]
    assert graph.is_labelled.nonzero()[:, 0].tolist() == graph.split.train.tolist() == [2, 3]
    assert graph.ids.tolist() == ["a", "b", 0, 1, 2, "a"]


def test_no_features_no_edges_and_several_labels():
    graph = Graph.from_types({"a": 3, "b": 1}, {}, labels={"a": [[0, 0], [-1, -1], [1, 1]]})
    assert graph.features.shape == (4, 0)
    assert Relations.of(graph).schema == (2, (), (), ())
    assert graph.is_multilabel
    assert graph.is_labelled.tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edges": {("paper", "in", "venue"): [[1], [1]]}}, "names node 1, which does not exist"),
        ({"edges": {("paper", "in", "town"): [[1], [0]]}}, "no node type 'town'"),
        ({"labels": {"paper": [0]}}, r"labels of paper have shape \[1\]"),
        ({"labels": {"paper": [[0, -1], [1, 0]]}}, "node 0 has labels other than"),
        ({"labels": {"paper": [0, 2]}, "class_names": ["a", "b"]}, "holds 2, but there are 2"),
        ({"ids": {"paper": ["a", "a"]}}, "have the id 'a'"),
        ({"nodes": NODES | {"author": torch.ones(3)}}, "expected features"),
    ],
)
def test_faults_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_types(**{"nodes": NODES, "edges": EDGES} | changes)
