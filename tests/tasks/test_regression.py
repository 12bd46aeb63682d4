"""Numbers are predicted in their own unit, with intervals that hold."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array

from lfh_ext import Graph
from lfh_ext.data import ReadOptions
from lfh_ext.models import Architecture
from lfh_ext.stages import STAGES
from lfh_ext.tasks.regression.intervals import Intervals
from lfh_ext.tasks.regression.regressor import _plausible_range
from lfh_ext.training import (
    Classifier,
    LFHClassifier,
    LFHRegressor,
    Progress,
    Regressor,
    load,
    train,
)

from ..stages.conftest import QUICK, with_every_stage

NO_EDGES = torch.empty(2, 0, dtype=torch.long)


def homes(count=900, seed=0):
    """A price from a step in size, a street's level and noise."""
    random, levels = np.random.default_rng(seed), np.random.default_rng(9).normal(size=30)
    size, street = random.uniform(20, 200, count), random.integers(30, size=count)
    price = 5 + size / 100 + 2 * (size > 120) + levels[street] + random.normal(0, 0.3, count)
    ids, streets = [f"{seed}-{n}" for n in range(count)], [f"s{n}" for n in street]
    return pd.DataFrame({"id": ids, "size": size, "street": streets, "label": price})


@cache
def fitted():
    return LFHRegressor(link="street", schedule=QUICK, val_ratio=0.25).fit(homes())


def test_new_rows_get_numbers_and_intervals_that_hold():
    new = homes(1500, seed=1)
    lower, upper = fitted().predict_interval(new).T
    assert fitted().score(new) == fitted().score(new.drop(columns="label"), new.label) > 0.9
    assert ((lower <= new.label) & (new.label <= upper)).mean() == pytest.approx(0.9, abs=0.06)
    assert (upper - lower).mean() < 1.7  # The noise alone needs 1.
    assert list(fitted().answers(new)) == ["id", "type", "prediction", "lower", "upper"]


def test_a_saved_regressor_gives_the_same_answers(tmp_path):
    fitted().save(tmp_path)
    new = homes(20, seed=1)
    assert isinstance(load(tmp_path), Regressor)
    pd.testing.assert_frame_equal(LFHRegressor.load(tmp_path).answers(new), fitted().answers(new))
    with pytest.raises(ValueError, match=r"load it with LFHRegressor\.load"):
        LFHClassifier.load(tmp_path)


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (-1, 1e9)])
def test_the_unit_of_the_label_makes_no_difference(unit, origin):
    frame, new = homes(), homes(50, seed=1)
    model = LFHRegressor(link="street", schedule=QUICK, val_ratio=0.25)
    model.fit(frame.assign(label=frame.label * unit + origin))
    assert (model.predict(new) - origin) / unit == pytest.approx(fitted().predict(new), abs=0.25)


def test_the_labels_choose_the_task_unless_it_is_given():
    frame, alone = homes(200), (Architecture("fusion"), QUICK)
    whole = frame.assign(label=(frame.label > 7).astype(int) * 3)
    halves = frame.assign(label=whole.label / 2)
    for data, task, expected in (
        (frame, None, Regressor),
        (whole, None, Classifier),
        (whole, "regression", Regressor),
        (halves, "node", Classifier),
    ):
        assert type(train(data, *alone, task=task).trained) is expected
    with pytest.raises(ValueError, match="task="):
        train(frame.assign(label=(frame.label * 1000).round()), *alone)
    assert LFHClassifier(schedule=QUICK).fit(halves).classes_.tolist() == [0, 1.5]


def test_every_stage_serves_numbers_and_test_labels_change_nothing(tmp_path):
    x = torch.randn(500, 4)
    graph = Graph({"row": 500}, x, NO_EDGES, values=(x[:, 0] * x[:, 1] + x[:, 2]).double())
    run = with_every_stage(graph)
    expected = [name for name, stage in STAGES.items() if stage.reads_numbers]
    assert [one["name"] for one in run.metrics["stages"] if one["weight"]] == expected
    assert run.metrics["test"]["r2"] > 0.7
    other = replace(graph, values=graph.values.index_fill(0, run.split.test, -1e6), split=run.split)
    assert np.array_equal(with_every_stage(other).predictions.upper, run.predictions.upper)
    run.trained.save(tmp_path)
    assert load(tmp_path).predict().prediction == pytest.approx(
        run.predictions.prediction, abs=1e-4
    )


def test_noise_earns_nothing():
    values = torch.randn(1500).double()
    graph = Graph({"row": 1500}, torch.randn(1500, 10), NO_EDGES, values=values)
    scores = train(graph, None, QUICK, train_ratio=0.3, val_ratio=0.2).metrics["test"]
    assert -0.08 < scores["r2"] < 0.02
    assert scores["coverage"] == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("part", ["train", "val"])
def test_one_mistyped_label_is_named_and_spoils_nothing(part):
    frame, notes = homes().assign(split=np.resize(["train"] * 4 + ["val"], 900)), []
    row = (frame.split == part).argmax()
    frame.loc[row, "label"] = 99999
    settings = {"options": ReadOptions(link="street"), "progress": Progress(on_note=notes.append)}
    trained, nodes = train(frame, None, QUICK, **settings).trained.including(new := homes(300, 1))
    found = trained.predict(nodes)
    assert np.abs(found.prediction - new.label).mean() < 0.4
    assert (found.upper - found.lower).mean() < 1.9
    assert notes[0].startswith(f"The label of 0-{row}, 99999, lies far")


def test_rare_large_amounts_are_no_strays():
    for values in ([0.0] * 995 + [500, 600, 700, 800, 900], np.exp(np.linspace(0, 20, 1000))):
        assert _plausible_range(torch.tensor(values, dtype=torch.float64)) == [
            min(values),
            max(values),
        ]


def test_sparse_rows_and_amounts_that_are_never_negative():
    x = csr_array(np.random.default_rng(0).random((400, 30)) < 0.1, dtype=float)
    y = x[:, :4].sum(axis=1)
    model = LFHRegressor(schedule=QUICK).fit(x[:300], y[:300])
    assert model.score(x[300:], y[300:]) > 0.7
    assert model.predict_interval(x[300:]).min() == 0


@pytest.mark.parametrize("count", [3, 15, 60, 1000])
def test_intervals_hold_for_any_number_of_validation_nodes(count):
    def drawn(size):
        estimates = torch.rand(size)
        return estimates, estimates + (0.1 + estimates) * (torch.empty(size).exponential_() - 1)

    estimates, labels = drawn(2000)
    ends = torch.stack(
        [torch.stack(Intervals.fit(*drawn(count)).around(estimates)) for _ in range(100)]
    )
    holds = ((ends[:, 0] <= labels) & (labels <= ends[:, 1])).float()
    assert 0.88 < holds.mean() < (0.93 if count > 50 else 0.99)
    if count == 1000:  # Large estimates get the wider intervals that they need.
        assert holds[:, estimates > 0.8].mean() == pytest.approx(0.9, abs=0.03)
