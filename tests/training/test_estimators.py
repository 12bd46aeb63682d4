"""The estimators, as scikit-learn's users meet them."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from lfh_ext.data import generate_graph
from lfh_ext.tasks import trained
from lfh_ext.training import LFHClassifier, LFHLinker, Schedule

from .conftest import COLUMNS, papers

QUICK = COLUMNS | {"schedule": Schedule(epochs=10, prior=1.0)}
CODES = np.arange(60) % 3


def test_a_frame_a_path_and_a_loaded_model_agree(fitted, tmp_path):
    model, new = fitted[0], papers(60, seed=1, prefix="n")
    new.to_csv(tmp_path / "new.csv", index=False)
    model.save(tmp_path / "model")
    loaded = LFHClassifier.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    for method in ("predict", "predict_proba", "transform"):
        expected = getattr(model, method)(new)
        assert len(expected) == 60
        assert np.array_equal(getattr(loaded, method)(tmp_path / "new.csv"), expected)
    right = np.mean(model.predict(new) == new["area"])
    assert model.score(new) == model.score(new.drop(columns="area"), new["area"]) == right > 0.7
    assert list(model.nodes_["id"]) == list(model.answers()["id"])
    with pytest.raises(ValueError, match=r"load it with LFHClassifier\.load"):
        LFHLinker.load(tmp_path / "model")


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(np.array([2, 10, -1], np.int16)[CODES]),
        pd.Series(np.array([1.0, 2.5, np.nan])[CODES]),
        pd.Series(np.array([7, None, 30])[CODES], dtype="Int64"),
        pd.Series(CODES == 1),
        pd.Series(pd.Categorical.from_codes(CODES, ["low", "NA", "high", "unused"], ordered=True)),
        pd.Series(np.array(["007", "Zoë", "1e5"])[CODES], dtype="string"),
        pd.Series(pd.to_datetime(["2020-01-01", "2021-01-01", "2022-01-01"])[CODES]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_in_their_dtype(labels, tmp_path):
    table = papers(60, agreement=1).assign(area=labels)
    LFHClassifier(**QUICK).fit(table).save(tmp_path)
    model, given = LFHClassifier.load(tmp_path), labels.notna().to_numpy()
    found, chances = model.predict(table), model.predict_proba(table)
    assert found.dtype == labels.dtype
    assert (pd.Series(found) == labels)[given].mean() > 0.85
    assert list(model.classes_) == sorted(labels.dropna().unique())
    assert (model.classes_[chances.argmax(1)] == labels.to_numpy(object, na_value=None))[
        given
    ].mean() > 0.8


@pytest.mark.parametrize("sets", [[[1], [1, 20], [3]], ["a", "a;b", "c"]])
def test_several_labels_come_back_as_they_were_given(sets):
    table = papers(90, agreement=1).assign(area=sets * 30)
    model = LFHClassifier(**QUICK, epochs=30).fit(table)
    right = np.mean([a == b for a, b in zip(model.predict(table), table["area"], strict=True)])
    assert model.score(table) == right > 0.9


def test_it_works_in_cross_validation_and_y_hides_a_label_column():
    table, model = papers(300).sample(frac=1, random_state=0), LFHClassifier(**QUICK)
    assert is_classifier(model)
    assert clone(model.set_params(seed=3)).seed == 3
    with pytest.raises(NotFittedError):
        model.predict(table)
    assert cross_val_score(model, table, table["area"], cv=3, error_score="raise").min() > 0.7
    assert not any(
        "area" in name for name in model.fit(table, table["area"]).trained_.table.feature_names
    )
    with pytest.raises(ValueError, match=r"y has shape \[3\]; expected \[300\]"):
        model.fit(table, [0, 1, 2])
    with pytest.raises(ValueError, match="1 are empty"):
        model.predict(table.reindex(range(301)))


def test_arrays_graphs_and_links():
    graph = generate_graph((90, 30, 3))
    model = LFHClassifier(schedule=QUICK["schedule"]).fit(graph)
    assert model.score(graph) == np.mean(model.predict(graph) == graph.labels[:90].numpy()) > 0.6
    x = np.random.default_rng(0).normal(size=(60, 3)) + 5 * np.eye(3)[CODES]
    assert model.fit(x, CODES).score(x + 0.1, CODES) > 0.9
    linker = LFHLinker(**QUICK).fit(papers())
    new = papers(4, prefix="n")
    assert set(linker.predict(new)["source"]) == set(new["paper"])
    assert list(linker.set_output(transform="pandas").transform(new).columns[:2]) == ["e0", "e1"]


def test_confidence_is_calibrated_on_new_rows():
    table = papers(3000, agreement=0.35).assign(split=np.repeat(["train", "val"], 1500))
    model = LFHClassifier(**QUICK, epochs=20).fit(table)
    new = papers(2000, seed=1, prefix="n", agreement=0.35)
    answers = model.answers(new).assign(right=lambda found: found["prediction"] == new["area"])
    assert 0.5 < answers["right"].mean() < 0.9
    bands = answers.groupby(pd.qcut(answers["confidence"], 4), observed=True)
    assert (bands["right"].mean() - bands["confidence"].mean()).abs().mean() < 0.05


def test_a_pass_over_the_graph_is_repeated_only_when_the_weights_change(monkeypatch):
    model, passes = LFHClassifier(**QUICK).fit(papers(60)), []
    embed = trained.embed
    monkeypatch.setattr(trained, "embed", lambda *given: passes.append(1) or embed(*given))
    before = model.transform(None)
    assert not passes
    for parameter in model.trained_.model.parameters():
        parameter.data += torch.randn_like(parameter)
    assert not np.allclose(model.transform(None), before)
