"""Logistic regression on features averaged along paths of node types."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from lfh_ext.graph import Graph, NodeSplit
from lfh_ext.tasks.link.derived import adjacency

from .fitting import Result, Task
from .view import View, raw_features


def type_paths(view: View, hops: int) -> list[tuple[int, ...]]:
    """Every path of up to `hops` that starts at the labelled type, the shortest first."""
    steps = sorted({kind[:2] for kind in view.relations.schema.relations})
    paths: list[tuple[int, ...]] = [(view.focus,)]
    for path in paths:
        if len(path) <= hops:
            paths += [(*path, target) for source, target in steps if source == path[-1]]
    return paths


def classify(graph: Graph, split: NodeSplit, device: str) -> Iterator[Result]:
    """Paths have two hops, or three where some type lies two hops from the labelled one."""
    task = Task(graph, split, "cpu")
    view, links, features = task.view, adjacency(graph), normalize(raw_features(graph))
    reached = {path[-1] for path in type_paths(view, 1)}
    hops = 2 if len(reached) == len(graph.counts) else 3

    def block(path: tuple[int, ...]) -> np.ndarray:
        x = features[view.rows_of(path[-1])].toarray()
        for there, here in pairwise(path[::-1]):
            x = normalize(links[view.rows_of(here), view.rows_of(there)], "l1") @ x
        return normalize(x - x.mean(0)).astype(np.float32)

    x, own = np.hstack([block(path) for path in type_paths(view, hops)]), view.rows_of(view.focus)
    for inverse_penalty in (0.1, 1.0, 10.0):
        model = LogisticRegression(C=inverse_penalty, class_weight="balanced", max_iter=1000)
        model.fit(x[split.train.numpy() - own.start], task.labels[split.train].numpy())
        predicted = torch.zeros(graph.num_nodes, dtype=torch.long)
        predicted[own] = torch.from_numpy(model.predict(x))
        yield task.result(predicted, hops=hops, C=inverse_penalty)
