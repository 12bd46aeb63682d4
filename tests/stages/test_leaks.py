"""No label reaches an answer that it may not."""

from dataclasses import replace

import pytest
import torch

from lfh_ext.nn import LabelCarrying, PredictionSpreading
from lfh_ext.stages import STAGES
from lfh_ext.training import train

from .conftest import QUICK, full_run, planted, training_of, with_every_stage


def test_a_nodes_own_label_never_reaches_its_output_in_the_layers():
    x, chances = torch.randn(40, 4), torch.rand(40, 3).softmax(1)
    labels, labelled = torch.eye(3)[torch.arange(20) % 3], torch.arange(20)
    changed = labels.index_copy(0, torch.tensor([5]), labels[6:7])
    for outputs in (
        lambda given: PredictionSpreading(rounds=4)(x, chances, labelled, given),
        lambda given: LabelCarrying(4)(x[:20], x[:20], given, labelled),
    ):
        assert torch.equal(outputs(labels)[5], outputs(changed)[5])
        assert not torch.equal(outputs(labels), outputs(changed))


@pytest.mark.parametrize("name", ["counting", "propagation", "diffusion", "carrying", "spreading"])
def test_a_training_node_is_no_member_of_its_own_hyperedges(name):
    trained = full_run().trained
    for node in (0, 77):
        found = trained.explain(node)
        members = found["member"][found["stage"] == name]
        assert node not in members
        assert (len(members) == 0) == (name not in ("carrying", "spreading"))


def test_spreading_does_not_return_a_training_nodes_label_to_it():
    graph, trained = planted(several=True), full_run(several=True).trained
    data, logits = training_of(trained, graph), trained.network_logits(torch.arange(600))
    flipped = data.train_labels.index_copy(0, torch.tensor([7]), 1 - data.train_labels[7:8])
    first, second = (
        next(STAGES["spreading"].fit(one, logits))(data.query, logits)
        for one in (data, replace(data, train_labels=flipped))
    )
    assert torch.equal(first[7], second[7])
    assert not torch.equal(first, second)


def test_counts_hold_training_labels_alone():
    graph, counting = planted(), full_run().trained.stages[0].steps[1].stage
    authors = graph.edge_index[1, (graph.edge_index[0] < 150) & (graph.edge_index[1] < 900)] - 600
    assert torch.equal((counting.evidence[0].abs() > 1e-4).any(1).nonzero()[:, 0], authors.unique())


def test_test_labels_change_no_answer():
    graph = planted()
    other = replace(graph, labels=graph.labels.index_fill(0, graph.split.test, 1))
    assert torch.equal(
        with_every_stage(other).trained.probabilities(), full_run().trained.probabilities()
    )


@pytest.mark.parametrize(
    "name", ["propagation", "self_training", "diffusion", "carrying", "spreading"]
)
def test_validation_labels_reach_no_member(name, monkeypatch):
    monkeypatch.setattr("lfh_ext.stages.carrying._EPOCHS", 1)  # They do choose among settings.
    monkeypatch.setattr("lfh_ext.stages.diffusion._DAMPINGS", (0.8,))
    monkeypatch.setattr("lfh_ext.stages.diffusion._PENALTIES", (0.4,))
    monkeypatch.setattr("lfh_ext.stages.diffusion._MOST_SELECTED", 0)
    trained = full_run().trained
    data, logits = training_of(trained, planted()), trained.network_logits(torch.arange(600))
    first, second = (
        next(iter(STAGES[name].fit(one, logits)))(replace(data.query, cache={}), logits)
        for one in (data, replace(data, val_labels=data.val_labels.roll(1)))
    )
    torch.testing.assert_close(first, second, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("fit", [with_every_stage, train])
def test_random_labels_score_chance(fit):
    graph = planted()
    labels = graph.labels.index_copy(0, torch.arange(600), torch.randint(3, (600,)))
    run = fit(replace(graph, labels=labels), None, QUICK)
    assert run.metrics["test"]["micro_f1"] == pytest.approx(1 / 3, abs=0.07)
    assert run.predictions.confidence[240:].mean() == pytest.approx(1 / 3, abs=0.05)
