"""Trees learn what the network misses, and read no label that they may not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from lfh_ext.data import ReadOptions, read_graph
from lfh_ext.models import Architecture
from lfh_ext.stages import Training
from lfh_ext.stages.tree_features import TreeFeatures
from lfh_ext.tasks.node.thresholds import best_offsets
from lfh_ext.training import Progress, Schedule, train

from .conftest import QUICK

OPTIONS = ReadOptions(link="shop")


def sales(count=900):
    """The label is a band of amounts that depends on a code, and every shop is nearly unique."""
    random = np.random.default_rng(0)
    amount, code = random.uniform(0, 100, count), random.integers(12, size=count)
    shops = [f"s{n}" for n in random.integers(count // 2, size=count)]
    label = np.where((amount % 50 > 25) == (code % 3 > 0), "yes", "no")
    return pd.DataFrame(
        {"amount": amount, "code": [f"c{n}" for n in code], "shop": shops, "label": label}
    )


def training(frame, times=None):
    dataset = read_graph(frame, OPTIONS)
    trained = train(dataset, Architecture("fusion"), replace(QUICK, epochs=1)).trained
    rows, labels = torch.arange(len(frame)), dataset.graph.labels[: len(frame)].long()
    groups = list(dataset.encoding.feature_columns(dataset.encoding.main_type).values())
    parts = (rows[:600], rows[600:], labels[:600], labels[600:])
    return Training(trained.query(0, rows), *parts, 2, 0, times, True, groups)


def test_trees_find_thresholds_and_interactions():
    alone, staged = (
        train(sales(), one, QUICK, options=OPTIONS).metrics["test"]["macro_f1"]
        for one in (Architecture("fusion"), Architecture(stages=["trees"]))
    )
    assert staged > max(0.92, alone + 0.15)


def test_a_rows_own_label_is_in_none_of_its_columns(monkeypatch):
    monkeypatch.setattr("lfh_ext.stages.tree_features._PENALTIES", (1.0,))
    monkeypatch.setattr("lfh_ext.stages.tree_features._MOST_FLAGS", 0)
    data = training(sales())
    # Two rows of one fold swap their labels, which keeps the labels' mean.
    folds, labels = TreeFeatures.of(data).folds, data.train_labels
    pair = torch.stack([((folds == 0) & (labels == one)).nonzero()[0, 0] for one in (0, 1)])
    swapped = replace(data, train_labels=labels.index_copy(0, pair, labels[pair.flip(0)]))
    first, second = (TreeFeatures.of(one).columns(data.query) for one in (data, swapped))
    assert np.array_equal(first[pair], second[pair])
    assert not np.array_equal(first[600:], second[600:])


def test_rows_of_one_time_share_a_fold():
    folds = TreeFeatures.of(training(sales(), torch.arange(600.0).flip(0))).folds
    assert folds.tolist() == [4 - row // 120 for row in range(600)]


def test_a_table_of_many_labels_trains_the_network_once():
    for count, has_trials in ((300, True), (1300, False)):
        trials = []
        progress = Progress(on_trial_epoch=trials.append)
        train(sales(count), Architecture(stages=["trees"]), Schedule(epochs=2), progress=progress)
        assert bool(trials) == has_trials


@pytest.mark.parametrize("validated", [30, 3000])
def test_the_threshold_for_a_rare_class_is_near_the_best_one(validated):
    chances = (1.5 * torch.randn(20_000) - 3.5).sigmoid()
    labels, both = torch.bernoulli(chances).long(), torch.stack([1 - chances, chances], dim=1)

    def score(chosen):
        right = labels[labels == chosen].bincount(minlength=2)
        return float((2 * right / (labels.bincount() + chosen.bincount(minlength=2))).mean())

    offsets = best_offsets(
        both[:validated], both[validated:], labels[:validated], both.mean(0).log()
    )
    best = max(score((chances > threshold).long()) for threshold in torch.linspace(0.05, 0.5, 19))
    assert score((both.log() + offsets).argmax(1)) > best - 0.01 > score(both.argmax(1)) + 0.03
