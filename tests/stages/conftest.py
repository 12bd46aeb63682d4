from dataclasses import replace
from functools import cache

import pytest
import torch

from lfh_ext.data import generate_graph
from lfh_ext.graph import NodeSplit
from lfh_ext.stages import Training, blending
from lfh_ext.stages.trees import BoostedTrees
from lfh_ext.training import Schedule, train

QUICK = Schedule(epochs=20, prior=1.0)


def planted(train=150, val=90, several=False):
    """Papers 0 to `train` train, the next `val` validate, and the rest of 600 test."""
    graph = generate_graph((600, 300, 9))
    labels = graph.labels
    if several:
        rows = torch.stack([labels == 0, labels != 1], dim=1).long()
        labels = rows.where(labels[:, None] >= 0, -1)
    parts = torch.arange(600).tensor_split([train, train + val])
    return replace(graph, labels=labels, split=NodeSplit(*parts))


def with_every_stage(graph, *settings, **options):
    """A run in which each stage has half of the answer, whatever validation says."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blending, "_COST_OF_A_CHANGE", 1e9)
        patch.setattr("lfh_ext.stages.carrying._EPOCHS", 2)
        patch.setattr("lfh_ext.stages.counting._FEWEST_LABELS", 1)
        patch.setattr("lfh_ext.stages.sequence.usual_weight", lambda stage, data: 0.5)
        patch.setattr("lfh_ext.stages.trees._MOST_ROUNDS", 10)
        patch.setattr("lfh_ext.stages.trees._FEWEST_LABELS", 10)
        patch.setattr(BoostedTrees, "suit", classmethod(lambda cls, data: True))
        return train(graph, *(settings or (None, QUICK)), **options)


@cache
def full_run(several=False):
    return with_every_stage(planted(several=several))


def training_of(trained, graph):
    train, val, _ = graph.split
    query = trained.query(0, torch.arange(graph.counts[0]))
    labels = graph.labels[train], graph.labels[val]
    return Training(replace(query, cache={}), train, val, *labels, len(trained.classes))
