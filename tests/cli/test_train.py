"""The `lfh` command, on good and bad files."""

import csv
import json
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import torch

from lfh_ext.data import generate_graph
from tests.commands import assert_refused, python


@pytest.fixture
def arrays():
    graph = generate_graph((60, 30, 3))
    x = scipy.sparse.csr_array(graph.features.to_dense().numpy())
    return {
        "node_type": graph.node_type.numpy().astype(np.int8),
        "node_type_names": np.array(list(graph.node_counts)),
        **{
            f"x_{part}": np.array(getattr(x, part))
            for part in ("data", "indices", "indptr", "shape")
        },
        "edge_index": graph.edge_index.numpy().astype(np.int32),
        "y": graph.labels.numpy().astype(np.int16),
        "train_idx": np.arange(30),
        "val_idx": np.arange(30, 40),
        "test_idx": np.arange(40, 55),
    }


def rows(folder):
    with Path(folder, "predictions.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def test_without_data_it_says_so_and_each_run_gets_a_fresh_folder(lfh):
    for _ in range(2):
        code, output = lfh("train", "--epochs", "2")
        assert code == 0
    assert "generated graph" in output.out + output.err
    assert "epoch 1/2" in output.err
    assert [len(rows(folder)) for folder in Path("runs").iterdir()] == [900, 900]


@pytest.mark.parametrize("model", ["lfh", "fusion"])
def test_predictions_cover_the_labelled_type_and_match_the_scores(lfh, arrays, model):
    arrays["y"] = np.where(np.arange(93) < 55, arrays["y"] * 10, -1)
    code, output = lfh(
        "--out", "a/b", "--model", model, arrays=arrays | {"extra": np.array([print])}
    )
    assert code == 0
    table, found = rows("a/b"), metrics("a/b")
    chances = [f"probability_{name}" for name in (0, 10, 20)]
    assert list(table[0]) == ["id", "type", "prediction", "confidence", *chances]
    assert [(row["id"], row["type"]) for row in table] == [(str(i), "paper") for i in range(60)]
    assert all(row["confidence"] == row[f"probability_{row['prediction']}"] for row in table)
    right = np.mean([int(table[i]["prediction"]) == arrays["y"][i] for i in arrays["test_idx"]])
    assert found["test"]["micro_f1"] == pytest.approx(right)
    assert "Task: classification, as the label holds 3 classes" in output.err
    assert re.match(r"LFH (beat|lost to|is level with) ", output.out)
    for name, key in (("macro-F1", "macro_f1"), ("AUC", "auc"), ("log loss", "log_loss")):
        shown = (f"{one['test'][key]:.4f}" for one in (found, found["baseline"], found["simplest"]))
        assert re.search(r"\n{} +{} +{} +{}\n".format(name, *shown), output.out)
    assert (found["hypergraph"] is None) == (model == "fusion")


def test_the_labels_choose_the_task_unless_it_is_named(lfh, arrays):
    fractions = arrays | {"y": np.where(arrays["y"] < 0, np.nan, arrays["y"] + 0.5)}
    whole = arrays | {"y": fractions["y"] - 0.5}
    code, output = lfh("--out", "chosen", "--model", "fusion", arrays=fractions)
    assert "Task: regression, as the label holds numbers, from 0.50 to 2.50" in output.err
    assert (code, list(rows("chosen")[0])[2:]) == (0, ["prediction", "lower", "upper"])
    lfh("--out", "named", "--model", "fusion", "--task", "regression", arrays=whole)
    assert metrics("named")["test"]["rmse"] == pytest.approx(metrics("chosen")["test"]["rmse"], 0.1)
    for _ in range(2):  # The second replaces the command's own answers.
        assert lfh("predict", "named", "graph.npz", "--out", "answers.csv")[0] == 0


def test_the_large_files_are_options(lfh, arrays):
    large = {"attention.csv", "embeddings.csv", "hyperedges.csv"}
    for options, expected in (
        (["--hyperedges", "--no-embeddings"], large - {"embeddings.csv"}),
        (["--hyperedges", "--model", "fusion"], {"embeddings.csv"}),
    ):
        code, output = lfh("--out", "run", "--overwrite", *options, arrays=arrays)
        assert (code, large & {path.name for path in Path("run").iterdir()}) == (0, expected)
    assert "no hyperedges to write for --hyperedges" in output.err


def test_other_spellings_of_one_graph_give_the_same_predictions(lfh, arrays):
    # The same nodes with the types interleaved; within a type they keep their order.
    order = np.argsort(np.concatenate([np.linspace(0, 1, n) for n in (60, 30, 3)]), kind="stable")
    place = np.argsort(order)
    x = scipy.sparse.csr_array((arrays["x_data"], arrays["x_indices"], arrays["x_indptr"]))[order]
    other = arrays | {
        **{
            name: place[arrays[name]] for name in ("edge_index", "train_idx", "val_idx", "test_idx")
        },
        **{"x_data": x.data.astype(">i8"), "x_indices": x.indices, "x_indptr": x.indptr},
        "node_type": arrays["node_type"][order].astype(np.uint64),
        "node_type_names": arrays["node_type_names"].astype(bytes),
        "y": arrays["y"][order].astype(float),
    }
    assert lfh("--out", "clean", arrays=arrays)[0] == lfh("--out", "other", arrays=other)[0] == 0
    assert [row | {"id": str(order[int(row["id"])])} for row in rows("other")] == rows("clean")


@pytest.mark.parametrize(
    ("changes", "options", "sizes"),
    [
        ({"test_idx": None}, [], [30, 10, 0]),
        ({"test_idx": np.array([]), "val_idx": None}, [], [27, 3, 0]),
        (dict.fromkeys(["train_idx", "val_idx", "test_idx"]), [], [48, 6, 6]),
        ({}, ["--train-ratio", "0.2"], [12, 6, 42]),
    ],
)
def test_splits(lfh, arrays, changes, options, sizes):
    assert lfh("--out", "run", *options, arrays=arrays | changes)[0] == 0
    assert list(metrics("run")["nodes"].values()) == sizes
    assert (metrics("run")["test"] is None) == (sizes[2] == 0)


def test_the_hypergraph_layout(lfh, arrays):
    changes = {"node_type": None, "edge_index": None, "hyperedge_index": arrays["edge_index"]}
    assert lfh("--out", "run", arrays=arrays | changes)[0] == 0
    assert len(rows("run")) == 93


def test_a_name_that_looks_like_a_formula_stays_text(lfh, arrays):
    lfh("--out", "run", arrays=arrays | {"node_type_names": np.array(['=A1,"é"', "b", "c"])})
    assert rows("run")[0]["type"] == '\'=A1,"é"'


def with_value(array, place, value):
    changed = array.astype(type(value))
    changed[place] = value
    return changed


FAULTS = {
    "missing array y": lambda a: {"y": None},
    "missing array edge_index": lambda a: {"x_data": None, "edge_index": None},
    "edge_index names node 93, which does not exist": lambda a: {
        "edge_index": with_value(a["edge_index"], (1, 4), 93)
    },
    "edge_index names node -1": lambda a: {"edge_index": with_value(a["edge_index"], (0, 4), -1)},
    "edge_index has shape [240, 2]": lambda a: {"edge_index": a["edge_index"].T},
    "edge_type has shape [3]": lambda a: {"edge_type": np.arange(3)},
    "of node 0 is nan": lambda a: {"x_data": with_value(a["x_data"], 0, np.nan)},
    "of node 92 is -inf": lambda a: {"x_data": with_value(a["x_data"], -1, -np.inf)},
    "do not form a CSR matrix": lambda a: {"x_indices": a["x_indices"] + 300},
    "x_indptr decreases": lambda a: {
        "x_indptr": np.array([0, 10**7] + [0] * 92),
        "x_data": np.ones(0),
        "x_indices": np.ones(0),
    },
    "up to 4,194,304 features": lambda a: {"x_shape": np.array([93, 2**40])},
    "has no label": lambda a: {"y": with_value(a["y"], 3, -1)},
    "no node has a label": lambda a: {"y": a["y"] * 0 - 1},
    "fewer than two classes": lambda a: {"y": a["y"] * 0},
    "y has shape [93, 2]": lambda a: {"y": np.zeros((93, 2), int)},
    "array y cannot be read": lambda a: {"y": np.array([print] * 93)},
    "node 29 is in both the train and the test split": lambda a: {"test_idx": np.array([50, 29])},
    "node 2 is in the train split twice": lambda a: {"train_idx": np.array([1, 2, 2])},
    "val_idx names node 500": lambda a: {"val_idx": np.array([500])},
    "train_idx is missing": lambda a: {"train_idx": None},
    "node_type_names has 2 names": lambda a: {"node_type_names": np.array(["a", "b"])},
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_arrays_get_one_line(lfh, arrays, message):
    assert_refused(lfh(arrays=arrays | FAULTS[message](arrays)), message)
    assert list(Path().iterdir()) == [Path("graph.npz")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--device", "tpu9"], "device tpu9 cannot be used"),
        (["--device", "cuda:99"], "device cuda:99 cannot be used"),
        (["--train-ratio", "1"], "--train-ratio is 1.0"),
        (["--top", "3"], "--top is not for --task node or regression"),
        (["--task", "link", "--refit"], "--refit is not for --task link"),
        (["--epochs", "0"], "epochs is 0"),
        (["--out", "graph.npz/run"], "graph.npz is not a folder"),
    ],
)
def test_bad_options_get_one_line(lfh, arrays, options, message):
    assert_refused(lfh(*options, arrays=arrays), message)


def test_missing_damaged_and_oversized_files_get_one_line(lfh, arrays, monkeypatch):
    assert_refused(lfh("train", "absent.npz"), "cannot read absent.npz: No such file")
    assert_refused(lfh("train", "."), "it is a folder, but none of these")
    np.savez_compressed("good.npz", **arrays)
    good = Path("good.npz").read_bytes()
    for damaged in (
        b"",
        b"id,label\n",
        good[: len(good) // 2],
        good[:600] + bytes(40) + good[640:],
    ):
        Path("bad.npz").write_bytes(damaged)
        assert_refused(lfh("train", "bad.npz"), "bad.npz: ")
    monkeypatch.setattr("lfh_ext.data.formats.npz.MOST_BYTES", 1000)
    assert_refused(lfh("train", "good.npz"), "the limit is 1,000")


def test_commands_say_what_they_read_and_their_advice_can_be_pasted(lfh):
    rows = [
        f"p{n};{'NA' if n == 9 else 'ab'[n % 2]};café {n % 2};{n if n != 5 else 'v'}"
        for n in range(40)
    ]
    Path("a.csv").write_bytes("\n".join(["id;label;shop;page", *rows]).encode("cp1252"))
    train = [
        "train",
        "a.csv",
        "--link",
        "shop",
        "--epochs",
        "2",
        "--model",
        "fusion",
        "--out",
        "run",
    ]
    assert_refused(lfh(*train), "--encoding cp1252")
    message = lfh(*train, "--encoding", "cp1252")[0]
    assert "--ignore page" in message and "--na-label missing" in message
    code, output = lfh(*train, "--encoding", "cp1252", "--ignore", "page", "--na-label", "missing")
    assert code == 0
    assert output.err.count("a.csv (text, separated by ';'): 40 row, 2 shop nodes") == 1
    Path("b.csv").write_text("id,shop\nq,elsewhere\n", "utf-16")
    code, output = lfh("predict", "run", "b.csv", "--out", "b-answers.csv", "--encoding", "utf-16")
    assert code == 0
    assert "1 node to answer for" in output.err and "unknown to the model" in output.err


def test_a_table_with_nothing_to_learn_from_is_refused(lfh):
    Path("a.csv").write_text("label,name\n" + "".join(f"{n % 2},name {n}\n" for n in range(40)))
    assert_refused(lfh("train", "a.csv"), "nothing to learn from; name columns to read with --link")


def test_running_out_of_memory_gets_one_line(lfh, arrays, monkeypatch):
    monkeypatch.setattr("lfh_ext.training.run_task", lambda *_, **__: torch.empty(2**60))
    assert_refused(lfh(arrays=arrays), "allocate")


def test_a_run_is_replaced_only_when_asked(lfh, arrays):
    lfh("--out", "run", arrays=arrays)
    Path("run/notes.txt").write_text("mine")
    assert_refused(lfh("--out", "run", "--seed", "1", arrays=arrays), "already holds a run")
    assert metrics("run")["seed"] == 0
    assert lfh("--out", "run", "--seed", "1", "--overwrite", arrays=arrays)[0] == 0
    assert metrics("run")["seed"] == 1
    assert Path("run/notes.txt").read_text() == "mine"
    assert lfh("--out", "run", "--task", "link", "--overwrite", arrays=arrays | {"y": None})[0] == 0
    [tensors] = Path("run").glob("*.safetensors")
    tables = ["embeddings.csv", "importances.csv", "links.csv"]
    others = ["metrics.json", tensors.name, "model.json", "notes.txt", "report.html"]
    assert sorted(path.name for path in Path("run").iterdir()) == tables + others


@pytest.mark.parametrize("data", ["data", "data/links.csv"])
def test_a_run_never_replaces_its_input(lfh, data):
    Path("data").mkdir()
    Path("data/links.csv").write_text("source,target\n")
    Path("data/metrics.json").write_text("{}")
    assert_refused(lfh("train", data, "--out", "data", "--overwrite"), "would change the input")


@pytest.mark.parametrize("out", ["old", "new"])
def test_an_interrupt_while_saving_leaves_nothing_half_written(lfh, arrays, monkeypatch, out):
    lfh("--out", "old", arrays=arrays)
    before = {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*[!z]")}
    monkeypatch.setattr("json.dumps", lambda *_, **__: signal.raise_signal(signal.SIGTERM))
    assert lfh("--out", out, "--overwrite", "--seed", "1", arrays=arrays)[0] == 128 + signal.SIGTERM
    assert {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*[!z]")} == before


def test_an_interrupt_between_renames_waits_for_them_all(lfh, arrays, monkeypatch):
    lfh("--out", "run", arrays=arrays)
    replace = Path.replace

    def interrupted(source, target):
        replace(source, target)
        if target.parent == Path("run"):
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Path, "replace", interrupted)
    assert lfh("--out", "run", "--overwrite", "--seed", "1", arrays=arrays)[0] != 0
    assert metrics("run")["seed"] == 1


def test_info_shows_a_forced_instruction_set(tmp_path):
    assert (
        "set: baseline"
        in python("-m", "lfh_ext", "info", cwd=tmp_path, LFH_EXT_ISA="baseline").stdout
    )


def test_help_loads_no_torch_and_the_kernels_nothing_heavy(tmp_path):
    result = python("-X", "importtime", "-m", "lfh_ext", "train", "--help", cwd=tmp_path)
    assert "ratio" in result.stdout
    assert "torch" not in result.stderr
    result = python("-X", "importtime", "-c", "from lfh_ext import kernels", cwd=tmp_path)
    assert result.returncode == 0
    assert not {"scipy", "sklearn", "pandas"} & set(result.stderr.split())
