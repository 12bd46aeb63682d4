import json

import networkx
import numpy as np
import pytest
import torch

from lfh_ext.data import TableEncoding, read_graph

NONE = -777.0


def weights(graph):
    ends = zip(*(graph.ids_of(side).tolist() for side in graph.edge_index), strict=True)
    return dict(zip(ends, graph.edge_weight.nan_to_num(NONE).tolist(), strict=True))


@pytest.fixture
def shop(write):
    def shop(header, rows="a,x,2\na,y,\nb,x,-1.5\na,x,3\n", folder="shop"):
        write("id,label\na,up\nb,down\n", f"{folder}/user.csv")
        write("id\nx\ny\n", f"{folder}/item.csv")
        write(header + rows, f"{folder}/buys_edges.csv")
        return folder

    return shop


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("user,item,Weight\n", {}),
        ("user,item,ratings\n", {}),
        ("user,item,eur\n", {"weight": "eur"}),
        ("", {}),
    ],
)
def test_an_edge_table_gives_its_weights_to_labels(shop, header, options):
    dataset = read_graph(shop(header), **options)
    assert weights(dataset.graph) == {("a", "x"): 5, ("a", "y"): NONE, ("b", "x"): -1.5}
    assert "3 weighted edges" in dataset.summary
    settings, arrays = dataset.encoding.to_store()
    assert TableEncoding.from_store(json.loads(json.dumps(settings)), arrays) == dataset.encoding


def test_columns_that_are_not_taken_for_weights(shop):
    assert read_graph(shop("user,item,eur\n")).graph.edge_weight is None
    assert read_graph(shop("user,item,weight\n"), ignore="weight").graph.edge_weight is None
    assert read_graph(shop("", "a,x,1700000000\nb,y,1700000009\n")).graph.edge_weight is None
    stray = shop("user,item,weight\n", "a,x,1\na,y,2\nb,x,lots\n")
    with pytest.raises(ValueError, match="row 4: 'lots' is not a number; `ignore='weight'`"):
        read_graph(stray)
    assert read_graph(networkx.karate_club_graph(), ignore="weight").graph.edge_weight is None


def test_the_weights_of_arrays_hif_and_networkx(write):
    np.savez("a.npz", y=[0, 1], edge_index=[[0, 1], [1, 1]], edge_weight=[2, np.nan], n=[[4], [5]])
    assert weights(read_graph("a.npz").graph) == {(0, 1): 2, (1, 1): NONE}
    assert weights(read_graph("a.npz", weight="n").graph) == {(0, 1): 4, (1, 1): 5}
    np.savez("a.npz", y=[0, 1], edge_index=[[0], [1]], edge_weight=[2, 3])
    with pytest.raises(ValueError, match=r"edge_weight holds .* \[2\]; expected 1 numbers"):
        read_graph("a.npz")
    np.savez("h.npz", y=[0, 1], hyperedge_index=[[0, 1], [7, 7]], incidence_weight=[2, 3])
    members = [{"node": n, "edge": 7, "weight": n + 2} for n in (0, 1)]
    for name in ("h.npz", write(json.dumps({"incidences": members}), "h.json")):
        assert weights(read_graph(name).graph) == {(0, 7): 2, (1, 7): 3}
    network = networkx.DiGraph([(0, 1, {"weight": 4, "eur": 9}), (1, 2, {})])
    assert weights(read_graph(network).graph) == {(0, 1): 4, (1, 2): 1}
    assert weights(read_graph(network, weight="eur").graph) == {(0, 1): 9, (1, 2): NONE}


def test_the_weights_and_times_of_pyg():
    data = pytest.importorskip("torch_geometric").data.HeteroData()
    data["a"].update({"y": torch.tensor([0, 1]), "year": torch.tensor([2001, 1999])})
    ratings, eur = torch.tensor([[5], [1]]), torch.tensor([7.5, 8])
    index = torch.tensor([[0, 1], [1, 0]])
    data["a", "rates", "a"].update({"edge_index": index, "edge_attr": ratings, "eur": eur})
    data["a", "is", "a"].edge_index = torch.tensor([[0], [0]])
    assert weights(read_graph(data).graph) == {(0, 1): 5, (1, 0): 1, (0, 0): NONE}
    graph = read_graph(data, weight="eur", time="year").graph
    assert (graph.edge_weight[:2].tolist(), graph.times.tolist()) == ([7.5, 8], [2001, 1999])
    with pytest.raises(ValueError, match="has no attribute 'usd'"):
        read_graph(data, weight="usd")
