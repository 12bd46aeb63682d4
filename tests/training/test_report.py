"""report.html, as headless Chromium shows it."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lfh_ext.data import read_graph
from lfh_ext.models import Architecture
from lfh_ext.tasks import trained
from lfh_ext.training import RunFolder, Schedule, train

from .conftest import COLUMNS, FLAGS, papers

MARKUP = [
    "<img src=x onerror=document.title=1>",
    "</table><script>document.title=1</script>",
    r"$\frac{$ 日本 &amp",
]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def opened(browser, run):
    """The page, which must load nothing else, log no error, fit a phone, and speak plainly."""
    page, events = browser.new_page(viewport={"width": 360, "height": 800}, offline=True), []
    for name in ("console", "pageerror", "request"):
        page.on(name, lambda event: events.append(getattr(event, "url", event)))
    page.goto(address := Path(run, "report.html").resolve().as_uri())
    assert events == [address]
    assert page.title().endswith("with LFH")
    assert not re.search("hyperedge|master|embedding|epoch|None", page.inner_text("body"))
    page.evaluate("document.querySelector('details').open = true")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("[...document.querySelectorAll('figure')].every(f => f.offsetWidth > 300)")
    assert page.locator("script, b, img").count() == 0
    return page, json.loads(Path(run, "metrics.json").read_text())


def cells(page, rows):
    return page.locator(rows).evaluate_all(
        "rows => rows.map(r => [...r.cells].map(c => c.innerText))"
    )


def body(page, table):
    return cells(page, f"{table} tr")[1:]


def assert_first_score(page, metrics, name, key, simplest="simplest"):
    own, *others = (
        f"{one['test'][key]:.3f}" for one in (metrics, metrics["baseline"], metrics[simplest])
    )
    margin = 1.96 * metrics["standard_errors"][key]
    assert cells(page, "tr.score")[0] == [name, f"{own} ± {margin:.3f}", *others]


def test_it_shows_the_runs_figures_and_users_text_as_text(lfh, browser):
    table = papers().assign(area=MARKUP * 50, **{'"><b>note': ["x", "y"] * 75})
    table["paper"] += "<script>"
    table["cites"] += "<script>"
    table.to_csv("<b>.csv", index=False)
    code, output = lfh("train", "<b>.csv", *FLAGS, "--train-ratio", "0.5", "--out", "run")
    page, metrics = opened(browser, "run")
    assert (code, output.out.split("\n")[0]) == (0, page.inner_text("#verdict bdi")[:-1])
    assert_first_score(page, metrics, "macro-F1", "macro_f1")
    assert [row[0] for row in body(page, "#confusion")] == sorted(MARKUP)
    assert f" ± {1.96 * metrics['standard_errors']['macro_f1']:.4f} " in output.out
    matrix = np.array([row[1:] for row in body(page, "#confusion")], int)
    assert matrix.sum(1).tolist() == [20] * 3
    assert matrix.trace() / 60 == pytest.approx(metrics["test"]["micro_f1"])
    recalls = [float(row[2]) for row in body(page, "#classes")]
    assert recalls == pytest.approx(matrix.diagonal() / 20)
    truth = table.set_index("paper")["area"]
    assert all(truth[name] == true != answer for name, true, answer, _ in body(page, "#worst"))
    written = pd.read_csv("run/importances.csv")["column"].tolist()
    assert [row[0] for row in body(page, "#importances")] == written
    assert {*written} == {"authors", "cites", "cites (incoming)", "title", "pages", '"><b>note'}
    assert "split at random: 75 to train" in page.inner_text("#method")
    assert "<script>" in page.inner_text("#hyperedges table")
    assert ['"><b>note', "2 categories"] in cells(page, "#columns tr")


def test_several_labels_without_hyperedges_or_a_test_part(lfh, browser):
    table = papers().assign(area=["a", "a;b", "c"] * 50, split=["train"] * 120 + ["val"] * 30)
    table.to_csv("t.csv", index=False)
    assert lfh("train", "t.csv", *FLAGS, "--model", "fusion", "--out", "run")[0] == 0
    page, _ = opened(browser, "run")
    assert "on 30 validation rows" in page.inner_text("#verdict")
    assert "validation flatters" in page.inner_text("#verdict")
    assert [row[:2] for row in body(page, "#classes")] == [["a", "20"], ["b", "10"], ["c", "10"]]


def test_a_regression_by_time_with_copies_and_a_refit(lfh, browser):
    table = papers().assign(
        area=lambda t: 1000 * t["pages"] + 0.5, day=pd.date_range("2020", periods=150)
    )
    table.loc[145:, ["authors", "cites", "title", "pages"]] = table.loc[:4].to_numpy()[:, 2:6]
    table.to_csv("t.csv", index=False)
    options = [
        "--time",
        "day",
        "--ignore",
        "day",
        "--train-ratio",
        "0.7",
        "--refit",
        "--out",
        "run",
    ]
    code, output = lfh("train", "t.csv", *FLAGS, *options)
    page, metrics = opened(browser, "run")
    assert_first_score(page, metrics, "R2", "r2")
    for text in (page.inner_text("body"), output.out):
        assert "5 of the 30 test rows" in text and "fitted again to all labels" in text
        assert "by time: 105 to train (2020-01-01 to 2020-04-14)" in text
    errors = (pd.read_csv("run/predictions.csv")["prediction"] - table["area"]).abs()[120:]
    assert [row[0] for row in body(page, "#worst")] == [*table["paper"][errors.nlargest(10).index]]
    assert page.get_attribute("#errors path:last-child", "d").count("M") == 30
    assert body(page, "#ranges")[0][1:3] == ["30", f"{errors.mean():,.0f}"]
    lines = lfh("explain", "run", "p7")[1].out.splitlines()
    assert code == 0 and re.match(r"paper p7: [\d,]+, and nine times in ten from", lines[0])
    assert lines[2].split()[1:] == ["pages", str(table["pages"][7])]


def test_links(lfh, browser, fitted):
    assert lfh("train", fitted[2], *FLAGS, "--task", "link", "--out", "run")[0] == 0
    page, metrics = opened(browser, "run")
    assert_first_score(page, metrics, "recall at 10", "recall_at_10", "popularity")
    [tested, *_] = (one for one in metrics["relations"] if not one["no_recall"])
    bands = pd.DataFrame(tested["by_links"])
    mean = np.average(bands["own"], weights=bands["sources"])
    assert mean == pytest.approx(tested["test"]["recall_at_10"])
    assert body(page, ".by-links")[0][2] == f"{bands['own'][0]:.3f}"
    best = pd.read_csv("run/links.csv").query("source == 'p7'").nlargest(1, "score").iloc[0]
    lines = lfh("explain", "run", "p7")[1].out.splitlines()
    assert lines[2] == "  {score:.3f}  {target_type} {target}".format(**best)
    assert any(line.endswith("paper: title") for line in lines)


def test_many_classes_some_only_in_the_test_part_and_no_features(lfh, browser):
    table = papers()[["paper", "authors"]].assign(split=["train"] * 120 + ["test"] * 30)
    table.assign(label=np.r_[np.arange(145) % 30, [99] * 5]).to_csv("t.csv", index=False)
    code, output = lfh("train", "t.csv", "--link", "authors", "--epochs", "1", "--out", "run")
    assert code == 0 and "31 classes; --task regression predicts a number" in output.err
    page = opened(browser, "run")[0]
    rows = body(page, "#confusion")
    assert (len(rows), rows[-1][0]) == (21, "(others)")
    assert np.array([row[1:] for row in rows], int).sum() == 30
    assert body(page, "#classes")[-1][:3] == ["(not in training)", "5", "0.000"]


def test_a_large_run_embeds_only_a_sample_again(tmp_path, monkeypatch):
    dataset, embedded, embed = read_graph(papers(600), **COLUMNS), [], trained.embed
    run = train(dataset, Architecture("attention"), Schedule(epochs=2, prior=1.0))
    monkeypatch.setattr("lfh_ext.training.run_folder.MOST_NODES_WRITTEN", 100)
    monkeypatch.setattr("lfh_ext.engine.inference._MOST_COMPARISONS", 0)
    monkeypatch.setattr(trained, "embed", lambda *a: embedded.append(len(a[2])) or embed(*a))
    written = RunFolder(tmp_path).save(run, dataset)
    assert sum(embedded) <= 100
    assert "report.html" in written
    assert not {"hyperedges.csv", "embeddings.csv"} & {*written}
    table = pd.read_parquet(tmp_path / "embeddings.parquet")
    assert list(table["id"]) == list(papers(600)["paper"])
    assert np.array_equal(table.iloc[:, 2:], run.trained.embeddings(dataset.rows))
