"""Numeric labels, and the times of labelled rows."""

from decimal import Decimal

import networkx
import numpy as np
import pandas as pd
import pytest
import torch

from lfh_ext.data import read_graph, to_networkx, to_pyg
from lfh_ext.data.label_types import are_shared
from lfh_ext.graph import Graph

NONE = -777.0
ASKS = 'task="regression"` if they are amounts, or `task="node"'


def table(cells, name="y", mark=",", **columns):
    frame = pd.DataFrame({"x": np.arange(len(cells)) % 3, name: cells, **columns})
    return frame.to_csv(index=False, sep=mark)


def by_row(dataset, name="values"):
    return getattr(dataset.graph, name)[dataset.rows].nan_to_num(NONE).tolist()


@pytest.mark.parametrize(
    ("cells", "mark"),
    [
        (["1250.5", "-2", "", "0.25"], ","),
        (["1.250,5", "-2", "NA", "0,25"], ";"),
        (["$1,250.50", "($2.00)", "n/a", "25%"], ","),
        (["1 250,50 €", "\u22122,00 €", "-", "0,25 €"], "\t"),
    ],
)
def test_fractions_are_numbers_however_they_are_spelt(write, cells, mark):
    dataset = read_graph(write(table(cells, mark=mark)), label="Y")
    assert by_row(dataset) == [1250.5, -2, NONE, 0.25]
    assert (dataset.graph.labels, dataset.label_name) == (None, "y")
    assert "label, numbers from -2 to 1,250.5; 3 rows have one, 1 are to predict" in dataset.account
    assert dataset.encoding.feature_columns("row") == {"x": range(1)}


def test_decimals_are_the_numbers_that_were_typed():
    frame = pd.DataFrame({"label": [Decimal("570.31"), Decimal("0.07")]})
    assert by_row(read_graph(frame)) == [570.31, 0.07]


def test_rows_share_classes_and_not_prices():
    r = np.random.default_rng(0)
    prices = np.round(np.exp(r.normal(5, 0.7, 40_000)))
    prices = np.where(r.random(len(prices)) < 0.9, np.round(prices, -1), prices)
    skewed = r.choice(400, 20_000, p=(p := 1 / np.arange(1, 401) ** 1.2) / p.sum())
    classes = [[0, 1, 2], [3, 7], r.integers(67, size=200), r.integers(400, size=8000) * 7, skewed]
    assert all(map(are_shared, classes))
    amounts = [
        prices,
        prices[:200],
        r.integers(300, size=1500),
        r.integers(18, 90, 200),
        [5, 9, 12],
    ]
    assert not any(map(are_shared, amounts))


@pytest.mark.parametrize("name", ["price", "label"])
def test_whole_numbers_that_rows_do_not_share_need_a_task(write, name):
    prices = [100 + 7 * n for n in range(30)]
    path, options = write(table(prices, name)), {"label": "price"} if name == "price" else {}
    with pytest.raises(ValueError, match=f"has 30 different whole numbers in 30 labels.*{ASKS}"):
        read_graph(path, **options)
    assert by_row(read_graph(path, label_type="numbers", **options)) == prices
    assert len(read_graph(path, label_type="classes", **options).graph.class_names) == 30
    assert read_graph(path, labelled=False, **options).graph.labels is None


def test_shared_whole_numbers_and_lists_stay_classes(write):
    def names(cells, **options):
        return read_graph(write(table(cells)), label="y", **options).graph.class_names

    assert names([1.0, 2.0, None, 1.0]) == ("1", "2")
    assert names(["1", "2", "1", "other"]) == ("1", "2", "other")
    assert names(["1.5", "2", "2"], label_type="classes") == ("1.5", "2")
    assert names(["1", "2", "1;2", "2"]) == ("1", "2")
    pairs = ["1", "2", "1,2", "2,3", "3", "2,1"]
    with pytest.raises(ValueError, match="row 4: '1,2' may be a number or two classes"):
        names(pairs)
    assert (names(pairs, separator=","), names(pairs, decimal="comma")) == (("1", "2", "3"), None)
    assert names(["1", "2"] * 700 + ["1,2"], separator=",") == ("1", "2")
    german = write(table(["7,5", "6,25", "8"], mark=";", cast=["a,b", "b", "a"]), "de.csv")
    assert by_row(read_graph(german, label="y", link="cast", separator=",")) == [7.5, 6.25, 8]
    ages = read_graph(write(table([*range(20, 35)] * 3)), label="y")
    assert 'if they are amounts, give `task="regression"`' in ages.notices[-1]


