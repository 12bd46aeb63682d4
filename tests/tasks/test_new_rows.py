"""A new row's answer depends on the row, the saved model, and the new rows that it names."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array
from torch.testing import assert_close

from lfh_ext import Graph
from lfh_ext.data import read_graph
from lfh_ext.models import Architecture
from lfh_ext.nn.lfh import nearest
from lfh_ext.stages import STAGES
from lfh_ext.training import LFHClassifier, LFHRegressor, Schedule, load, train

from ..stages.conftest import with_every_stage

pytestmark = pytest.mark.filterwarnings("ignore:.*unknown to the model")

BRIEF = Schedule(epochs=3, prior=1.0)
OLD, NEW = 200, 24
CLOSE = {"atol": 2e-4, "rtol": 1e-4}


def papers():
    """The last `NEW` are new. All cite old ones, and the last authors are of new papers alone."""
    random, count = np.random.default_rng(0), OLD + NEW
    area = np.arange(count) % 3

    def cells(prefix, span, most, least=1):
        picks = (3 * random.choice(span, random.integers(least, most + 1), False) + a for a in area)
        return [";".join(f"{prefix}{n:03}" for n in row) for row in picks]

    frame = pd.DataFrame(
        {
            "paper": [f"p{n:03}" for n in range(count)],
            "title": [words.replace(";", " ") for words in cells("w", 40, 5)],
            "pages": area + random.normal(size=count),
            "authors": cells("a", 15, 3),
            "cites": cells("p", OLD // 3, 2, least=0),
            "area": np.array([*"xyz"])[area],
        }
    )
    frame.loc[OLD + 16 :, "authors"] += ";a999"
    return frame


PAPERS = papers()
ROWS = PAPERS[OLD:]
LABELS = {
    "classes": PAPERS.area,
    "several": PAPERS.area.replace({"z": "x;y"}),
    "numbers": PAPERS.pages * 0.3 + PAPERS.index % 3,
}


class Convolutions(torch.nn.Module):
    """Two hops, and it does not say so."""

    def forward(self, x, edge_index):
        for _ in range(2):
            x = x.index_add(0, edge_index[1], x[edge_index[0]].tanh(), alpha=0.1)
        return x


NETWORKS = {
    "attention": Architecture("attention"),
    "two layers over all": Architecture("attention", hypergraph_layers=2, attention="all"),
    "all candidates": Architecture("attention", candidates="all", width=8),
    "paper": replace(Architecture.paper(), width=16),
    **{name: Architecture("fusion", name, width=16) for name in ("gcn", "gat", "hgt")},
    "layers and paths": Architecture("fusion", layers=1, width=16),
    "own": Architecture("fusion", width=16),
}


@cache
def run_of(name):
    frame = PAPERS.assign(area=LABELS.get(name, PAPERS.area))[:OLD]
    data = read_graph(
        frame, id="paper", label="area", link=["authors", "cites:paper"], text="title"
    )
    if name in LABELS:
        return with_every_stage(data, Architecture(hypergraph_layers=0), BRIEF)
    return train(data, NETWORKS[name], BRIEF, fusion=Convolutions() if name == "own" else None)


def outputs(trained, rows):
    """Logits, and then embeddings."""
    trained, nodes = trained.including(rows)
    return torch.cat([trained.logits(nodes), trained.embeddings(nodes)], dim=1)


def mixed():
    """New rows, of which the first names the second; a changed old one; and an unchanged one."""
    rows = pd.concat([ROWS, PAPERS[5:7]], ignore_index=True)
    rows.loc[0, "cites"], rows.loc[2, "cites"] = rows.paper[1], "p005"
    rows.loc[NEW, ["authors", "pages"]] = "a000;a001", 9.0
    return rows


@pytest.mark.parametrize("name", [*LABELS, *NETWORKS])
def test_answers_are_the_same_alone_in_batches_and_in_any_order(name):
    trained, rows = run_of(name).trained, mixed()
    together = outputs(trained, rows)
    assert_close(outputs(trained, rows[::-1]).flip(0), together, **CLOSE)
    assert_close(outputs(trained, rows[:2]), together[:2], **CLOSE)
    for row in (1, 2, NEW - 1, NEW, NEW + 1):
        assert_close(outputs(trained, rows[row : row + 1])[0], together[row], **CLOSE)
    assert not torch.allclose(outputs(trained, rows[:1])[0], together[0], **CLOSE)
    before = outputs(trained, PAPERS[5:7])
    assert_close(before[:, : trained.model.num_classes], trained.logits(torch.tensor([5, 6])))
    assert_close(together[NEW + 1], before[1], **CLOSE)
    assert not torch.allclose(together[NEW], before[0], atol=0.01)


@pytest.mark.parametrize("name", LABELS)
def test_every_stage_has_a_say(name):
    trained, nodes = run_of(name).trained.including(ROWS)
    ((_, query, stages),) = trained.by_type(nodes)
    expected = [n for n, stage in STAGES.items() if stage.reads_numbers or name != "numbers"]
    if name == "classes":  # Most of these nodes train, so self-training is not tried.
        assert {stage.name for stage, _ in stages.kept} >= {*expected} - {"self_training"}
    for opinion in stages.trace(query, trained.network_logits(nodes))[1]:
        assert opinion.isfinite().all()
        assert opinion.std(0).min() > 0


def test_what_trees_and_searches_read_of_a_row_has_the_same_bits_in_any_batch():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(OLD + NEW, 40))).add_prefix("x")
    data = read_graph(frame.assign(label=PAPERS.area)[:OLD])
    trained, found = train(data, Architecture("fusion"), BRIEF).trained, []
    projection = torch.randn(sum(trained.model.encoder.block_widths(0)) + 1, 48)
    for rows in (frame[OLD : OLD + 1], frame[OLD:]):
        new, nodes = trained.including(rows)
        found.append(next(new.by_type(nodes))[1].projected(projection)[0])
    assert torch.equal(*found)


def test_an_index_gives_one_row_what_it_gives_many(monkeypatch, tmp_path):
    run_of("classes").trained.save(tmp_path)
    monkeypatch.setattr(nearest, "PAIRS_FOR_A_POINT", 0)
    trained = load(tmp_path)
    assert_close(outputs(trained, ROWS[:1]), outputs(trained, ROWS)[:1], **CLOSE)


def assert_as_in_the_whole_graph(trained, source, most_hops):
    """Of one row. The whole graph gives a new node the mean identity, not a rare node's."""
    new, nodes = trained.including(source)
    whole, ((_, query, _),) = new.on(new.graph), new.by_type(nodes)
    ((_, expected, _),), encoder = whole.by_type(nodes), trained.model.encoder
    assert_close(new.propagated_labels(nodes), whole.propagated_labels(nodes), **CLOSE)
    parts = (one.paths.split(encoder.block_widths(query.node_type), 1) for one in (query, expected))
    for block, one, other in zip((*encoder.blocks[query.node_type], None), *parts, strict=True):
        if block is None or len(block.path) <= most_hops:
            assert_close(one, other, atol=0.02 if block and block.of_identities else 1e-5, rtol=0)


