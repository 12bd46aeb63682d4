"""Training from Python: splits, fusions, determinism and leaks."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from lfh_ext import Graph
from lfh_ext.data import generate_graph, read_npz
from lfh_ext.engine import loop
from lfh_ext.engine.examples import Examples
from lfh_ext.engine.loaders import FullGraphLoader
from lfh_ext.engine.loop import TrainingLoop
from lfh_ext.graph import NodeSplit
from lfh_ext.models import FUSIONS, LFH, Architecture, fit_encoder
from lfh_ext.stages import STAGES
from lfh_ext.tasks.node.classifier import NodeHead
from lfh_ext.tasks.node.decision import Decision, f1_scores
from lfh_ext.training import Schedule, choose_split, train

SHORT = Schedule(epochs=12, refresh_every=5, prior=3)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture
def graph():
    graph = generate_graph((240, 120, 6))
    return replace(graph, split=choose_split(graph, 0.5))


def examples_of(nodes, labels):
    """With no propagated labels: one zero stands for every path."""
    return Examples.of(nodes[:, None], labels, extras=torch.zeros(len(nodes), 1, 1))


def same_results(first, second):
    pairs = zip(first.predictions, second.predictions, strict=True)
    embeddings = (run.trained.embeddings() for run in (first, second))
    return all(np.array_equal(a, b) for a, b in pairs) and torch.equal(*embeddings)


@pytest.mark.parametrize("fusion", FUSIONS)
def test_each_fusion_learns_and_one_seed_gives_one_result(graph, torch_device, fusion):
    state, settings = torch.get_rng_state(), (graph, Architecture("attention", fusion), SHORT)
    runs = [train(*settings, seed=seed, device=torch_device) for seed in (1, 1, 2)]
    assert same_results(runs[0], runs[1])
    assert not same_results(runs[0], runs[2])
    assert torch.equal(torch.get_rng_state(), state)
    assert runs[0].metrics["test"]["macro_f1"] > (0.4 if fusion == "none" else 0.55)


def test_the_papers_settings_and_a_module_of_ones_own_train(graph, torch_device):
    pyg = pytest.importorskip("torch_geometric.nn")
    paper = train(
        graph, Architecture.paper(width=32), Schedule.paper(epochs=40), device=torch_device
    )
    module = pyg.GraphSAGE(64, 64, 2, norm="batch")
    before = [parameter.clone() for parameter in module.parameters()]
    own = train(
        graph, Architecture(hops=0), replace(SHORT, epochs=40), fusion=module, device=torch_device
    )
    assert min(run.metrics["test"]["macro_f1"] for run in (paper, own)) > 0.55
    assert all(map(torch.equal, before, module.parameters()))
    with pytest.raises(ValueError, match=r"the fusion module gave \[\d+, 5\]"):
        train(graph, None, SHORT, fusion=pyg.GraphSAGE(64, 5, 1))


@pytest.mark.parametrize("changed", [0, 7, -1])
def test_test_labels_change_no_embedding(graph, changed):
    other = replace(graph, labels=graph.labels.index_fill(0, graph.split.test, changed))
    first, second = (train(g, schedule=replace(SHORT, prior=None)) for g in (graph, other))
    assert same_results(first, second)
    assert first.metrics["test"] != second.metrics["test"]


def test_validation_labels_are_not_trained_on(graph):
    labels = graph.labels.clone()
    labels[graph.split.val] = labels[graph.split.val].roll(1)
    histories = [
        train(g, None, SHORT).metrics["history"] for g in (graph, replace(graph, labels=labels))
    ]
    assert [epoch["loss"] for epoch in histories[0]] == [epoch["loss"] for epoch in histories[1]]
    assert histories[0] != histories[1]


def test_labels_that_only_shared_links_tell_are_learned():
    authors = torch.randint(400, (2000,))
    labels = torch.cat([torch.randint(5, (400,))[authors], torch.full((400,), -1)])
    edges = torch.stack([torch.arange(2000), 2000 + authors])
    graph = Graph({"paper": 2000, "author": 400}, torch.empty(2400, 0), edges, labels=labels)
    assert train(graph, None, Schedule(prior=3)).metrics["test"]["macro_f1"] > 0.93


@pytest.mark.parametrize("fusion", ["gcn", "hgt"])
def test_a_graph_without_features_is_learned_from_its_edges(fusion):
    ends = torch.randint(200, (2, 1200))
    edges = torch.stack([ends[0], ends[1] - ends[1] % 4 + ends[0] % 4])
    graph = Graph({"user": 200}, torch.empty(200, 0), edges, labels=torch.arange(200) % 4)
    assert train(graph, Architecture(fusion=fusion), SHORT).metrics["test"]["macro_f1"] > 0.9
    with pytest.raises(ValueError, match="no features, so a fusion must read edges"):
        train(graph, Architecture(fusion="none"))


def test_many_classes_get_a_wider_network():
    labels = torch.arange(1000) % 100
    features = 0.7 * torch.randn(100, 100)[labels] + torch.randn(1000, 100)
    graph = Graph({"row": 1000}, features, torch.empty(2, 0, dtype=torch.long), labels=labels)
    metrics = train(graph, Architecture("fusion"), Schedule(prior=3, epochs=40)).metrics
    assert (metrics["settings"]["width"], metrics["test"]["micro_f1"] > 0.9) == (256, True)


def test_several_labels_for_a_node():
    labels = (torch.rand(400, 4) < 0.3).long()
    features = torch.bernoulli(0.02 + 0.7 * labels.repeat(1, 5))
    labels[-20:] = -1
    edges = torch.randint(400, (2, 500))
    run = train(Graph({"film": 400}, features, edges, labels=labels, class_names=tuple("abcd")))
    assert run.metrics["test"]["macro_f1"] > 0.9
    expected = [";".join(np.array(list("abcd"))[row]) for row in (labels == 1).numpy()[:-20]]
    assert (run.predictions.prediction[:-20] == expected).mean() > 0.85
    assert len(run.predictions.id) == 400


def test_the_loop_stops_early_and_keeps_the_best_weights(graph):
    architecture, (nodes, val, _) = Architecture("fusion"), graph.split
    encoder, inputs = fit_encoder(graph, [0], architecture)
    # Wrong labels, so that learning makes the validation loss worse.
    parts = examples_of(nodes, graph.labels[nodes]), examples_of(val, (graph.labels[val] + 1) % 3)
    model, schedule = LFH(encoder, 3, architecture), Schedule(patience=4)
    history = TrainingLoop(
        NodeHead(model), FullGraphLoader(model, inputs, *parts), schedule, 0
    ).run()
    best = loop.best_of(history)
    assert len(history) == best.number + 4
    logits = model(inputs).logits[val]
    loss = min(
        F.cross_entropy(logits * s, parts[1].targets).item() for s in (0.5, 0.7, 1, 1.4, 2, 2.8, 4)
    )
    assert loss == pytest.approx(best.val_loss, rel=1e-5)


@needs_gpu
def test_cuda_refresh_waits_for_the_gpu_once(graph):
    encoder, inputs = fit_encoder(graph, [0], Architecture())
    model = LFH(encoder, 3).cuda().eval()
    loader = FullGraphLoader(
        model, inputs, *(examples_of(n, graph.labels[n]) for n in graph.split[:2])
    )
    loader.refresh(model)
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="called a synchronizing") as waits:
            loader.refresh(model)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(waits) == 1


@needs_gpu
def test_cuda_replays_give_the_epochs_that_running_them_does(graph, monkeypatch):
    settings = (graph, Architecture("attention", dropout=0), SHORT)
    replayed = train(*settings, device="cuda")
    monkeypatch.setattr(loop, "Replayed", lambda epoch, device: epoch)
    assert train(*settings, device="cuda").metrics["history"] == replayed.metrics["history"]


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


def test_classes_that_no_straight_line_separates_are_learned():
    features = torch.randn(1500, 6)
    labels = (features[:, 0] * features[:, 1] > 0).long()
    run = train(Graph({"row": 1500}, features, torch.randint(1500, (2, 1500)), labels=labels))
    assert run.metrics["test"]["macro_f1"] > 0.85


def test_a_graph_without_edges_or_features_is_refused():
    labels = torch.arange(20) % 2 * 5 + 3
    graph = Graph(
        {"row": 20}, torch.zeros(20, 2), torch.empty(2, 0, dtype=torch.long), labels=labels
    )
    with pytest.raises(ValueError, match="nothing to learn from"):
        train(graph, schedule=SHORT)
    predictions = train(replace(graph, features=torch.randn(20, 2)), schedule=SHORT).predictions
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
    split = choose_split(replace(graph, split=NodeSplit(stored.train, stored.val[:0], stored.test)))
    assert (len(split.train), len(split.val)) == (108, 12)
    assert torch.equal(torch.cat(split[:2]).sort().values, stored.train)
    assert torch.equal(split.test, stored.test)


def test_calibration_undoes_overconfidence_and_balanced_weights():
    log_shares = torch.tensor([2.4, 0.45, 0.15]).log()
    logits = torch.randn(8000, 3) * 2
    labels = torch.multinomial((logits + log_shares).softmax(1), 1)[:, 0]
    decision = Decision.fit(logits * 3, labels, log_shares, True)
    assert (decision.temperature, decision.calibration) == (pytest.approx(3, rel=0.1), 1)
    chosen, confidence = decision(logits * 3)
    assert abs(confidence.mean() - (chosen == labels).float().mean()) < 0.02


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_other_class_shares_among_the_unlabelled_nodes_are_followed(share):
    def drawn(count, share):
        labels = (torch.rand(count) < share).long()
        return F.pad(2 * (2 * labels - 1 + torch.randn(count))[:, None], (1, 0)), labels

    val, (others, truth) = drawn(1000, 0.5), drawn(5000, share)
    plain = Decision.fit(*val, torch.zeros(2), True)
    adapted = plain.adapted(*val, others)
    before, after = (f1_scores(truth, one(others)[0])["macro_f1"] for one in (plain, adapted))
    assert adapted == plain if share == 0.5 else after > before + 0.03


@pytest.mark.parametrize("shape", [(50,), (50, 4)])
def test_f1_equals_scikit_learns(shape):
    from sklearn.metrics import f1_score

    labels, predictions = (torch.randint(top if len(shape) == 1 else 2, shape) for top in (4, 6))
    expected = {f"{a}_f1": f1_score(labels, predictions, average=a) for a in ("macro", "micro")}
    assert f1_scores(labels, predictions) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "floor"), [("acm", 0.91), ("dblp", 0.93)])
def test_public_datasets(datasets, torch_device, name, floor):
    metrics = train(read_npz(datasets / "hetero" / f"{name}.npz"), device=torch_device).metrics
    assert metrics["test"]["macro_f1"] > floor
    assert 0.2 < metrics["hypergraph"]["member_share"] < 0.8
    assert [trial["name"] for trial in metrics["stages"]] == list(STAGES)


def test_a_rare_class_of_a_random_split_is_not_taken_for_a_shift():
    def drawn(count):
        labels = (torch.arange(count) % 100 == 0).long()
        x = torch.randn(count) + 3 * labels
        return torch.stack([0 * x, 3 * x - 4.5], 1), labels

    val, sizes, log_shares = (
        drawn(20_000),
        torch.tensor([990.0, 10]),
        torch.tensor([1.98, 0.1]).log(),
    )
    decision = Decision.fit(*val, log_shares, True, class_sizes=sizes)
    assert decision.base_rates == pytest.approx([0.99, 0.01])
    assert decision.adapted(*val, drawn(20_000)[0]) == decision
