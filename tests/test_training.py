"""Training from Python: splits, scaling, determinism and leaks."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from lfh_ext import Graph
from lfh_ext.data import generate_graph, read_npz
from lfh_ext.graph import Split
from lfh_ext.models import LFH, Architecture
from lfh_ext.training import Batch, FeatureScaler, Schedule, Subgraph, choose_split, fit, train
from lfh_ext.training.metrics import fit_temperature

SHORT = Schedule(epochs=12, refresh_every=5)


@pytest.fixture
def graph():
    graph = generate_graph((240, 120, 4))
    return replace(graph, split=choose_split(graph, 0.5))


def same_predictions(first, second):
    return all(
        np.array_equal(a, b) for a, b in zip(first.predictions, second.predictions, strict=True)
    )


def test_one_seed_gives_one_result_and_leaves_torchs_generator_alone(graph, torch_device):
    state = torch.get_rng_state()
    runs = [train(graph, schedule=SHORT, seed=seed, device=torch_device) for seed in (1, 1, 2)]
    assert same_predictions(runs[0], runs[1])
    assert not same_predictions(runs[0], runs[2])
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("changed", [0, 7, -1])
def test_test_labels_change_no_prediction(graph, changed):
    other = replace(graph, labels=graph.labels.index_fill(0, graph.split.test, changed))
    first, second = train(graph, schedule=SHORT), train(other, schedule=SHORT)
    assert same_predictions(first, second)
    assert first.metrics["test"] != second.metrics["test"]


def test_validation_labels_are_not_trained_on(graph):
    labels = graph.labels.clone()
    labels[graph.split.val] = labels[graph.split.val].roll(1)
    histories = [
        train(g, Architecture(dropout=0.5, word_dropout=0.5), SHORT).metrics["history"]
        for g in (graph, replace(graph, labels=labels))
    ]
    assert [epoch["loss"] for epoch in histories[0]] == [epoch["loss"] for epoch in histories[1]]
    assert histories[0] != histories[1]


def test_the_loop_takes_several_batches_stops_early_and_keeps_the_best_weights(graph):
    whole, model, history = Subgraph(graph), LFH(graph, 3, Architecture("fusion")), []
    training = [Batch(whole, nodes, graph.labels[nodes]) for nodes in graph.split.train.chunk(3)]
    # Wrong labels, so that learning makes the validation loss worse.
    nodes, labels = graph.split.val, (graph.labels[graph.split.val] + 1) % 3
    best = fit(model, training, [Batch(whole, nodes, labels)], Schedule(patience=4), history.append)
    assert len(history) == best.number + 4
    loss = torch.nn.functional.cross_entropy(model.eval()(graph).logits[nodes], labels)
    assert loss.item() == pytest.approx(min(epoch.val_loss for epoch in history))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_cuda_refresh_waits_for_the_gpu_once(graph):
    graph = graph.to("cuda")
    model = LFH(graph, 3).cuda().eval()
    model.find_candidates(graph)  # The first also prepares the graph.
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="called a synchronizing") as waits:
            model.find_candidates(graph)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(waits) == 1


def planted_features(kind, labels):
    signal = torch.nn.functional.one_hot(labels, 3).repeat(1, 4).double()
    return {
        "binary": torch.bernoulli(0.1 + 0.6 * signal),
        "counts": torch.poisson(3 + 6 * signal) * 1e6,
        "signed": (2 * signal + torch.randn_like(signal)) * torch.logspace(-6, 6, 12) - 1e-6,
        "offset": 2000 + 2 * signal + torch.randn_like(signal),
        "few among many": torch.cat(
            [labels[:, None] + 0.1 * torch.randn(len(labels), 1), torch.zeros(len(labels), 50)], 1
        ),
        "gaps": (100.0**labels * torch.rand(len(labels)).add(1) * (labels != 0))[:, None]
        * (torch.arange(len(labels)) % 50 > 0)[:, None],
        "one column": labels[:, None] + 0.1 * torch.randn(len(labels), 1),
        "one word": torch.nn.functional.one_hot(
            labels + 3 * torch.randint(5, labels.shape)
        ).double(),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    ["binary", "counts", "signed", "offset", "gaps", "one column", "few among many", "one word"],
)
def test_features_of_any_kind_are_learned_from(kind):
    labels = torch.randint(3, (302,))
    # The edges are noise, and the second type has fewer nodes than there are candidates.
    edges = torch.stack([torch.arange(300), 300 + torch.randint(2, (300,))])
    features = planted_features(kind, labels)
    labels[300:] = -1
    run = train(Graph({"row": 300, "group": 2}, features, edges, labels=labels), train_ratio=0.5)
    assert run.metrics["test"]["macro_f1"] > 0.88


def test_scaling_ignores_units_and_keeps_words_sparse(graph):
    rescaled = replace(
        graph, features=graph.features.to_dense().double() * torch.logspace(-9, 9, 300)
    )
    first, second = (FeatureScaler.fit(g)(g).features for g in (graph, rescaled))
    assert second.is_sparse
    torch.testing.assert_close(first.to_dense(), second.to_dense())


def test_scaling_keeps_the_size_of_a_lone_rare_count():
    features = torch.zeros(20, 1)
    features[:3, 0] = torch.tensor([5.0, 500, 50000])
    graph = Graph({"row": 20}, features, torch.empty(2, 0, dtype=torch.long))
    scaled = FeatureScaler.fit(graph)(graph).features.to_dense()[:3, 0]
    assert scaled.diff().min() > 0.5


def test_a_graph_without_edges_or_features_still_trains():
    labels = torch.arange(20) % 2 * 5 + 3
    graph = Graph(
        {"row": 20}, torch.zeros(20, 2), torch.empty(2, 0, dtype=torch.long), labels=labels
    )
    predictions = train(graph, schedule=SHORT).predictions
    assert set(predictions.prediction) <= {3, 8}
    assert predictions.confidence.max() < 0.7


@pytest.mark.parametrize(
    ("ratio", "sizes"), [(None, [800, 100, 100]), (0.3, [300, 100, 600]), (0.9, [900, 100, 0])]
)
def test_splits_are_stratified(ratio, sizes):
    labels = torch.tensor([0] * 700 + [1] * 200 + [2] * 99 + [3] + [-1] * 50)
    graph = Graph(
        {"row": 1050}, torch.ones(1050, 1), torch.empty(2, 0, dtype=torch.long), labels=labels
    )
    split = choose_split(graph, ratio)
    assert [len(part) for part in split] == sizes
    assert torch.cat(split).sort().values.tolist() == list(range(1000))
    assert all(abs((labels[part] == 1).sum() - 0.2 * len(part)) <= 1 for part in split)
    assert 999 in split.train
    assert not torch.equal(split.train, choose_split(graph, ratio, seed=1).train)


def test_missing_validation_is_a_tenth_of_training(graph):
    stored = graph.split
    split = choose_split(replace(graph, split=Split(stored.train, stored.val[:0], stored.test)))
    assert (len(split.train), len(split.val)) == (108, 12)
    assert torch.equal(torch.cat(split[:2]).sort().values, stored.train)
    assert torch.equal(split.test, stored.test)


def test_temperature_undoes_overconfidence():
    logits = torch.randn(4000, 3) * 2
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    assert fit_temperature(logits * 3, labels) == pytest.approx(3, rel=0.1)


def test_acm(datasets, torch_device):
    metrics = train(read_npz(datasets / "hetero" / "acm.npz"), device=torch_device).metrics
    assert metrics["nodes"] == {"train": 600, "val": 300, "test": 2125}
    assert metrics["test"]["macro_f1"] > 0.9
    assert 0.2 < metrics["hypergraph"]["member_share"] < 0.8
    assert metrics["hypergraph"]["new_since_first_epoch"] > 0.1
