"""Each stage pays where it should, and validation turns it off where it does not."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from lfh_ext import Graph
from lfh_ext.graph import NodeSplit
from lfh_ext.graph.relations import Relations
from lfh_ext.models import Architecture
from lfh_ext.nn import LongRangePropagation
from lfh_ext.nn.lfh import nearest
from lfh_ext.stages import STAGES, Stage
from lfh_ext.training import Schedule, load, train

from .conftest import QUICK, full_run, planted, with_every_stage

NO_EDGES = torch.empty(2, 0, dtype=torch.long)


def split_at(count, train, val):
    return NodeSplit(*torch.arange(count).tensor_split([train, train + val]))


def chains():
    """No features, and each class is a thin ring with two training labels."""
    nodes = torch.arange(300)
    edges = torch.stack([nodes.repeat(2), torch.cat([nodes + 3, nodes + 6]) % 300])
    order = torch.cat([nodes[:3], nodes[150:153], nodes[3:150][::7], nodes[153:]])
    split = NodeSplit(*order.tensor_split([6, 27]))
    return Graph({"node": 300}, torch.empty(300, 0), edges, labels=nodes % 3, split=split)


def clusters():
    labels = torch.arange(600) % 3
    x = torch.randn(600, 40) + 4 * torch.eye(3, 40)[labels]
    return Graph({"row": 600}, x, NO_EDGES, labels=labels, split=split_at(600, 12, 12))


def strands():
    """Each class is a long curve through many dimensions, with few labels on it."""
    labels, along = torch.arange(600) % 3, torch.rand(600, 1)
    x = (8 * along * torch.randn(3, 12)[labels] + 6 * torch.rand(3, 12)[labels]).sin()
    return Graph(
        {"row": 600},
        x + 0.3 * torch.randn(600, 12),
        NO_EDGES,
        labels=labels,
        split=split_at(600, 24, 24),
    )


def groups():
    """Small hyperedges of one class each, and features that are mostly noise."""
    labels = torch.arange(600) % 3
    x = torch.randn(600, 60) + 1.2 * torch.eye(3, 60)[labels]
    members = 3 * torch.randint(200, (300, 4)) + labels[:300, None]
    edges = torch.stack([members.flatten(), torch.arange(300).repeat_interleave(4)])
    return Graph.from_types(
        {"node": x, "hyperedge": 300},
        {("node", "in", "hyperedge"): edges},
        labels={"node": labels},
        split={"node": split_at(600, 90, 90)},
    )


def checkerboard():
    x = torch.rand(900, 3) * 4
    labels = x[:, :2].long().sum(1) % 2
    return Graph({"row": 900}, x, NO_EDGES, labels=labels, split=split_at(900, 500, 100))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("propagation", chains),
        ("self_training", clusters),
        ("spreading", strands),
        ("diffusion", groups),
        ("carrying", checkerboard),
    ],
)
def test_a_stage_alone_beats_the_network(name, make):
    graph = make()
    alone, staged = (
        train(graph, one, QUICK) for one in (Architecture("fusion"), Architecture(stages=[name]))
    )
    assert staged.metrics["test"]["macro_f1"] > alone.metrics["test"]["macro_f1"] + 0.02
    assert [(one["name"], one["weight"] > 0) for one in staged.metrics["stages"]] == [(name, True)]
    assert alone.metrics["stages"] == []


def test_validation_turns_off_what_harms_and_the_hypergraph_still_answers():
    x = torch.randn(900, 60)
    graph = Graph(
        {"row": 900}, x, NO_EDGES, labels=(x[:, 0] > 0).long(), split=split_at(900, 450, 400)
    )
    alone, run = (
        train(graph, one, QUICK)
        for one in (Architecture("fusion"), Architecture(stages=["spreading"]))
    )
    assert run.metrics["stages"][0]["weight"] == 0
    assert torch.equal(run.trained.probabilities(), alone.trained.probabilities())
    learned = run.trained.hypergraph([3])
    assert len(learned.members()["member"]) > 5
    assert not learned.attention.any()
    assert len(run.trained.explain(3)["member"]) == 0


def test_propagation_solves_its_equation_whichever_way_links_are_given():
    pairs = torch.randint(30, (2, 60)).unique(dim=1)
    pairs = pairs[:, pairs[0] < pairs[1]]
    adjacency = torch.zeros(30, 30).index_put_(tuple(pairs), torch.tensor(1.0))
    adjacency, sources = adjacency + adjacency.T, torch.rand(30, 2)
    means = adjacency / adjacency.sum(1, keepdim=True).clamp(min=1)
    expected = torch.linalg.solve(torch.eye(30) - 0.9 * means, sources)
    some_back = torch.cat([pairs, pairs[:, :9].flip(0)], dim=1)
    for edges, types in (
        (pairs, None),
        (torch.cat([pairs, pairs.flip(0)], dim=1), None),
        (some_back, (torch.arange(some_back.shape[1]) >= pairs.shape[1]).long()),
    ):
        relations = Relations.of(Graph({"node": 30}, torch.empty(30, 0), edges, types))
        torch.testing.assert_close(
            LongRangePropagation(0.1)(sources, relations), expected, atol=1e-3, rtol=1e-3
        )


@pytest.mark.parametrize("several", [False, True])
def test_every_stage_is_saved_and_answers_for_any_nodes(several, tmp_path):
    run = full_run(several)
    assert [trial["weight"] for trial in run.metrics["stages"]] == [0.5] * len(STAGES)
    assert run.metrics["test"]["macro_f1"] > 0.7
    run.trained.save(tmp_path)
    loaded, nodes = load(tmp_path), torch.tensor([599, 3, 250, 3])
    torch.testing.assert_close(loaded.probabilities(nodes), run.trained.probabilities()[nodes])
    assert np.array_equal(loaded.predict().prediction, run.predictions.prediction)
    assert np.allclose(loaded.predict().confidence, run.predictions.confidence, atol=1e-5)


def test_a_new_nodes_stages_read_no_other_new_node():
    graph, trained = planted(), full_run().trained

    def opinions(copies):
        """Of a new paper like paper 300, beside further copies of it."""
        rows = torch.cat([torch.arange(600), torch.full((copies,), 300), torch.arange(600, 909)])
        edges = graph.edge_index + copies * (graph.edge_index >= 600)
        own = edges[:, edges[0] == 300]
        edges = torch.cat(
            [edges, *(own + torch.tensor([[300 + n], [0]]) for n in range(copies))], 1
        )
        counts = graph.node_counts | {"paper": 600 + copies}
        moved = trained.on(Graph(counts, graph.features.index_select(0, rows), edges))
        moved.inputs.paths[0][600] = trained.inputs.paths[0][300]  # Copies do move the means.
        query = moved.query(0, torch.arange(600, 600 + copies))
        return [rows[0] for rows in trained.stages[0].trace(query, torch.zeros(copies, 3))[1]]

    assert not torch.stack(opinions(1)).isnan().any()
    torch.testing.assert_close(opinions(5), opinions(1), atol=1e-4, rtol=1e-3)


def test_mini_batches_an_index_and_a_sample_of_members_lose_little(monkeypatch):
    monkeypatch.setattr(nearest, "PAIRS_FOR_A_POINT", 0)
    monkeypatch.setattr("lfh_ext.stages.spreading.MOST_MEMBERS", 400)
    monkeypatch.setattr("lfh_ext.stages.hyperedges._MASTERS_AT_ONCE", 400)
    run = train(planted(), Architecture(stages=["spreading"]), replace(QUICK, batch_size=64))
    assert len(set(run.trained.hypergraph().members()["member"])) <= 400
    assert run.metrics["test"]["macro_f1"] > full_run().metrics["test"]["macro_f1"] - 0.05


def test_each_labelled_type_has_its_own_stages():
    graph = planted()
    labels = (torch.arange(909) % 3).index_fill(0, torch.arange(900, 909), -1)
    run = with_every_stage(replace(graph, labels=labels, split=None))
    assert {trial["type"] for trial in run.metrics["stages"]} == {"paper", "author"}
    members = run.trained.hypergraph().members()
    assert np.array_equal(members["master_type"], members["member_type"])


def test_a_stage_of_ones_own_is_one_entry(monkeypatch, tmp_path):
    @dataclass(frozen=True, eq=False)
    class ByNumber(Stage):
        name, title = "by_number", "the row's number"
        table: torch.Tensor

        @classmethod
        def fit(cls, data, logits):
            yield cls(torch.eye(3))

        def __call__(self, query, logits):
            return self.table[query.rows % 3]

    monkeypatch.setitem(STAGES, ByNumber.name, ByNumber)
    train(planted(), Architecture(stages=["by_number"]), QUICK).trained.save(tmp_path)
    assert np.array_equal(load(tmp_path).predict().prediction, np.arange(600) % 3)
    with pytest.raises(ValueError, match="names 'spread'; the stages are trees"):
        train(planted(), Architecture(stages=["spread"]))


@pytest.mark.parametrize(("with_layer", "layers"), [(0.5, 1), (0.99, 0)])
def test_attention_stays_where_its_trial_is_clearly_better(monkeypatch, with_layer, layers):
    from lfh_ext.engine import tuning

    pays, losses = tuning.attention_pays, []

    def rigged(trial_loss, *rest):
        losses.extend(trial_loss(count, 2) for count in (0, 1))
        return pays(lambda count, epochs: with_layer if count else 1.0, *rest)

    monkeypatch.setattr(tuning, "attention_pays", rigged)
    run = train(planted(), Architecture(stages=[]), Schedule(epochs=3))
    assert len(run.trained.model.layers) == run.metrics["settings"]["hypergraph_layers"] == layers
    assert losses[0] != losses[1]
