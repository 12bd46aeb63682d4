"""Baselines, copies of training rows, and which columns mattered."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from lfh_ext.data import generate_graph, read_graph
from lfh_ext.graph import Graph
from lfh_ext.models import Architecture
from lfh_ext.tasks.base import task_named
from lfh_ext.tasks.diagnostics.copies import are_copies
from lfh_ext.tasks.diagnostics.swaps import num_swaps
from lfh_ext.training import LFHRegressor, Schedule, load, train, train_links
from lfh_ext.training.importances import column_effects, column_importances
from lfh_ext.training.report.findings import Findings

ROLES = {"id": "id", "label": "y", "link": ["shop", "noise_link"], "text": ["note", "noise_text"]}
PLANTED = {"shop", "note", "size"}


def planted(count=900, seed=0):
    """y is 1000, and 100 for each of a shop, a word and a number. The other columns are noise."""
    random = np.random.default_rng(seed)
    shop, word, size = (
        random.integers(20, size=count),
        random.integers(2, size=count),
        random.normal(size=count),
    )
    return pd.DataFrame(
        {
            "id": [f"r{n}" for n in range(count)],
            "y": 1000 + 100 * (2 * (shop % 2) + 2 * word - 2 + size),
            "noise_link": [f"n{n}" for n in random.integers(20, size=count)],
            "shop": [f"s{n}" for n in shop],
            "noise_text": random.choice(["red fox", "blue fox", "red hen"], count),
            "note": np.array(["rather bad", "rather good"])[word],
            "noise_number": random.normal(size=count),
            "size": size,
            "split": np.resize(["train", "val", "test"], count),
        }
    )


def as_classes(table):
    return table.assign(y=np.where(table["y"] > 1000, "high", "low"))


def fitted(source, epochs=40, stages=None, **roles):
    dataset = read_graph(source, **roles)
    return train(dataset, Architecture(stages=stages), Schedule(epochs=epochs, prior=0.3)), dataset


def reported(source, **roles):
    """The findings of a model that has hardly been trained."""
    run, dataset = fitted(source, 1, [], **roles)
    run.metrics.update(task_named(run.metrics["task"]).report(run, dataset)["metrics"])
    return Findings(run, dataset)


@pytest.fixture(scope="module", params=["classes", "numbers"])
def of_planted(request):
    return fitted(as_classes(planted()) if request.param == "classes" else planted(), **ROLES)


def test_planted_columns_come_first_and_noise_gets_about_nothing(of_planted):
    found = column_importances(*of_planted)
    assert {one["column"] for one in found[:3]} == PLANTED
    assert all(
        one["score_drop"] > 0.1 and one["importance"] > 3 * one["standard_error"]
        for one in found[:3]
    )
    assert len(found) == 6
    assert all(abs(one["importance"]) < found[2]["importance"] / 8 for one in found[3:])


def test_a_new_rows_columns_by_name_in_the_labels_unit(of_planted):
    row = planted(1).assign(id="new", shop="s3", note="rather good", size=-1.25)
    trained, [node] = of_planted[0].trained.including(row.drop(columns="y"))
    found = pd.DataFrame(column_effects(trained, int(node))).set_index("column")
    assert found.loc[["shop", "size"], "value"].tolist() == ["s3", "-1.25"]
    assert set(found.loc["note", "value"].split()) == {"rather", "good"}
    if trained.task_name == "regression":
        effects = found.loc[["shop", "note", "size", "noise_number"], "effect"].tolist()
        assert effects == pytest.approx([100, 100, -125, 0], abs=35)
    else:
        assert set(found.index[:2]) == {"shop", "note"} and (found["effect"][:2] > 0.1).all()


def test_an_estimator_measures_importances_when_asked_and_then_saves_them(tmp_path):
    model = LFHRegressor(
        **ROLES, architecture=Architecture(stages=[]), schedule=Schedule(epochs=5, prior=1.0)
    )
    model.fit(planted(300)).save(tmp_path / "before")
    assert not {"importances", "baseline"} & model.metrics_.keys()
    with pytest.raises(ValueError, match="holds no validation labels"):
        LFHRegressor.load(tmp_path / "before").importances()
    found = model.importances()
    model.save(tmp_path / "after")
    loaded = LFHRegressor.load(tmp_path / "after")
    assert loaded.importances().equals(found)
    assert {*loaded.explain_columns("r5")["column"]} == {*found["column"]} > PLANTED
    with pytest.raises(ValueError, match="had no labels"):
        loaded.explain_columns("s3")


def test_a_wide_table_is_searched_in_blocks():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 170))).add_prefix("x")
    run, dataset = fitted(x.assign(label=x["x17"] - x["x101"]), 30, [])
    found = column_importances(run, dataset)
    assert {one["column"] for one in found[:2]} == {"x17", "x101"}
    assert len(found) < num_swaps(run.trained, 0) < 170
    assert any(one["column"].endswith(" columns)") for one in found)


def test_a_graph_has_its_own_features_and_each_relation():
    graph = generate_graph((300, 150, 6))
    found = column_importances(*fitted(graph, 10, []))
    others = list(graph.node_counts)[1:]
    assert {one["column"] for one in found} == {"own features", *(f"links to {n}" for n in others)}


def test_links_gain_from_features_that_tell_and_not_from_weights_that_do_not():
    random = torch.Generator().manual_seed(0)
    users = torch.arange(150).repeat(3)
    items = 10 * torch.randint(10, (450,), generator=random) + users % 10
    nodes = {"user": torch.eye(10)[torch.arange(150) % 10], "item": 100}
    relation = ("user", "buys", "item")
    weights = {relation: torch.rand(450, generator=random)}
    graph = Graph.from_types(nodes, {relation: torch.stack([users, items])}, edge_weight=weights)
    found = column_importances(
        run := train_links(graph, None, Schedule(epochs=1, prior=1.0)), graph
    )
    assert [one["column"] for one in found] == ["user: own features", "the links' weights"]
    assert found[0]["importance"] > 0.2 > abs(found[1]["importance"])
    effects = pd.DataFrame(column_effects(run.trained, 0)).set_index("column")["effect"]
    assert effects["user: own features"] > 3 * abs(effects["the links' weights"])


def test_the_baseline_sees_links_and_a_loss_to_it_comes_first():
    table = as_classes(planted())
    findings, train_rows = reported(table, **ROLES), table["split"] == "train"
    x, is_test = pd.get_dummies(table.drop(columns=["id", "y", "split"])), table["split"] == "test"
    theirs = LogisticRegression().fit(x[train_rows], table["y"][train_rows])
    baseline, simplest = (findings.metrics[key]["test"] for key in ("baseline", "simplest"))
    assert baseline["micro_f1"] > theirs.score(x[is_test], table["y"][is_test]) - 0.02 > 0.85
    commonest = table["y"][train_rows].mode()[0]
    assert simplest["micro_f1"] == pytest.approx((table["y"][is_test] == commonest).mean())
    first, second, *_ = findings.verdict()
    assert first.startswith("LFH lost to logistic regression") and second.endswith("more than luck")
    other = reported(table.assign(y=table["y"].where(~is_test, "low")), **ROLES).metrics
    assert other["baseline"]["val"] == findings.metrics["baseline"]["val"]
    assert other["importances"] == findings.metrics["importances"]


@pytest.mark.parametrize("source", ["weights", "weights with gaps", "linked features"])
def test_the_baseline_sees_weights_and_what_is_linked_to(source):
    values, rows = torch.randn(300, generator=torch.Generator().manual_seed(0)), torch.arange(300)
    relation, is_weighted = ("row", "has", "thing"), "weights" in source
    weights = values.where((rows % 50 > 0) | ("gaps" not in source), torch.nan)
    graph = Graph.from_types(
        {"row": 300, "thing": 5 if is_weighted else values[:, None]},
        {relation: torch.stack([rows, rows % 5 if is_weighted else rows])},
        values={"row": values},
        edge_weight={relation: weights} if is_weighted else None,
    )
    metrics = reported(graph).metrics
    assert metrics["baseline"]["test"]["r2"] > 0.8 and metrics["simplest"]["test"]["r2"] <= 0


def test_a_sampled_baseline_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr("lfh_ext.tasks.diagnostics.baseline.MOST_EXAMPLES", 30)
    table = planted().assign(y=lambda t: np.where(t["size"] > 1.9, "rare", "common"))
    baseline = reported(table[["y", "size", "split"]], label="y").metrics["baseline"]
    assert baseline["examples"] == 30 and baseline["test"]["average_precision"] > 0.95


def test_on_noise_it_claims_no_skill():
    table = as_classes(planted()).assign(y=as_classes(planted(seed=1))["y"])
    findings = reported(table, **ROLES)
    assert findings.verdict()[0] == "By AUC LFH shows no clear skill beyond the commonest class"
    assert "beat" not in findings.verdict()[1]
    assert not findings.copies()


def test_a_drift_that_no_model_follows_is_the_verdicts_first_line():
    table = planted(300).drop(columns="split").assign(day=range(300))
    table["y"] += 5000 * (table["day"] >= 270)
    findings = reported(table, **ROLES, time="day")
    assert findings.verdict()[0].startswith("LFH is no better than a constant: its R2 is -")
    assert any(line.startswith("Its intervals held") for line in findings.verdict())
    assert findings.is_bad_news
    assert "day" in findings.dataset.encoding.feature_columns("row")
    assert "day" not in read_graph(table, **ROLES).encoding.feature_columns("row")


def test_a_report_that_fails_costs_no_model(lfh, monkeypatch):
    monkeypatch.setattr("lfh_ext.tasks.diagnostics.assessment.LinearBaseline", lambda _: 1 / 0)
    code, output = lfh("train", "--epochs", 1, "--model", "fusion", "--out", "run")
    assert not code and "its report failed: ZeroDivisionError" in output.err
    assert "predictions.csv" in output.out and "report.html" not in output.out
    assert len(load("run").predict().id)


def test_copies_of_training_rows_are_counted_and_left_out():
    table = as_classes(planted(300))
    cells = table.columns.difference(["id", "y", "split"])
    table.loc[2:120:3, cells] = table.loc[0:118:3, cells].to_numpy()
    table.loc[2, "shop"], table.loc[5, "size"], table.loc[8, "note"] = "other", 0.123, "rather"
    findings = reported(table, **ROLES)
    assert "37 of the 100 test rows" in findings.copies()[0]
    predicted = pd.DataFrame(findings.run.predictions._asdict()).set_index("id")["prediction"]
    others = table.loc[[2, 5, 8, *range(122, 300, 3)]].set_index("id")["y"]
    right = (predicted[others.index] == others).mean()
    assert findings.metrics["copies"]["others"]["micro_f1"] == pytest.approx(right)


def test_being_cited_is_no_cell_of_a_row_but_a_weight_is():
    table = pd.DataFrame({"id": list("abcdef"), "label": list("xyxyxy"), "cites": list("ccaaeb")})
    trained = fitted(table, 1, [], id="id", link="cites:id")[0].trained
    assert are_copies(trained, torch.tensor([1, 3, 4]), torch.tensor([0, 2])).tolist() == [1, 1, 0]
    weighted = replace(trained.graph, edge_weight=torch.tensor([1, 1, 2, 3, 1, 1.0]))
    trained = fitted(replace(weighted, labels=torch.arange(10)[:6] % 2), 1, [])[0].trained
    assert not are_copies(trained, torch.tensor([3]), torch.tensor([2]))


def test_a_handful_of_rows_gets_no_margins_and_no_win():
    findings = reported(as_classes(planted(12)), **ROLES)
    findings.scores["macro_f1"] = 2.0
    assert not findings.margins
    assert findings.verdict()[0].startswith("LFH is level with")
    assert findings.verdict()[1] == "So few rows cannot tell a lead from luck"
