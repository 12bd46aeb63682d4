"""scikit-learn's conventions: its own checks, kinds of X, and nested parameters."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from lfh_ext._io import store
from lfh_ext.data import ReadOptions
from lfh_ext.training import LFHClassifier, LFHLinker, Schedule

QUICK = Schedule(epochs=10, prior=1.0)
CODES = np.arange(90) % 3
X = np.random.default_rng(0).normal(size=(90, 4)) + 5 * np.eye(4)[CODES]

# docs/python.md gives the same reasons.
CANNOT_APPLY = {
    "check_classifiers_regression_target": "fractions may name classes; unshared ones are refused",
    "check_fit2d_1sample": "it is refused, in words that also fit a table's label column",
    "check_methods_subset_invariance": "a part of the training rows counts as new rows",
    "check_methods_sample_order_invariance": "reordered training rows count as new rows",
}


@parametrize_with_checks(
    [LFHClassifier(schedule=QUICK)], expected_failed_checks=lambda _: CANNOT_APPLY
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame, csr_matrix])
def test_columns_without_names_must_be_those_of_training(form, tmp_path):
    LFHClassifier(schedule=QUICK).fit(form(X[:60]), CODES[:60]).save(tmp_path)
    model = LFHClassifier.load(tmp_path)
    assert model.n_features_in_ == 4
    assert not hasattr(model, "feature_names_in_")
    found = model.predict(form(X[60:]))
    assert found.dtype == CODES.dtype
    assert (found == CODES[60:]).mean() > 0.9
    for other in (np.asarray, pd.DataFrame, csr_matrix):
        assert np.array_equal(model.predict(other(X[60:])), found)
    for wrong in (np.c_[np.arange(30), X[60:]], X[60:, :3]):
        with pytest.raises(ValueError, match="but LFHClassifier is expecting 4 features"):
            model.predict(form(wrong))


def test_a_model_that_saved_no_layout_still_refuses_a_stray_column():
    model = LFHClassifier(schedule=QUICK).fit(X, CODES)
    del model.trained_.notes["layout"]
    assert model.score(X, CODES) > 0.9
    with pytest.raises(ValueError, match="expecting 4 features"):
        model.predict(np.c_[np.arange(90), X])


def test_named_columns_are_found_by_name():
    table = pd.DataFrame(X, columns=list("abcd")).assign(label=CODES)
    model = LFHClassifier(schedule=QUICK).fit(table)
    assert list(model.feature_names_in_) == list("abcd")
    expected = model.predict_proba(table)
    assert np.array_equal(model.predict_proba(table[list("dcba")].assign(note=1)), expected)
    assert np.array_equal(model.predict_proba(table.to_dict("records")), expected)
    with pytest.warns(UserWarning, match="no column names"):
        assert np.array_equal(model.predict_proba(X), expected)


def test_score_weighs_rows():
    model = LFHClassifier(schedule=QUICK).fit(X, CODES)
    labels = model.predict(X)
    labels[:10] = (labels[:10] + 1) % 3
    assert model.score(X, labels, sample_weight=[8] * 10 + [1] * 80) == 0.5
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.score(X, labels, sample_weight=[1, 2])


def test_a_grid_search_reaches_the_settings():
    grid = {"schedule__epochs": [2, 3], "schedule__prior": [1.0], "architecture__width": [8]}
    search = GridSearchCV(LFHClassifier(epochs=50), grid, cv=2, error_score="raise").fit(X, CODES)
    best = search.best_estimator_
    assert best.metrics_["epochs"] == search.best_params_["schedule__epochs"]
    assert best.transform(X).shape == (90, best.get_params()["architecture__width"]) == (90, 8)
    with pytest.raises(ValueError, match="Invalid parameter schedule__epoch"):
        best.set_params(schedule__epoch=1)


def test_a_clone_of_what_the_command_saved_trains_the_same(lfh):
    pd.DataFrame(X, columns=list("abcd")).assign(area=CODES).to_csv("rows.csv", index=False)
    flags = ["--label", "area", "--model", "fusion", "--width", 16, "--epochs", 4, "--seed", 3]
    assert lfh("train", "rows.csv", *flags, "--train-ratio", 0.5, "--out", "run")[0] == 0
    loaded = LFHClassifier.load("run")
    again = clone(loaded).fit("rows.csv")
    assert np.allclose(again.predict_proba(None), loaded.predict_proba(None), atol=1e-6)
    assert (
        lfh("train", "--task", "link", "--protocol", "paper", "--epochs", 1, "--out", "l")[0] == 0
    )
    assert LFHLinker.load("l").protocol == "paper"


def test_format_1_from_the_command_gives_its_settings(tmp_path, monkeypatch):
    settings, arrays = store.load(Path(__file__).with_name("saved") / "format-1", "model")
    settings["notes"] = {"parameters": {"seed": 5}}
    monkeypatch.setattr(store, "FORMAT", 1)
    store.save(tmp_path, "model", settings, arrays)
    (tmp_path / "metrics.json").write_text(json.dumps({"settings": {"epochs": 7}}))
    loaded = LFHClassifier.load(tmp_path)
    assert (loaded.seed, loaded.schedule.epochs) == (5, 7)
    assert loaded.architecture == loaded.trained_.model.architecture


def test_every_option_of_the_readers_is_a_parameter():
    parameters = {*LFHClassifier().get_params(), "source", "target", "label_type"}
    assert {option.name for option in fields(ReadOptions)} <= parameters
