"""Scores, against scikit-learn's and on noise."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn import metrics

from lfh_ext.tasks.diagnostics.scoring import Bootstrap
from lfh_ext.tasks.node.scores import ClassScoring
from lfh_ext.tasks.regression.scores import regression_scores


def answered(count, width, skill, seed=0, several=False):
    """A scoring, labels and answers. The probabilities are coarse, so that many are tied."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.multinomial(torch.arange(width, 0.0, -1), count, True, generator=generator)
    truth = torch.nn.functional.one_hot(labels, width)
    if several:
        labels = truth = truth | (torch.rand(count, width, generator=generator) < 0.2)
    logits = (torch.randn(count, width, generator=generator) + skill * truth).round().double()
    answers = (
        ((logits > 0).long(), logits.sigmoid())
        if several
        else (logits.argmax(1), logits.softmax(1))
    )
    trained = SimpleNamespace(classes=np.array(list("abcde")[:width]), train_labels=labels)
    return ClassScoring(trained), labels, answers


@pytest.mark.parametrize(("width", "several"), [(2, False), (4, False), (2, True), (4, True)])
def test_scores_of_classes_are_scikit_learns(width, several):
    scoring, labels, answers = answered(500, width, 1, several=several)
    truth, chances = labels if several else np.eye(width)[labels], answers[1].numpy()
    ranked = (labels, chances[:, 1]) if width == 2 and not several else (truth, chances)
    flat = (labels.flatten(), chances.ravel()) if several else (labels, chances)
    assert scoring.scores(labels, answers) == pytest.approx(
        {
            "macro_f1": metrics.f1_score(labels, answers[0], average="macro"),
            "micro_f1": metrics.f1_score(labels, answers[0], average="micro"),
            "auc": metrics.roc_auc_score(*ranked),
            "average_precision": metrics.average_precision_score(*ranked),
            "log_loss": metrics.log_loss(*flat),
        }
    )
    precision, recall, _, support = metrics.precision_recall_fscore_support(labels, answers[0])
    aucs = metrics.roc_auc_score(truth, chances, average=None)
    keys = ("precision", "recall", "support", "auc")
    found = [[one[key] for one in scoring.by_class(labels, answers)] for key in keys]
    assert np.allclose(found, [precision, recall, support, aucs])


def test_of_two_classes_the_rarer_is_the_positive_one():
    scoring, labels, (chosen, chances) = answered(300, 2, 1)
    flipped = ClassScoring(SimpleNamespace(classes=np.array(["b", "a"]), train_labels=1 - labels))
    expected = scoring.scores(labels, (chosen, chances))
    assert flipped.scores(1 - labels, (1 - chosen, chances.flip(1))) == pytest.approx(expected)


def test_absent_and_unseen_classes():
    scoring = answered(100, 3, 1)[0]
    chances = torch.tensor([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.5, 0.4, 0.1], [0.3, 0.6, 0.1]])
    labels, answers = torch.tensor([0, 1, 7, 9]), (chances.argmax(1), chances)
    found = scoring.scores(labels, answers)
    assert found["auc"] == found["average_precision"] == 1
    assert found["log_loss"] == pytest.approx(-np.log([0.8, 0.7, 1e-7, 1e-7]).mean())
    assert [list(one.values())[:4] for one in scoring.by_class(labels, answers)] == [
        ["a", 1, 0.5, 1.0],
        ["b", 1, 0.5, 1.0],
        ["c", 0, None, None],
        [None, 2, None, 0.0],
    ]
    assert list(scoring.scores(0 * labels, answers)) == ["macro_f1", "micro_f1", "log_loss"]


def test_noise_scores_as_chance_does():
    scoring, labels, answers = answered(20_000, 4, 0)
    found, simplest = (scoring.scores(labels, a) for a in (answers, scoring.simplest(len(labels))))
    assert (found["auc"], found["average_precision"]) == pytest.approx((0.5, 0.25), abs=0.01)
    assert (simplest["auc"], simplest["micro_f1"]) == pytest.approx((0.5, 0.4), abs=0.01)
    assert found["log_loss"] > simplest["log_loss"]


def test_scores_of_numbers_are_scikit_learns():
    values, noise = torch.randn(2, 5000, generator=torch.Generator().manual_seed(0)).double()
    estimates = values + noise / 2
    found = regression_scores(values, estimates, estimates - 0.8224, estimates + 0.8224)
    assert found == {
        "r2": pytest.approx(metrics.r2_score(values, estimates)),
        "rmse": pytest.approx(metrics.root_mean_squared_error(values, estimates)),
        "mae": pytest.approx(metrics.mean_absolute_error(values, estimates)),
        "coverage": pytest.approx(0.9, abs=0.015),
        "width": pytest.approx(1.6448),
    }
    assert regression_scores(values, noise, noise, noise)["r2"] < 0
    assert regression_scores(0 * values + 0.1, noise, noise, noise)["r2"] == 0


@pytest.mark.parametrize("count", [400, 12_000])
def test_standard_errors_match_the_spread_over_fresh_rows(count):
    samples = [answered(count, 2, 1, seed) for seed in range(50)]
    fresh = [scoring.scores(labels, answers) for scoring, labels, answers in samples]
    scoring, labels, answers = samples[0]
    errors = Bootstrap(
        lambda rows: scoring.scores(labels[rows], [part[rows] for part in answers]), count
    ).standard_errors()
    assert errors == pytest.approx(
        {k: np.std([one[k] for one in fresh]) for k in fresh[0]}, rel=0.3
    )