@pytest.mark.parametrize(
    ("cells", "label_type", "message"),
    [
        (["1.5", "2", "ask", "3"], None, "row 4: 'ask' is not a number, unlike most labels"),
        (["1.5", "2", "-inf", "3"], None, "row 4: '-inf' is not a (finite )?number"),
        (["1.5", "2", "1e999", "3"], None, "row 4: '1e999' is not a finite number"),
        (["up", "down"], "numbers", "row 2: 'up' is not a number; a regression needs numbers"),
        (["1.5", "", "1.5"], None, "is the only value"),
        (["", "NA"], "numbers", "no row has a label"),
    ],
)
def test_faulty_numeric_labels(write, cells, label_type, message):
    with pytest.raises(ValueError, match=message):
        read_graph(write(table(cells)), label="y", label_type=label_type)


def test_test_rows_do_not_change_how_training_labels_are_read(write):
    def read(cells):
        return read_graph(write(table(cells, split=["train", "train", "val", "test"])), label="y")

    assert read(["1", "2.0", "2", "2.5"]).graph.class_names[:2] == ("1", "2")
    assert by_row(read(["1.5", "2", "2", "7"])) == [1.5, 2, 2, 7]
    assert by_row(read(["1.250", "2.125", "3.500", "7,5"])) == [1.25, 2.125, 3.5, 7.5]
    with pytest.raises(ValueError, match="row 5: 'high' is not a number"):
        read(["1.5", "2", "2", "high"])


@pytest.mark.parametrize("source", ["graph", "hypergraph", "pyg"])
def test_arrays_of_labels(write, source):
    def read(y, label_type=None, **split):
        y, index = np.array(y), np.array([[0, 1], [1, 0]])
        if source == "pyg":
            data = pytest.importorskip("torch_geometric").data.Data(y=torch.tensor(y))
            for name, nodes in split.items():
                data[name.replace("idx", "mask")] = torch.tensor(np.isin(range(len(y)), nodes))
        else:
            name = "edge_index" if source == "graph" else "hyperedge_index"
            np.savez(data := "a.npz", y=y, **{name: index}, **split)
        graph = read_graph(data, label_type=label_type).graph
        if graph.values is None:
            return "classes", graph.labels[: len(y)].tolist()
        return "numbers", graph.values[: len(y)].nan_to_num(NONE).tolist()

    assert read([[0.5], [np.nan], [-1]]) == ("numbers", [0.5, NONE, -1])
    assert read([0.0, np.nan, -1, 1]) == ("classes", [0, -1, -1, 1])
    assert read([500, 9, 70]) == ("classes", [500, 9, 70])
    assert read([500, 9, 70], "numbers") == ("numbers", [500, 9, 70])
    assert read([0.5, -1, 2], "numbers") == ("numbers", [0.5, -1, 2])
    for arguments, message in (
        ([[500.0, 9, 70]], ASKS),
        ([[0.5, 1], "classes"], "y is 0.5 at node 0; expected whole numbers"),
        ([[0.5, np.inf]], "y is inf at node 1"),
        ([[0.5, -1, 2]], "if it means no label, write NaN"),
        ([[5, -1, 2], "numbers"], "save y as floats"),
        ([[[0, 1], [1, 1]], "numbers"], "a regression needs one number"),
    ):
        with pytest.raises(ValueError, match=message):
            read(*arguments)
    with pytest.raises(ValueError, match=r"y is 0\.5 at node 2"):
        read([0, 1, 0.5], train_idx=[0, 1], test_idx=[2])


