"""Nodes without links, and runs with few labels, get honest answers."""

from dataclasses import replace

import pytest
import torch

from lfh_ext import Graph
from lfh_ext.encoding import Encoder
from lfh_ext.models import Architecture
from lfh_ext.training import LFHClassifier, Schedule, train
from tests.training.conftest import papers

from .conftest import QUICK, planted

SCHEDULE = Schedule(epochs=40, prior=0.3)


def unlinked(graph, nodes, node_type=None):
    is_cut = torch.isin(graph.edge_index[0], nodes)
    if node_type is not None:
        is_cut &= graph.node_type[graph.edge_index[1]] == node_type
    edge_type = None if graph.edge_type is None else graph.edge_type[~is_cut]
    return replace(graph, edge_index=graph.edge_index[:, ~is_cut], edge_type=edge_type)


def well_linked():
    """Links tell the class almost surely, and own features 3 times in 4."""
    labels = torch.arange(2400) % 3
    x = torch.randn(2400, 20) + 1.6 * torch.eye(3, 20)[labels]
    authors = 3 * torch.randint(20, (2400,)) + labels
    edges = {
        ("paper", "by", "author"): torch.stack([torch.arange(2400), authors]),
        ("paper", "in", "venue"): torch.stack([torch.arange(2400), torch.randint(9, (2400,))]),
    }
    split = {"paper": torch.arange(2400).tensor_split([400, 800])}
    return Graph.from_types(
        {"paper": x, "author": 60, "venue": 9}, edges, labels={"paper": labels}, split=split
    )


@pytest.mark.parametrize(
    ("model", "when", "node_type"),
    [("lfh", "in training", None), ("lfh", "afterwards", 1), ("fusion", "afterwards", None)],
)
def test_a_node_without_links_is_answered_from_its_own_features(
    model, when, node_type, monkeypatch
):
    monkeypatch.setattr("lfh_ext.stages.carrying._EPOCHS", 2)
    graph, cold = well_linked(), torch.arange(1400, 2400)
    bare = unlinked(graph, cold, node_type)
    trained = train(bare if when == "in training" else graph, Architecture(model), SCHEDULE).trained
    own = train(graph, Architecture("fusion", "none"), SCHEDULE).trained.predict(cold)
    found, truth = trained.on(bare).predict(cold), graph.labels[cold].numpy()
    accuracy = (found.prediction == truth).mean()
    assert accuracy > (own.prediction == truth).mean() - 0.02
    assert found.confidence.mean() == pytest.approx(accuracy, abs=0.05)


@pytest.mark.filterwarnings("ignore:.*unknown to the model")
@pytest.mark.parametrize("most_weights", [2**22, 0])
def test_new_rows_by_unknown_authors_are_answered_from_their_titles(most_weights, monkeypatch):
    monkeypatch.setattr("lfh_ext.stages.missing_links._MOST_WEIGHTS", most_weights)
    monkeypatch.setattr("lfh_ext.stages.carrying._EPOCHS", 1)
    table, new = papers(900, agreement=0.9), papers(600, seed=1, prefix="n", agreement=0.9)
    new["authors"], columns = (
        new["paper"] + "'s author",
        {"id": "paper", "label": "area", "text": "title", "ignore": ["cites"]},
    )
    linked = LFHClassifier(**columns, link="authors", schedule=SCHEDULE).fit(table)
    own = LFHClassifier(**columns, architecture=Architecture("fusion"), schedule=SCHEDULE).fit(
        table.drop(columns="authors")
    )
    accuracy = linked.score(new)
    assert accuracy > own.score(new.drop(columns="authors")) - 0.03
    assert linked.predict_proba(new).max(1).mean() == pytest.approx(accuracy, abs=0.07)


def test_a_path_that_reaches_nothing_gives_zeros_as_cutting_the_inputs_does():
    graph, cold = planted(), torch.tensor([5, 8])
    encoder, inputs = Encoder.fit(graph, [0], 3, 16, False)
    paths = encoder(unlinked(graph, cold)).paths[0][cold]
    assert not paths[:, encoder.block_widths(0)[0] :].any()
    cut = encoder.without_links(inputs, 0, cold, encoder.schema.into(0))
    torch.testing.assert_close(cut.paths[0][cold], paths)


@pytest.mark.parametrize("count", [10, 30])
def test_confidence_on_noise_is_chance_and_on_plain_classes_is_not(count):
    def confidence(gap):
        labels = (torch.arange(200) % 2).index_fill(0, torch.arange(count, 200), -1)
        x = torch.randn(200, 8) + gap * (torch.arange(200) % 2)[:, None]
        graph = Graph({"row": 200}, x, torch.empty(2, 0, dtype=torch.long), labels=labels)
        return (
            train(graph, None, replace(SCHEDULE, epochs=15)).predictions.confidence[count:].mean()
        )

    on_noise = [confidence(0) for _ in range(6)]
    assert sum(on_noise) / 6 < 0.53
    assert confidence(3) > 0.6


def test_a_rare_class_that_can_be_learned_gets_high_probabilities():
    x = torch.randn(2000, 5)
    labels = (x[:, 0] + 0.4 * torch.randn(2000) > 2.3).long()
    graph = Graph({"row": 2000}, x, torch.empty(2, 0, dtype=torch.long), labels=labels)
    trained = train(graph, Architecture(stages=["trees"]), QUICK, val_ratio=0.05).trained
    assert trained.probabilities()[x[:, 0] > 2.5, 1].mean() > 0.4