def test_a_row_has_the_features_that_it_would_have_in_the_graph():
    """But for paths that come back to it by three hops, which citations allow."""
    for rows in (ROWS[:1], ROWS[3:4], mixed()[NEW : NEW + 1]):
        assert_as_in_the_whole_graph(run_of("classes").trained, rows, 2)


def test_an_unknown_value_counts_where_training_saw_rare_ones():
    rare = PAPERS.assign(authors=PAPERS.authors + ";" + PAPERS.paper)
    options = {"id": "paper", "label": "area", "link": "authors", "ignore": ["cites", "title"]}
    for frame, counts in ((PAPERS, False), (rare, True)):
        trained = train(read_graph(frame[:OLD], **options), Architecture("fusion"), BRIEF).trained
        rows = ROWS[:2].assign(authors=["a000", "a000;nobody"], pages=1.0)
        assert torch.allclose(*outputs(trained, rows), **CLOSE) != counts


@pytest.mark.parametrize("name", ["classes", "numbers", "attention", "gcn"])
def test_a_copy_is_its_original_until_it_is_altered(name):
    trained, nodes = run_of(name).trained, torch.tensor([7, 3, 7, 150])
    copies, donors = trained.copies(nodes), torch.tensor([20, 31, -1, 40])
    assert_close(trained.logits_of(copies), trained.logits(nodes), **CLOSE)
    schema, pages = trained.model.encoder.schema, trained.table.feature_columns("paper")["pages"]
    authors = [r for r in schema.into(0) if schema.relations[r].source == 1]
    altered = trained.logits_of(copies.with_features(pages, donors).with_links(authors, donors))
    for row, (node, donor) in enumerate(zip(nodes.tolist(), donors.tolist(), strict=True)):
        given = PAPERS.loc[donor if donor >= 0 else node, ["pages", "authors"]]
        sent, own = trained.including(PAPERS[node : node + 1].assign(**given))
        assert_close(altered[row], sent.logits(own)[0], **CLOSE)
    sent, own = trained.including(mixed())
    assert_close(sent.logits_of(sent.copies(own.flip(0))), sent.logits(own.flip(0)), **CLOSE)


