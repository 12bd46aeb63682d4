"""Each documented setting has its effect, and a fit's random numbers are its own."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from lfh_ext import _boosting, hyperlink

from .logs import TEAM, incidence, sets, teams

LOG, TIMES = incidence(teams(150, 4)), np.arange(150)
CANDIDATES = incidence(teams(20, 4, seed=1))
FEATURES = torch.eye(4)[torch.arange(48) // TEAM]


def scores(name, times=None, features=None, **options):
    options = {"steps": 4} | options if name == "neural" else options
    return hyperlink.predictor(name, **options).fit(LOG, times, features=features).score(CANDIDATES)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("auto", {"seed": 1, "times": TIMES}),
        ("fm", {"seed": 1, "rank": 2}),
        ("cmm", {"seed": 1, "rank": 2, "turns": 1}),
        ("neural", {"seed": 1, "times": TIMES, "features": FEATURES}),
        ("neural", {"encoder": "lfh", "width": 8, "steps": 2}),
    ],
)
def test_a_predictors_setting_changes_its_scores(name, changes):
    usual = scores(name)
    for setting, value in changes.items():
        assert not torch.equal(scores(name, **{setting: value}), usual), setting


def test_katz_validates_its_beta(monkeypatch):
    for best in (0, 1):
        aucs = iter(np.eye(9)[best])
        estimate = lambda *_, aucs=aucs: hyperlink.Estimate(next(aucs), 0, 1)  # noqa: E731
        monkeypatch.setattr("lfh_ext.hyperlink.predictors.katz.auc", estimate)
        assert torch.equal(scores("katz"), scores("katz", beta=[0.001, 0.005][best]))


def test_the_settings_of_a_split():
    distinct = len(set(sets(LOG)))
    assert hyperlink.split(LOG, test=0.5, keep_unseen=True).test.num_edges == -(-distinct // 2)
    at_random = hyperlink.split(LOG, TIMES, by="random")
    assert at_random.times is None and sets(at_random.test) == sets(hyperlink.split(LOG).test)
    stranger = incidence([*teams(150, 4), [0, 99]]), np.arange(151)
    assert {0, 99} in sets(hyperlink.split(*stranger, keep_unseen=True).test)
    assert {0, 99} not in sets(hyperlink.split(*stranger).test)


def test_the_settings_of_a_splits_negatives():
    split = hyperlink.split(LOG)
    usual = split.negatives("sized")
    assert usual.test.num_edges == split.test.num_edges and not usual.train.num_edges
    assert split.negatives("sized", 3).test.num_edges == 3 * split.test.num_edges
    assert sets(split.negatives("sized", seed=1).test) != sets(usual.test)


def test_the_settings_of_an_evaluation():
    split = hyperlink.split(LOG)

    def evaluate(model, **how):
        found = hyperlink.evaluate(split, {"it": model}, ["sized"], queries=0, **how)
        return found.predictors["it"].auc["sized"], found.samplers["sized"]["negatives"]

    model = hyperlink.predictor("neural", steps=4)
    auc, negatives = evaluate(model)
    assert evaluate(model, ratio=2)[1] == 2 * negatives
    assert evaluate(model, seed=1)[0] != auc != evaluate(model, features=FEATURES)[0]


def test_fits_in_threads_disturb_no_random_numbers():
    alone = [scores("neural", seed=seed, steps=20) for seed in range(3)]
    state = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda seed: scores("neural", seed=seed, steps=20), range(3)))
    torch.testing.assert_close(together, alone)
    assert torch.equal(torch.get_rng_state(), state)


def test_other_libraries_get_one_thread_on_macos(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    for platform, threads in (("linux", 4), ("darwin", 1)):
        monkeypatch.setattr(_boosting, "sys", type("Sys", (), {"platform": platform}))
        assert _boosting.library_threads() == threads
