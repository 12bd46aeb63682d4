"""Training on the past, and then on all labels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from lfh_ext import Graph
from lfh_ext.graph import NodeSplit
from lfh_ext.tasks.node.splits import notes_on_split
from lfh_ext.training import LFHClassifier, LFHRegressor, choose_split, load

from ..stages.conftest import QUICK, full_run, planted, with_every_stage


def timed(times, **others):
    count, edges = len(times), torch.empty(2, 0, dtype=torch.long)
    parts = {"labels": torch.arange(count) % 2, "times": torch.tensor(times).double()} | others
    return Graph({"row": count}, torch.randn(count, 2), edges, **parts)


def orders(count=500):
    """In no order. A shop decides the label, and the last shops open only at the end."""
    random = np.random.default_rng(0)
    day = random.integers(100, size=count)
    shop = np.where(day >= 94, 20 + day % 4, random.integers(20, size=count))
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    label = np.where(shop == 23, "new", np.where(shop % 2, "odd", "even"))
    return pd.DataFrame({"date": dates, "shop": [f"s{n}" for n in shop], "label": label})


def test_the_past_trains_and_equal_times_stay_together():
    graph = timed([*(n * 7 % 23 for n in range(230)), np.nan])
    for ratios, sizes in (((None, 0, None), [180, 20, 30]), ((0.5, 0, 0.5), [110, 120, 0])):
        split = choose_split(graph, *ratios)
        assert list(map(len, split)) == sizes
        assert torch.equal(
            graph.times[torch.cat(split)].sort().values,
            torch.cat([graph.times[part].sort().values for part in split]),
        )
        assert 230 not in torch.cat(split)


def test_a_stored_split_stands_only_if_it_is_in_order():
    stored = NodeSplit(*torch.arange(40).tensor_split([20, 30]))
    assert len(choose_split(timed(range(40), split=stored)).train) == 20
    assert choose_split(timed(range(40, 0, -1), split=stored)).test.tolist() == [0, 1, 2, 3]


def test_a_split_by_time_says_what_it_leaves_aside():
    graph = timed(
        [*range(39, 0, -1), np.nan], split=NodeSplit(*torch.arange(40).tensor_split([20, 30]))
    )
    stored, timeless = notes_on_split(graph, choose_split(graph))
    assert "the stored split is not used" in stored
    assert timeless.endswith(": 1 of them")


def test_of_several_labels_a_new_one_tunes_nothing_and_a_refit_learns_it():
    frame = orders().assign(label=lambda rows: rows.label + ";any")
    frame.loc[(frame.date == "2024-03-25"), "label"] += ";brief"
    model = LFHClassifier(link="shop", time="date", schedule=QUICK, refit=True).fit(frame)
    assert model.metrics_["stages"][0]["weight"] > 0
    assert {"new", "brief"} < {*model.classes_}


def test_too_few_times_are_refused():
    with pytest.raises(ValueError, match="2 different times; a split by time needs 3"):
        choose_split(timed([1, 1, 2, 2]))


def test_no_answer_reads_a_later_label():
    frame, model = orders(), LFHClassifier(link="shop", time="date", schedule=QUICK)
    answers, is_late = model.fit(frame).answers(), frame.date >= "2024-04-04"
    assert model.metrics_["split"] == "time"
    assert model.metrics_["test"]["micro_f1"] < 0.85  # A random split would get all right.
    changed = frame.assign(label=frame.label.mask(is_late, "even"))
    pd.testing.assert_frame_equal(model.fit(changed).answers(), answers)


def test_a_refit_learns_the_held_out_labels_and_keeps_the_scores(tmp_path):
    frame, model = orders(), LFHClassifier(link="shop", time="date", schedule=QUICK)
    scores = {part: model.fit(frame).metrics_[part] for part in ("val", "test")}
    new = pd.DataFrame({"date": pd.Timestamp("2024-04-07"), "shop": ["s20", "s21", "s22", "s23"]})
    assert "new" not in model.classes_
    model.set_params(refit=True).fit(frame).save(tmp_path)
    assert {part: model.metrics_[part] for part in scores} == scores
    assert LFHClassifier.load(tmp_path).predict(new).tolist() == ["even", "odd", "even", "new"]


def test_a_class_that_first_comes_in_validation_tunes_nothing():
    frame, model = orders(), LFHClassifier(link="shop", time="date", schedule=QUICK)
    frame["split"] = np.select(
        [frame.date < "2024-03-10", frame.date < "2024-04-01"], ["train", "val"], "test"
    )
    is_new = (frame.split == "val") & (frame.index % 3 == 0)
    answers = model.fit(frame.assign(label=frame.label.mask(is_new, "other"))).answers()
    assert model.metrics_["val"]["micro_f1"] < 0.8
    without = frame.assign(label=frame.label.mask(is_new), split=frame.split.mask(is_new))
    pd.testing.assert_frame_equal(model.fit(without).answers(), answers)


def test_a_refit_regression_learns_the_held_out_labels():
    frame = orders().assign(label=lambda rows: (rows.label == "new") * 4 + 0.5)
    frame.loc[frame.shop == "s3", "label"] = 2.5
    model = LFHRegressor(link="shop", time="date", schedule=QUICK, refit=True).fit(frame)
    new = pd.DataFrame({"date": pd.Timestamp("2024-04-12"), "shop": ["s22", "s23"]})
    assert model.metrics_["test"]["r2"] < 0.1
    assert model.predict(new) == pytest.approx([0.5, 4.5], abs=1)


@pytest.mark.parametrize("several", [False, True])
def test_every_stage_is_refitted_and_held_out_rows_keep_their_answers(several, tmp_path):
    graph, plain = planted(several=several), full_run(several)
    run = with_every_stage(graph, refit=True)
    assert run.trained.train_nodes.tolist() == list(range(600))
    assert np.array_equal(run.predictions.confidence[150:], plain.predictions.confidence[150:])
    assert not np.array_equal(run.predictions.confidence[:150], plain.predictions.confidence[:150])
    kept, earlier = ({s.name for s, _ in one.trained.stages[0].kept} for one in (run, plain))
    assert kept == earlier - {"self_training", "propagation"}  # They need unlabelled nodes.
    run.trained.save(tmp_path)
    torch.testing.assert_close(load(tmp_path).probabilities(), run.trained.probabilities())
    wrong = replace(graph, labels=graph.labels.index_copy(0, graph.split.test, graph.labels[:360]))
    assert np.array_equal(
        with_every_stage(wrong, refit=True).predictions.confidence[150:],
        run.predictions.confidence[150:],
    )
