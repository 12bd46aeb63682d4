"""Suggested links: from edge lists, by time, and for new nodes."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from lfh_ext.data import read_graph
from lfh_ext.models import Architecture
from lfh_ext.tasks.link import selection
from lfh_ext.tasks.link.task import LinkPrediction
from lfh_ext.training import LFHLinker, Schedule, split_links, train_links
from tests.commands import assert_refused

QUICK = Schedule(epochs=3, prior=3)


def series(users=120, films=80, length=20):
    """Each user watches the films in order, from some start. Only the times tell which way."""
    starts = np.random.default_rng(0).integers(films, size=users)
    rows = [
        (f"u{user}", f"f{(start + step) % films}", 1 + step % 5, 1000 * user + step)
        for user, start in enumerate(starts)
        for step in range(length)
    ]
    table = pd.DataFrame(rows, columns=["user", "film", "stars", "time"])
    return table.sample(frac=1, random_state=0)


def tastes(seen, users=100):
    """Five tastes of 50 films each."""
    random = np.random.default_rng(0)
    films = (user % 5 * 50 + random.choice(50, seen, replace=False) for user in range(users))
    return pd.DataFrame({"id": range(users), "films": [";".join(map(str, f)) for f in films]})


def test_by_time_each_sources_latest_links_are_hidden():
    dataset = read_graph(series(), source="user", target="film", time="time", labelled=False)
    split = split_links(dataset)
    val, test = (
        split.values.at("time", links, split.visible) % 1000
        for links in (split.val_links, split.test_links)
    )
    assert (val.long().bincount().tolist(), test.long().bincount().tolist()) == (
        [0] * 14 + [120] * 2,
        [0] * 16 + [120] * 4,
    )
    assert [g.edge_index.shape[1] for g in (split.visible, split.before_test)] == [
        14 * 120,
        16 * 120,
    ]


def test_a_single_time_is_no_time():
    ends = {"source": "user", "target": "film"}
    timed, plain = (
        split_links(read_graph(series().assign(time=7), labelled=False, **ends, **time))
        for time in ({"time": "time"}, {})
    )
    assert timed.before_test is timed.visible
    assert torch.equal(timed.test_links, plain.test_links)


def test_a_ratings_file_gives_every_user_what_comes_next(lfh):
    (table := series()).to_csv("ratings.csv", index=False)
    options = ("--task", "link", "--time", "time", "--weight", "stars", "--epochs", 3, "--top", 3)
    status, output = lfh("train", "ratings.csv", *options, "--out", "run")
    assert status == 0
    assert "recall at 10" in output.out
    assert "popularity" in output.out
    assert json.loads(Path("run/metrics.json").read_text())["test"]["ndcg_at_10"] > 0.9
    links = pd.read_csv("run/links.csv")
    assert links.groupby("source").size().to_dict() == dict.fromkeys(table["user"], 3)
    # The test links are known by now, so the films that follow those come first.
    last = table.sort_values("time").groupby("user")["film"].last().str[1:].astype(int)
    first = links.groupby("source")["target"].first().str[1:].astype(int)
    assert ((first - last) % 80).between(1, 3).mean() > 0.9

    Path("known.csv").write_text("user\nu7\nnobody\n")
    assert lfh("predict", "run", "known.csv", "--out", "a.csv")[0] == 0
    found = pd.read_csv("a.csv")
    assert found["source"].tolist() == ["u7"] * 3 + ["nobody"] * 3
    assert found["target"][0] == links[links["source"] == "u7"]["target"].iloc[0]
    new = {"user": "new", "film": [f"f{n}" for n in (*range(30, 36), *range(10, 16))], "stars": 3}
    for times, following in ((range(12), range(16, 20)), (range(12, 0, -1), range(36, 40))):
        pd.DataFrame(new | {"time": times}).to_csv("new.csv", index=False)
        assert lfh("predict", "run", "new.csv", "--out", "a.csv", "--top", 7)[0] == 0
        found = pd.read_csv("a.csv")
        assert len(found) == 7
        assert any(int(film[1:]) in following for film in found["target"][:3])


@pytest.mark.parametrize("model", ["lfh", "fusion"])
def test_a_source_with_many_links_still_gets_new_ones(model):
    table = tastes(seen=42)
    settings = {"architecture": Architecture(model=model), "schedule": QUICK}
    linker = LFHLinker(id="id", link="films", **settings).fit(table)
    found = linker.predict()
    assert found.groupby("source").size().tolist() == [5] * len(table)
    for user, films in table.itertuples(index=False):
        assert not {*found[found["source"] == str(user)]["target"]} & {*films.split(";")}
    trained = linker.trained_
    film = trained.node("7", "films")
    users = trained.answers([film])
    pairs = torch.tensor(
        [[film, trained.node(name, users["target_type"][0])] for name in users["target"]]
    )
    assert len(pairs) == 5
    torch.testing.assert_close(trained.score(pairs), torch.tensor(users["score"]))


def test_side_tables_serve_new_sources_and_targets_without_links(tmp_path):
    random, kinds = np.random.default_rng(0), np.array(list("abcde"))
    users = pd.DataFrame({"user": [f"u{n}" for n in range(300)], "likes": np.tile(kinds, 60)})
    films = pd.DataFrame({"film": [f"f{n}" for n in range(600)], "kind": np.tile(kinds, 120)})
    rows = [(f"u{u}", f"f{5 * f + u % 5}") for u in range(290) for f in random.choice(110, 4)]
    rows += [(f"u{u}", f"f{random.integers(550)}") for u in range(0, 290, 2)]
    pd.DataFrame(rows, columns=["user", "film"]).to_csv(tmp_path / "views.csv", index=False)
    users.to_csv(tmp_path / "users.csv", index=False)
    films.to_csv(tmp_path / "films.csv", index=False)
    trained = LFHLinker(source="user", target="film", schedule=QUICK).fit(tmp_path).trained_
    found = trained.answers([trained.node(f"u{n}") for n in range(290, 300)])
    ends = (pd.Series(found[end]).str[1:].astype(int) % 5 for end in ("source", "target"))
    assert np.equal(*ends).mean() > 0.9
    pairs = [[trained.node("u0"), trained.node(f"f{n}")] for n in range(550, 600)]
    scores = trained.score(torch.tensor(pairs)).view(10, 5)
    assert (scores.argmax(1) == 0).all()


def test_validation_falls_back_on_a_better_predictor_and_says_so(monkeypatch):
    fit_ranker = selection.fit_ranker

    def upside_down(signals, seed):
        ranker = fit_ranker(signals, seed)
        ranker.output.weight.neg_()
        ranker.direct.weight.neg_()
        return ranker

    monkeypatch.setattr(selection, "fit_ranker", upside_down)
    dataset = read_graph(tastes(seen=15), id="id", link="films", labelled=False)
    metrics = train_links(dataset, None, replace(QUICK, epochs=1)).metrics
    assert metrics["test"]["recall_at_10"] > 0.2
    assert "it beat the ranker on validation" in LinkPrediction.summary(metrics)[0]


def test_beyond_the_rankers_limit_ease_still_competes(monkeypatch):
    monkeypatch.setattr(selection, "_MOST_WORK", 0)
    dataset = read_graph(series(), source="user", target="film", labelled=False)
    metrics = train_links(dataset, None, replace(QUICK, epochs=1)).metrics
    assert "ranked by EASE: there are too many pairs" in LinkPrediction.summary(metrics)[0]


def test_mistaken_options_are_refused(lfh):
    assert_refused(lfh("train", "--task", "link", "--top", 0), "--top is 0")
    assert_refused(lfh("train", "--top", 3), "--top is not for --task node")
    with pytest.raises(ValueError, match="too few sources have several links"):
        LFHLinker(source="user", target="film", time="time").fit(series(length=1))
