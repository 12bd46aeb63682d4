"""`lfh predict` and `lfh explain`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lfh_ext.data import generate_graph
from lfh_ext.training import LFHClassifier, load
from tests.commands import assert_refused, python

from .conftest import FLAGS, NA_IS_A_CLASS, papers, rows_of


def predicted(lfh, run, table, *options):
    table.to_csv("new.csv", index=False)
    assert lfh("predict", run, "new.csv", "--out", "answers.csv", *options)[0] == 0
    return rows_of("answers.csv")


def test_the_training_table_gets_the_runs_own_predictions(lfh, fitted):
    _, run, table = fitted
    assert lfh("predict", run, table, "--out", "a.csv", "--embeddings", "e.csv")[0] == 0
    assert Path("a.csv").read_bytes() == (run / "predictions.csv").read_bytes()
    assert [row["id"] for row in rows_of("a.csv")] == list(papers()["paper"])
    everyone = rows_of(run / "embeddings.csv")
    assert rows_of("e.csv") == everyone[:150]
    assert {row["id"] for row in everyone[150:]} == {f"a{n}" for n in range(24)}


def test_new_rows_are_labelled_in_their_order_whatever_it_is(lfh, fitted):
    new = papers(90, seed=1, prefix="n")
    new.loc[:9, "authors"] += ";a stranger"
    new.loc[10, ["authors", "cites", "title", "pages"]] = None
    answers = predicted(lfh, fitted[1], new.drop(columns="area"))
    assert [row["id"] for row in answers] == list(new["paper"])
    assert np.mean([row["prediction"] for row in answers] == new["area"]) > 0.7
    # A label column, even a wrong one, is not read.
    assert predicted(lfh, fitted[1], new[::-1].assign(area="NA")) == answers[::-1]


def test_rows_without_ids_are_not_taken_for_the_training_rows(lfh):
    papers().drop(columns=["paper", "cites"]).to_csv("t.csv", index=False)
    options = ["--label", "area", "--link", "authors", "--epochs", "8", "--out", "run"]
    assert lfh("train", "t.csv", *options, *NA_IS_A_CLASS)[0] == 0
    new = papers(150, seed=1)[::-1].drop(columns=["paper", "cites"])
    forwards, backwards = (predicted(lfh, "run", table) for table in (new, new[::-1]))
    for one, other in zip(forwards, backwards[::-1], strict=True):
        assert one["prediction"] == other["prediction"]
        assert float(one["confidence"]) == pytest.approx(float(other["confidence"]), abs=1e-4)


def test_a_tiny_table_without_links(lfh):
    papers(9)[["paper", "area", "pages"]].to_csv("t.csv", index=False)
    assert (
        lfh("train", "t.csv", "--label", "area", *NA_IS_A_CLASS, "--epochs", "2", "--out", "run")[0]
        == 0
    )
    assert lfh("predict", "run", "t.csv", "--out", "a.csv")[0] == 0
    assert rows_of("a.csv") == rows_of("run/predictions.csv")


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_answers(lfh):
    table = papers(60)
    table.loc[50:54, "paper"] = ["007", "NA", "1e5", "Zoë", "=1+1"]
    table.to_csv("clean.csv", index=False)
    saved = table.rename(columns=lambda name: f" {name.upper()} ")
    text = saved.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    Path("saved.csv").write_bytes(f"\ufeffOur papers;;;;;\r\n\r\n{text};;;;;\r\n".encode())
    for name in ("clean", "saved"):
        assert lfh("train", f"{name}.csv", *FLAGS, "--hyperedges", "--out", name)[0] == 0
    for run, data in (("clean", "saved.csv"), ("saved", "clean.csv")):
        assert lfh("predict", run, data, "--out", f"{run}-answers.csv")[0] == 0
    expected = rows_of("clean/predictions.csv")
    for path in ("saved/predictions.csv", "clean-answers.csv", "saved-answers.csv"):
        assert rows_of(path) == expected
    assert [row["id"] for row in expected[50:55]] == ["007", "NA", "1e5", "Zoë", "'=1+1"]
    assert {row["prediction"] for row in expected} == {"007", "NA", "1e5"}
    for name in ("embeddings", "hyperedges", "attention"):
        cells = {cell for row in rows_of(f"clean/{name}.csv") for cell in row.values()}
        assert "'=1+1" in cells
        assert "=1+1" not in cells


def test_a_folder_of_tables(lfh):
    for folder, table in (("old", papers(60)), ("new", papers(30, 1, "n"))):
        Path(folder).mkdir()
        table[["paper", "area", "pages"]].to_csv(f"{folder}/paper.csv", index=False)
        edges = table.assign(author=table["authors"].str.split(";")).explode("author")
        edges[["paper", "author"]].to_csv(f"{folder}/edges.csv", index=False)
    assert (
        lfh("train", "old", "--label", "area", *NA_IS_A_CLASS, "--epochs", "15", "--out", "run")[0]
        == 0
    )
    assert lfh("predict", "run", "new", "--out", "a.parquet")[0] == 0
    assert (pd.read_parquet("a.parquet")["prediction"] == table["area"]).mean() > 0.6
    assert_refused(lfh("predict", "run", "new/paper.csv", "--out", "b.csv"), "give a folder")
    assert_refused(lfh("predict", "run", "new", "--out", "new/b.csv"), "would change the input")


def save_npz(path, graph, kept, **others):
    numbers = np.full(graph.num_nodes, -1)
    numbers[kept] = np.arange(len(kept))
    edges = numbers[graph.edge_index.numpy()]
    x, node_type = graph.features.to_dense().numpy()[kept], graph.node_type.numpy()[kept]
    np.savez(path, x=x, node_type=node_type, edge_index=edges[:, edges.min(0) >= 0], **others)


def test_a_model_of_a_graph_takes_a_larger_one_however_it_is_numbered(lfh, fitted):
    graph = generate_graph((90, 30, 3))
    old = np.r_[:70, 90:123]
    save_npz("old.npz", graph, old, y=graph.labels.numpy()[old])
    save_npz("inserted.npz", graph, np.arange(123))
    save_npz("appended.npz", graph, np.r_[old, 70:90])
    assert lfh("train", "old.npz", "--epochs", "8", "--out", "run")[0] == 0
    for name in ("old", "inserted", "appended"):
        assert lfh("predict", "run", f"{name}.npz", "--out", f"{name}.csv")[0] == 0
    assert rows_of("old.csv") == rows_of("run/predictions.csv")
    inserted, appended = pd.read_csv("inserted.csv"), pd.read_csv("appended.csv")
    assert list(appended["id"]) == [*range(70), *range(103, 123)]
    pd.testing.assert_frame_equal(inserted.drop(columns="id"), appended.drop(columns="id"))

    save_npz("other.npz", generate_graph((90, 30, 3), seed=1), np.arange(123))
    assert all((places < 0).all() for places in load("run").including("other.npz")[0].known)
    save_npz("narrow.npz", generate_graph((90, 30, 3), words=9), np.arange(123))
    assert_refused(lfh("predict", "run", "narrow.npz", "--out", "a.csv"), "and 9 features")
    assert_refused(lfh("predict", "run", fitted[2], "--out", "a.csv"), "trained on a graph")
    assert_refused(lfh("predict", fitted[1], "old.npz", "--out", "a.csv"), "old.npz is no table")


def test_attributes_of_a_hypergraph_are_read_as_in_training(lfh):
    table = papers(60)
    pairs = table.assign(edge=table["authors"].str.split(";")).explode("edge")
    nodes = [{"node": r.paper, "attrs": {"area": r.area, "n": r.pages}} for r in table.itertuples()]
    incidences = [{"node": row.paper, "edge": row.edge} for row in pairs.itertuples()]
    Path("h.json").write_text(json.dumps({"nodes": nodes, "incidences": incidences}))
    assert lfh("train", "h.json", "--label", "area", "--epochs", "3", "--out", "run")[0] == 0
    assert lfh("predict", "run", "h.json", "--out", "a.csv")[0] == 0
    assert rows_of("a.csv") == rows_of("run/predictions.csv")
    assert LFHClassifier.load("run").label == "area"


def test_a_link_model_gives_each_new_row_links_that_it_lacks(lfh, fitted):
    assert lfh("train", fitted[2], *FLAGS, "--task", "link", "--out", "run")[0] == 0
    new = papers(30, seed=1, prefix="n")[::-1]
    links = pd.DataFrame(predicted(lfh, "run", new))
    assert list(links.columns) == list(rows_of("run/links.csv")[0])
    assert list(links["source"].unique()) == list(new["paper"])
    assert set(links.groupby(["source", "target_type"]).size()) == {5}
    for paper, authors in zip(new["paper"], new["authors"], strict=True):
        own = links[(links["source"] == paper) & (links["target_type"] == "authors")]
        assert not {*own["target"]} & {*authors.split(";")}
        assert own["score"].astype(float).is_monotonic_decreasing


FAULTS = {
    "no column 'authors'; did you mean 'autors'?": lambda t: t.rename(
        columns={"authors": "autors"}
    ),
    "row 4: 'n0' is repeated": lambda t: t.assign(paper=["n0", "n1", "n0"]),
    "column 'pages', row 3: 'many' is not a number": lambda t: t.assign(pages=[1, "many", 2]),
    "no rows below its header": lambda t: t[:0],
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_rows_get_one_line_and_the_earlier_answers_stay(lfh, fitted, message):
    before = predicted(lfh, fitted[1], new := papers(3, prefix="n"))
    FAULTS[message](new).to_csv("new.csv", index=False)
    assert_refused(lfh("predict", fitted[1], "new.csv", "--out", "answers.csv"), message)
    assert rows_of("answers.csv") == before
    assert sorted(path.name for path in Path().iterdir()) == ["answers.csv", "new.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run new.csv --out new.csv --overwrite", "would change the input"),
        ("run new.csv --out alias.csv --overwrite", "would change the input"),
        ("run new.csv --out a.csv --embeddings new.csv", "would change the input"),
        ("run new.csv --out a.csv --embeddings a.csv", "are both a.csv"),
        ("run new.csv --out papers.csv", "papers.csv exists"),
        ("run new.csv --out run/predictions.csv", "predictions.csv exists"),
        ("run new.csv --out run/model.json --overwrite", "written as .csv or .parquet"),
        ("run new.csv --out run", "it is a folder"),
        ("run new.csv --out new.csv/a.csv", "is not a folder"),
        ("run absent.csv --out a.csv", "cannot read absent.csv"),
        ("absent new.csv --out a.csv", "absent holds no saved model"),
    ],
)
def test_bad_paths_get_one_line_and_change_nothing(lfh, fitted, arguments, message):
    shutil.copytree(fitted[1], "run")
    for name in ("new.csv", "papers.csv"):
        shutil.copy(fitted[2], name)
    Path("alias.csv").symlink_to("new.csv")
    before = {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*")}
    assert_refused(lfh("predict", *arguments.split()), message)
    assert {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*")} == before


def test_predict_loads_nothing_heavy(tmp_path, fitted):
    command = ["-m", "lfh_ext", "predict", *fitted[1:], "--out", "a.csv"]
    result = python("-X", "importtime", *command, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    heavy = {"sklearn", "lightgbm", "matplotlib", "torch._dynamo", "scipy.optimize"}
    assert not heavy & set(result.stderr.split())


def test_an_explanation_agrees_with_the_runs_hypergraph(lfh, fitted):
    model, run, _ = fitted
    found = model.explain("p7")
    assert found["effect"].abs().is_monotonic_decreasing
    written = pd.read_csv(run / "hyperedges.csv").query("master == 'p7'")
    members = found[found["stage"] == "spreading"]
    both = members.merge(written, on=["hyperedge_type", "member"], validate="1:1")
    assert len(both) == len(members) > 0
    assert list(both["coefficient_x"]) == pytest.approx(list(both["coefficient_y"]), abs=1e-5)
    code, output = lfh("explain", run, "p7")
    assert code == 0
    assert output.out.startswith(f"paper p7: {rows_of(run / 'predictions.csv')[7]['prediction']},")
    assert (
        "{effect:+.3f}  paper {member}, whose {source} is {says}\n".format(**members.iloc[0])
        in output.out
    )


def test_explain_finds_other_types_and_new_rows(lfh, fitted):
    run = fitted[1]
    assert lfh("explain", run, "a3")[1].out.startswith("authors a3\n")
    assert_refused(lfh("explain", run, "n1"), "no node has the id 'n1'")
    assert_refused(lfh("explain", run, "p1", "--type", "autor"), "no node type 'autor'")
    papers(3, prefix="n").to_csv("new.csv", index=False)
    assert lfh("explain", run, "n1", "--data", "new.csv")[1].out.startswith("paper n1: ")