@pytest.mark.parametrize("convert", [to_networkx, to_pyg])
def test_numeric_labels_survive_a_peer_and_a_graph_says_what_its_labels_are(convert):
    if convert is to_pyg:
        pytest.importorskip("torch_geometric")
    edges = {("a", "to", "b"): [[0, 1], [0, 0]]}
    graph = Graph.from_types({"a": 3, "b": 1}, edges, values={"a": [0.5, np.nan, 7]})
    assert read_graph(convert(graph)).graph.values.nan_to_num(NONE).tolist() == [0.5, NONE, 7, NONE]
    with pytest.raises(ValueError, match="labels of the graph are numbers"):
        read_graph(graph, label_type="classes")
    with pytest.raises(ValueError, match="labels of the graph are classes"):
        read_graph(Graph.from_types({"a": 2}, {}, labels={"a": [0, 1]}), label_type="numbers")


DAY = 86_400_000


@pytest.mark.parametrize(
    ("cells", "times"),
    [
        (["1970-01-14", "", "1970-01-01"], [13 * DAY, NONE, 0]),
        (["14.01.1970", "NA", "01.01.1970"], [13 * DAY, NONE, 0]),
        (["1970-02", "", "1970-01"], [31 * DAY, NONE, 0]),
        (["1970Q2", "", "1970-Q1"], [90 * DAY, NONE, 0]),
        (["1970-W03", "", "1970-W01"], [14 * DAY, NONE, 0]),
        (["2021", "", "1999.5"], [2021, NONE, 1999.5]),
    ],
)
def test_the_times_of_rows(write, cells, times):
    dataset = read_graph(write(table(list("aba"), day=cells)), label="y", time="Day")
    assert (by_row(dataset, "times"), dataset.times_are_dates) == (times, times[0] != 2021)
    assert f"time, from {cells[2]} to {cells[0]}, 1 empty" in dataset.account


def test_times_stay_a_feature_unless_ignored_and_their_faults_are_named(write):
    def columns(**options):
        return list(
            read_graph(path, label="y", time="t", **options).encoding.feature_columns("row")
        )

    path = write(table(list("aba"), t=[5, 9, 7], u=["1", "2", "soon"], v=[""] * 3))
    assert (columns(only="x"), columns(ignore="t,u")) == (["t", "x"], ["x"])
    for options, message in (
        ({"time": "u"}, "row 4: 'soon' is not a number or a date"),
        ({"time": "v"}, "no row has a time"),
        ({"time": "when"}, "there is no column 'when'"),
        ({"time": "t", "label": None}, "or that have a `label=`"),
        ({"time": "t", "label": "t", "label_type": "numbers"}, "as `label=` and as `time=`"),
    ):
        with pytest.raises(ValueError, match=message):
            read_graph(path, **{"label": "y", "ignore": "u"} | options)


def test_the_times_of_arrays_and_attributes(write):
    days = np.array(["1970-01-03", "NaT", "1970-01-02"], "datetime64[D]")
    arrays = {
        "y": [-1, 0, 1],
        "node_type": [1, 0, 0],
        "edge_index": [[0], [1]],
        "time": days[:, None],
    }
    np.savez("a.npz", **arrays)
    np.savez("b.npz", **arrays, train_idx=[1, 2])
    for dataset in (read_graph("a.npz"), read_graph("b.npz", time="time")):
        assert dataset.graph.times.nan_to_num(NONE).tolist() == [NONE, DAY, 2 * DAY]
        assert dataset.times_are_dates
    assert read_graph("b.npz").graph.times is None
    with pytest.raises(ValueError, match="missing array when"):
        read_graph("a.npz", time="when")
    network = networkx.Graph()
    network.add_nodes_from([(0, {"label": "a", "year": 2001}), (1, {"label": "b", "year": 1999})])
    assert read_graph(network, time="year").graph.times.tolist() == [2001, 1999]