def test_a_changed_row_does_not_read_its_own_label():
    trained = run_of("classes").trained
    node, other = int(trained.train_nodes[0]), trained.train_labels.clone()
    other[0] = (other[0] + 1) % 3
    rows = pd.concat([PAPERS[node : node + 1], ROWS[:1]], ignore_index=True).assign(pages=7.0)
    rows["cites"] = f"{rows.paper[0]};{rows.paper[1]}", rows.paper[0]
    found = []
    for labels in (trained.train_labels, other):
        new, nodes = replace(trained, train_labels=labels).including(rows)
        found.append(new.propagated_labels(nodes))
    differences = (found[0] - found[1]).abs().amax((1, 2))
    assert differences[0] <= 1 / len(other) < 0.1 < differences[1]  # The labels' mean moves.
    assert rows.paper[0] not in new.hypergraph(nodes[:1]).members()["member"]


@pytest.mark.parametrize("name", ["classes", "attention", "two layers over all"])
def test_a_new_rows_explanation_is_the_same_among_others(name):
    trained, found = run_of(name).trained, []
    for rows in (mixed()[3:4], mixed()):
        new, nodes = trained.including(rows)
        found.append(pd.DataFrame(new.explain(new.node(rows.paper[3], preferred=nodes))))
    keys = ["stage", "hyperedge_type", "member_type", "member"]
    one, other = (frame.sort_values(keys, ignore_index=True) for frame in found)
    pd.testing.assert_frame_equal(one, other, atol=1e-4)
    assert set(one.master) == {rows.paper[3]}
    assert one.effect.abs().max() > 0
    assert set(new.hypergraph(nodes).attention_table()["id"]) >= set(rows.paper)


@pytest.mark.parametrize("name", ["classes", "numbers", "attention", "gcn"])
def test_further_rows_take_no_pass_over_the_graph(name, monkeypatch):
    trained, rows = run_of(name).trained, mixed()
    first = outputs(trained, rows)
    for whole in (
        "data.tables.assembly.Assembly.of",
        "data._cells.Lookup.__init__",
        "graph.core.Graph.__post_init__",
        "graph.relations.Relations.of",
        "encoding.frozen.type_rows",
        "encoding.paths.along",
        "encoding.path_means.along",
        "engine.inference.fusion_states",
        "engine.new_embeddings.fusion_states",
        "nn.lfh.nearest.PointSearch.__init__",
        "stages.query.Query.in_place",
    ):
        monkeypatch.setattr(f"lfh_ext.{whole}", None)
    for row in (4, NEW, NEW + 1):
        new, nodes = trained.including(rows[row : row + 1])
        assert new.answers(nodes)["id"].tolist() == [rows.paper[row]]
        assert_close(new.embeddings(nodes)[0], first[row, trained.model.num_classes :], **CLOSE)


def test_the_result_is_a_model_of_the_whole_graph_too(tmp_path):
    trained, rows = run_of("classes").trained, mixed()
    new, nodes = trained.including(rows)
    graph, expected = trained.table.extend(trained.graph, rows)
    everyone = torch.arange(graph.num_nodes)
    assert torch.equal(nodes, expected)
    assert np.array_equal(new.graph.ids_of(everyone), graph.ids)
    assert torch.equal(new.graph.edge_index, graph.edge_index)
    assert type(replace(new.graph, ids=None)) is Graph
    assert len(new.predict().id) == OLD + NEW
    assert new.embeddings().shape == (graph.num_nodes, 64)
    assert_close(pickle.loads(pickle.dumps(new)).logits(nodes), new.logits(nodes))
    new.save(tmp_path)
    assert_close(load(tmp_path).logits(nodes), trained.on(graph).logits(nodes))
    later = ROWS[:1].assign(paper="later", cites=rows.paper[1])
    assert_close(outputs(new, later), outputs(trained.on(graph), later), **CLOSE)


