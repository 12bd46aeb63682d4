"""Sampling, mini-batches and prediction in chunks."""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader

from lfh_ext import Incidence
from lfh_ext.data import generate_graph
from lfh_ext.encoding import scaling
from lfh_ext.engine import inference, loaders, memory
from lfh_ext.engine.loaders import MiniBatchLoader
from lfh_ext.graph import Graph
from lfh_ext.graph.relations import Relations
from lfh_ext.models import FUSIONS, LFH, Architecture, fit_encoder
from lfh_ext.models.explanation import HypergraphRecorder
from lfh_ext.nn import AllSetConv, HGNNConv, HGNNPConv, HypergraphConv
from lfh_ext.sampling import HypergraphSampler, sample_members
from lfh_ext.tasks.node.classifier import NodeHead
from lfh_ext.training import Progress, Schedule, load, train, train_links
from tests.tasks.test_link import planted_links
from tests.tasks.test_node import SHORT, examples_of

ARCHITECTURES = [
    *(Architecture(fusion=fusion, candidates=3, error_weight=1) for fusion in FUSIONS),
    Architecture(attention="all", hypergraph_layers=2, candidates=2, error_weight=1),
    Architecture(hypergraph_layers=2, layers=1, candidates=2, error_weight=1),
    Architecture("fusion", "gcn"),
]


@pytest.mark.parametrize(("size", "fanout"), [(7, 2), (5, 3), (300, 100)])
def test_members_are_drawn_uniformly_without_replacement(size, fanout):
    inc = Incidence.from_groups([range(size)] * 3000 + [[], [1]])
    found = sample_members(inc, torch.arange(3002), fanout)
    assert found.rows.bincount().tolist() == [fanout] * 3000 + [0, 1]
    assert len(found.positions.unique()) == len(found.positions)
    assert torch.equal(inc.hyperedge_index[:, found.positions], torch.stack(found[:2]))
    shares = found.nodes[:-1].bincount() / 3000
    assert (shares - fanout / size).abs().max() < 0.04
    if size == 7:
        assert min(Counter(map(tuple, found.nodes[:-1].view(-1, 2).tolist())).values()) > 100


def test_samples_follow_the_seed_at_any_thread_count_and_bad_seeds_are_refused():
    inc, samples, threads = Incidence(torch.randint(2000, (2, 60_000))), [], torch.get_num_threads()
    for seed, count in ((1, 1), (1, 4), (2, 4)):
        torch.manual_seed(seed)
        torch.set_num_threads(count)
        samples.append(sample_members(inc, torch.arange(2000), 5).positions)
    torch.set_num_threads(threads)
    assert torch.equal(samples[0], samples[1])
    assert not torch.equal(samples[0], samples[2])
    with pytest.raises(ValueError, match="names node 2000"):
        HypergraphSampler(inc)([3, 2000])


@pytest.mark.parametrize(
    ("make", "hops"),
    [
        (lambda: HypergraphConv(8, 8), 2),
        (lambda: HGNNPConv(8, 8), 2),
        (lambda: HGNNConv(8, 8), 3),
        (lambda: AllSetConv(8, 8), 2),
    ],
)
def test_layers_on_an_uncapped_sample_equal_the_whole(make, hops):
    inc = Incidence(torch.stack([torch.randint(900, (1000,)), torch.randint(400, (1000,))]), 900)
    x, (first, second) = torch.randn(900, 8), (make().eval() for _ in range(2))
    whole = second(first(x, inc), inc)
    sampler = HypergraphSampler(inc, hops, fanout=None)
    for part in DataLoader(range(0, 900, 20), 15, shuffle=True, collate_fn=sampler):
        assert len(part.nodes) < 700
        out = second(first(x[part.nodes], part.incidence), part.incidence)
        torch.testing.assert_close(
            out[part.seeds], whole[part.nodes[part.seeds]], atol=1e-5, rtol=1e-4
        )


def test_a_cap_bounds_a_hubs_sample():
    inc = Incidence.from_groups([range(5000)] + [[0, n] for n in range(1, 5000)])
    part = HypergraphSampler(inc, 2, fanout=4)([0, 7])
    assert len(part.nodes) < 100
    local = part.incidence.hyperedge_index
    whole = torch.stack([part.nodes[local[0]], part.edges[local[1]]])
    assert torch.equal(whole, inc.hyperedge_index[:, part.positions])