def write_folder(folder, rows, authors):
    """Authors have a table and features, and their links have weights. Reviews name a paper."""
    writes = rows.assign(author=rows.authors.str.split(";")).explode("author")
    tables = {
        "paper": rows[["paper", "pages", "area"]],
        "author": pd.DataFrame({"author": authors, "age": [int(a[1:]) % 7 + 0.5 for a in authors]}),
        "writes": writes[["author", "paper"]].assign(
            weight=[int(a[1:]) % 4 + int(p[1:]) % 5 for a, p in writes[["author", "paper"]].values]
        ),
        "review": pd.DataFrame(
            {"review": "r" + rows.paper, "paper": rows.paper, "mark": rows.pages}
        ),
    }
    folder.mkdir()
    for name, table in tables.items():
        if len(table):
            table.to_csv(folder / f"{name}.csv", index=False)
    return folder


def test_rows_of_a_folder_read_the_rows_that_they_name_and_their_weights(tmp_path):
    known = [f"a{n:03}" for n in range(45)]
    data = read_graph(old := write_folder(tmp_path / "old", PAPERS[:OLD], known), label="area")
    run = with_every_stage(data, Architecture(hypergraph_layers=0), BRIEF)
    trained = run.trained
    assert any(trained.model.encoder.schema.scales)
    again, nodes = trained.including(old)
    assert not any(again.added.counts)
    assert np.array_equal(again.predict(nodes).prediction, run.predictions.prediction)
    together = outputs(trained, write_folder(tmp_path / "all", ROWS, [*known, "a999"]))
    for row, authors in ((0, []), (NEW - 1, ["a999"])):
        folder = write_folder(tmp_path / str(row), ROWS[row : row + 1], authors)
        assert_close(outputs(trained, folder)[0], together[row], **CLOSE)
        assert_as_in_the_whole_graph(trained, folder, 3)


def test_a_link_column_may_hold_one_value_or_none():
    frame = PAPERS[["paper", "pages", "area"]].assign(prize=["gold", None] * (len(PAPERS) // 2))
    data = read_graph(frame[:OLD], id="paper", label="area", link="prize")
    trained = train(data, Architecture("fusion"), BRIEF).trained
    assert outputs(trained, frame[OLD:]).isfinite().all()


def test_a_friend_is_read_both_ways_and_a_dropped_one_is_gone():
    ring = [f"p{(n - 3) % OLD:03};p{(n + 3) % OLD:03}" for n in range(OLD)]
    frame = PAPERS[["paper", "pages", "area"]][:OLD].assign(friends=ring)
    data = read_graph(frame, id="paper", label="area", link="friends:paper")
    trained = train(data, Architecture("fusion", hops=2), BRIEF).trained
    assert not any(trained.including(frame)[0].added.counts)
    assert_as_in_the_whole_graph(trained, frame[:1].assign(paper="new"), 2)
    new, nodes = trained.including(frame[:1].assign(friends="p003"))
    assert next(new.by_type(nodes))[1].links(0).nodes.tolist() == [3]


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("estimator", [LFHClassifier, LFHRegressor])
def test_the_estimators_answer_rows_without_ids_alike_in_any_company(estimator, form):
    X = np.random.default_rng(0).normal(size=(150, 4))
    y = X[:, 0] + X[:, 1] if estimator is LFHRegressor else (X[:, 0] > 0).astype(int)
    model = estimator(schedule=BRIEF, architecture=Architecture(hypergraph_layers=0))
    model.fit(form(X[:130]), y[:130])
    for method in (getattr(model, "predict_proba", model.predict), model.transform):
        assert np.allclose(method(form(X[147:]))[::-1], method(form(X[:130:-1]))[:3], atol=1e-5)