def random_model(architecture, graph):
    encoder, inputs = fit_encoder(graph, [0], architecture)
    model = LFH(encoder, 3, architecture).eval()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model, inputs


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_an_uncapped_batch_equals_the_full_run_at_its_seeds(architecture):
    graph = generate_graph((1500, 1500, 1500))
    model, inputs = random_model(architecture, graph)
    seeds = torch.tensor([700, 3])
    examples = examples_of(seeds, graph.labels[seeds])
    loader = MiniBatchLoader(model, inputs, examples, examples, Schedule(batch_size=2, fanout=None))
    loader.refresh(model)
    (batch,) = loader.validation()
    assert batch.inputs.relations.num_nodes < graph.num_nodes
    torch.testing.assert_close(
        NodeHead(model)(batch)[0], model(inputs).logits[seeds], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("attention", ["own", "all"])
def test_on_a_large_graph_candidates_bring_no_neighbourhoods(monkeypatch, attention):
    graph = generate_graph((1500, 1500, 1500))
    model, inputs = random_model(Architecture(fusion="gcn", attention=attention), graph)
    seeds, schedule = torch.tensor([700, 3]), Schedule(batch_size=2, fanout=10_000)
    examples, sizes = examples_of(seeds, graph.labels[seeds]), []
    for large_from in (10**6, 0):
        monkeypatch.setattr(loaders, "NODES_AT_ONCE", large_from)
        loader = MiniBatchLoader(model, inputs, examples, examples, schedule)
        loader.refresh(model)
        (batch,) = loader.validation()
        sizes.append(batch.inputs.relations.num_nodes)
        torch.testing.assert_close(
            NodeHead(model)(batch)[0], model(inputs).logits[seeds], atol=1e-4, rtol=0
        )
    assert sizes[1] < 0.6 * sizes[0]
    model.fusion.bias.data += 1
    (later,) = loader.validation()
    assert (later.historical[1] - batch.historical[1]).mean() > 0.1


def test_too_many_candidates_are_refused_before_training(monkeypatch):
    monkeypatch.setattr("lfh_ext.nn.lfh.candidate_search.MOST_CANDIDATES", 300 * 3 * 10 - 1)
    with pytest.raises(ValueError, match="10 candidates for 900 hyperedges"):
        train(
            generate_graph((300, 150, 6)), train_ratio=0.1, progress=Progress(on_phase=pytest.fail)
        )


@pytest.mark.parametrize("task", [train, train_links])
def test_float16_features_train_and_are_saved_as_they_are(task, tmp_path):
    graph = generate_graph((300, 150, 6), words=40)
    half = (100 * graph.features.to_dense()).half()
    runs = [
        task(replace(graph, features=x), None, replace(SHORT, epochs=2))
        for x in (half, half.float())
    ]
    assert runs[0].metrics["history"] == runs[1].metrics["history"]
    runs[0].trained.save(tmp_path)
    assert load(tmp_path).graph.features.dtype == torch.float16


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_prediction_in_chunks_equals_the_full_run(architecture, monkeypatch, torch_device):
    graph = generate_graph((90, 60, 5))
    model, inputs = random_model(architecture, graph)
    whole, nodes = model.to(torch_device)(inputs.to(torch_device)), torch.arange(155)
    monkeypatch.setattr(inference, "NODES_AT_ONCE", 40)
    recorder = HypergraphRecorder(graph, model.sets)
    embeddings = inference.embed(model, inputs, nodes, recorder)
    torch.testing.assert_close(embeddings, whole.embeddings.cpu(), atol=1e-4, rtol=0)
    if whole.hypergraph is None:
        return
    learned = recorder.result()
    expected = whole.hypergraph.incidence.to_sparse(whole.hypergraph.weight).to_dense().cpu()
    found = learned.incidence.to_sparse(learned.coefficient).to_dense()
    torch.testing.assert_close(
        found, expected[:, learned.type * 155 + learned.master], atol=1e-4, rtol=0
    )
    torch.testing.assert_close(
        learned.attending.node_degrees(learned.attention[:, 0]), torch.ones(155)
    )


@pytest.mark.parametrize(
    "architecture", [None, Architecture("attention"), Architecture(fusion="gat", attention="all")]
)
def test_both_tasks_learn_in_mini_batches(architecture, torch_device):
    graph, schedule = (
        generate_graph((300, 150, 6)),
        replace(SHORT, epochs=6, batch_size=64, fanout=4),
    )
    run = train(graph, architecture, schedule, train_ratio=0.5, device=torch_device)
    assert run.metrics["test"]["macro_f1"] > 0.6
    links = train_links(
        planted_links(), architecture, replace(schedule, batch_size=256), device=torch_device
    )
    assert links.metrics["history"][-1]["val_accuracy"] > 0.7


def test_a_module_that_reads_degrees_is_exact_in_chunks(monkeypatch):
    graph, module = (
        generate_graph((90, 60, 50)),
        pytest.importorskip("torch_geometric.nn").GCN(64, 64, 1),
    )
    model = LFH(graph, 3, fusion=module).eval()
    monkeypatch.setattr(inference, "NODES_AT_ONCE", 10)
    inputs = model.encode(graph)
    torch.testing.assert_close(inference.fuse(model, inputs), model.fusion(inputs))


def test_memory_decides_on_batches_and_refuses_what_cannot_fit(monkeypatch):
    graph, notes = generate_graph((300, 150, 6)), []
    needed = memory.estimate(graph, Relations.of(graph).schema, [0], 270, 3, Architecture())
    monkeypatch.setattr(memory, "_held", lambda: 0)
    for room, batch_size in ((5, None), (3, 1024)):
        monkeypatch.setattr(memory, "memory_of", lambda device, room=room: room * needed.full_batch)
        run = train(graph, None, replace(SHORT, epochs=2), progress=Progress(on_note=notes.append))
        assert run.metrics["settings"]["batch_size"] == batch_size
    assert [note[:33] for note in notes] == ["Training in mini-batches of 1,024"]
    monkeypatch.setattr(memory, "memory_of", lambda device: needed.resident - 1)
    phases = []
    with pytest.raises(MemoryError, match=r"needs about .* path features \(lower `hops=`"):
        train(graph, progress=Progress(on_phase=phases.append))
    assert "training" not in phases


def test_the_estimate_counts_centred_paths_and_trees():
    def parts(graph, **settings):
        schema = Relations.of(graph).schema
        return memory.estimate(graph, schema, [0], 50, 3, Architecture(**settings)).parts

    ends = torch.randint(200, (2, 900), generator=torch.Generator().manual_seed(0))
    plain = Graph({"row": 200}, torch.rand(200, 70), ends, labels=torch.arange(200) % 3)
    weighted = replace(plain, edge_weight=torch.arange(900.0))
    encoder, inputs = fit_encoder(weighted, [0], Architecture(hops=1))
    held = inputs.paths[0].nbytes + sum(block.projection.nbytes for block in encoder.blocks[0])
    assert parts(weighted, hops=1)["path features"] == pytest.approx(held, rel=0.05)
    assert parts(plain, hops=1)["path features"] < 0.7 * held
    assert parts(plain)["trees"] >= 48 * 50 * 70
    for without in (parts(plain, model="fusion"), parts(replace(plain, labels=None))):
        assert "trees" not in without


def test_what_the_process_holds_counts_against_its_memory(monkeypatch):
    before, ballast = memory._held(), torch.ones(2**26)
    assert memory._held() - before > 0.9 * ballast.nbytes
    monkeypatch.setattr(memory, "memory_of", lambda device: ballast.nbytes)
    with pytest.raises(MemoryError, match="needs about"):
        train(generate_graph((300, 150, 6)), progress=Progress(on_phase=pytest.fail))


def test_a_refresh_searches_only_for_the_coming_epochs():
    graph = generate_graph((900, 60, 5))
    model, inputs = random_model(Architecture(), graph)
    train_part, val = (
        examples_of(nodes, graph.labels[nodes]) for nodes in torch.arange(900).split(890)
    )
    schedule = Schedule(batch_size=8, batches_per_epoch=2, refresh_every=3)
    loader = MiniBatchLoader(model, inputs, train_part, val, schedule)
    loader.refresh(model)
    assert 10 + 16 < len(loader._sampler._search.masters.nodes) <= 10 + 3 * 16
    epochs = [torch.cat([batch.inputs.content for batch in loader.training()]) for _ in range(3)]
    assert len({float(epoch.sum()) for epoch in epochs}) == 3


def test_large_dense_features_are_mapped_and_change_no_answer(monkeypatch, tmp_path):
    graph = generate_graph((300, 150, 6), words=20)
    graph = replace(graph, features=torch.cat([graph.features.to_dense(), torch.randn(456, 9)], 1))
    monkeypatch.setattr(scaling, "_CELLS_AT_ONCE", 4000)
    held = fit_encoder(graph, [0], Architecture())[1]
    monkeypatch.setattr(scaling, "MOST_BYTES_HELD", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    mapped = fit_encoder(graph, [0], Architecture())[1]
    assert str(tmp_path) in Path("/proc/self/maps").read_text()
    assert not list(tmp_path.iterdir())
    assert torch.equal(mapped.features[0], held.features[0])
    assert torch.equal(mapped.paths[0], held.paths[0])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(OSError, match="set TMPDIR"):
        fit_encoder(graph, [0], Architecture())


@pytest.mark.parametrize("natively", [False, True])
def test_path_features_in_bfloat16_give_nearly_the_same_run(monkeypatch, natively):
    settings = (
        generate_graph((300, 150, 6)),
        Architecture("attention", dropout=0),
        replace(SHORT, epochs=5),
    )
    full = train(*settings)
    monkeypatch.setattr("lfh_ext.encoding.encoder.HALF_PRECISION_FROM", 0)
    monkeypatch.setattr("lfh_ext.encoding.inputs._CPU_MULTIPLIES_BFLOAT16", natively)
    half = train(*settings)
    assert half.trained.inputs.paths[0].dtype == torch.bfloat16
    assert half.metrics["history"][-1]["val_loss"] == pytest.approx(
        full.metrics["history"][-1]["val_loss"], rel=0.03
    )


@pytest.mark.parametrize("architecture", ARCHITECTURES[:2] + ARCHITECTURES[-3:])
def test_pruning_a_full_batch_changes_no_epoch(architecture, monkeypatch):
    settings = (
        generate_graph((200, 900, 5)),
        replace(architecture, dropout=0),
        replace(SHORT, epochs=4),
    )
    pruned = train(*settings, train_ratio=0.2).metrics["history"]
    monkeypatch.setattr(loaders, "PrunedGraphLoader", loaders.FullGraphLoader)
    whole = train(*settings, train_ratio=0.2).metrics["history"]
    assert pruned == [pytest.approx(epoch, rel=1e-3) for epoch in whole]
