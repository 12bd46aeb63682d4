"""Edge lists, graph files, and tables that join by their keys."""

import json

import networkx
import numpy as np
import pandas as pd
import pytest
import torch

from lfh_ext.data import TableEncoding, read_graph

from .conftest import named_edges

PAIRS = [(n, (n + step) % 12) for n in range(12) for step in (2, 5)]


def pairs_of(source, **options):
    graph = read_graph(source, labelled=False, **options).graph
    assert len(graph.counts) == 1
    return {(int(str(a).lstrip("n")), int(str(b).lstrip("n"))) for a, _, b in named_edges(graph)}


def listed(head, row):
    return head + "".join(row.format(a, b, number) + "\n" for number, (a, b) in enumerate(PAIRS))


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("", "{} {}"),
        ("", "n{},n{}"),
        ("", "{},{},0.5"),
        ("", "{} {} {{'weight': 2}}"),
        ("", "n{}\tknows\tn{}"),
        ("Source,Target,Weight\n", "{},{},1"),
        ("node_1,node_2\n", "{},{}"),
        ("citing;cited\n", "n{};n{}"),
        ("id,src,dst\n", "{2},{0},{1}"),
        ("# A graph, directed\n# Nodes: 12 Edges: 24\n# FromNodeId\tToNodeId\n", "{}\t{}"),
        ("% sym unweighted\n% 24 12 12\n", "{}  {} "),
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "only/edges.csv"])
def test_a_bare_edge_list(write, head, row, name):
    assert pairs_of(write(listed(head, row), name).removesuffix("/edges.csv")) == set(PAIRS)


def test_ends_that_may_be_two_types_are_asked_about(write):
    name = write(listed("pupil,club\n", "{},{}"))
    with pytest.raises(ValueError, match=r"format=\"edges\".*source='pupil'.*target='club'"):
        read_graph(name, labelled=False)
    assert pairs_of(name, format="edges") == set(PAIRS)
    two = read_graph(name, labelled=False, source="pupil", target="club")
    assert two.graph.node_counts == {"pupil": 12, "club": 12}
    assert read_graph(name, labelled=False, format="table").graph.node_counts == {"row": 24}


RATINGS = "user,item,rating,time,split\n1,1,4,30,test\n2,1,2,10,train\n1,1,1,20,val\n1,9,5,40,\n"


def test_times_weights_and_split_follow_the_edges(write):
    plain = read_graph(write(RATINGS), labelled=False)
    assert (plain.graph.node_counts, plain.edge_time) == ({"user": 2, "item": 2}, None)
    assert "not used: 'rating', 'time'" in plain.account
    dataset = read_graph(write(RATINGS), labelled=False, time="time", weight="rating")
    assert dataset.graph.edge_index.tolist() == [[0, 0, 1], [2, 3, 2]]
    assert dataset.edge_time.tolist() == [20, 40, 10]
    assert dataset.graph.edge_weight.tolist() == [5, 5, 2]
    assert dataset.edge_split.tolist() == [1, -1, 0]


@pytest.mark.filterwarnings("ignore:.*unknown to the model")
@pytest.mark.parametrize("ends", [{}, {"source": "user", "target": "item"}])
def test_a_side_table_describes_an_end_and_new_rows_are_edges(write, ends):
    write(RATINGS, "log/ratings.csv")
    write("item,year\n1,1990\n2,2000\n", "log/films.csv")
    dataset = read_graph("log", labelled=False, time="time", **ends)
    assert dataset.graph.node_counts == {"item": 3, "user": 2}
    assert dataset.graph.features.to_dense()[:3, 0].tolist() == [1990, 2000, 1995]
    settings, arrays = dataset.encoding.to_store()
    encoding = TableEncoding.from_store(json.loads(json.dumps(settings)), arrays)
    assert encoding == dataset.encoding
    more = encoding.extended(dataset.graph, write("user,item,time\n7,2,50\n1,5,60\n7,1,70\n"))
    assert more.graph.ids_of(more.rows).tolist() == ["7", "1"]
    new = {("7", "ratings", "2"), ("1", "ratings", "5"), ("7", "ratings", "1")}
    assert named_edges(more.graph) == named_edges(dataset.graph) | new
    assert sorted(more.edge_time.nan_to_num(0).tolist()) == [0, 0, 0, 50, 60, 70]
    graph, nodes = encoding.extend(dataset.graph, pd.DataFrame({"user": [2, 8]}))
    assert (graph.ids_of(nodes).tolist(), graph.edge_index.shape[1]) == (["2", "8"], 3)


@pytest.mark.parametrize(
    ("nodes", "head", "row"),
    [
        ("~id,kind:String", "~id,~from,~to,~label\n", "e{2},{0},{1},knows"),
        ("name:ID,kind", ":START_ID(P),since,:END_ID(P)\n", "{0},1999,{1}"),
        ("id,kind", "tie,giver,taker\n", "{2},{0},{1}"),
        ("id,kind", "edge_id,a,b\n", "x{2},{0},{1}"),
        ("id|kind", "Person.id|Person.id|since\n", "{}|{}|1999"),
    ],
)
def test_the_ends_of_an_edge_table_are_found(write, nodes, head, row):
    mark = "|" if "|" in nodes else ","
    write("\n".join([nodes, *(f"{n}{mark}{'ab'[n % 2]}" for n in range(12))]), "g/person.csv")
    write(listed(head, row), "g/knows_edges.csv")
    assert pairs_of("g", label="kind") == set(PAIRS)


@pytest.mark.parametrize("link", [None, "categoryID", "categoryID:categories"])
def test_a_database_is_joined_by_its_keys(write, link):
    write("categoryID,aisle\n1,north\n2,south\n", "db/categories.csv")
    write("productID,categoryID,sold\n1,2,yes\n2,2,no\n3,,no\n", "db/products.csv")
    write("product_id,store_id\n1,s\n3,s\n1,t\n", "db/stock.csv")
    graph = read_graph("db", label="sold", link=link).graph
    assert graph.node_counts == {"categories": 2, "products": 3, "store_id": 2}
    assert named_edges(graph) == {
        *(("1", "categoryID", "2"), ("2", "categoryID", "2")),
        *(("1", "stock", "s"), ("3", "stock", "s"), ("1", "stock", "t")),
    }


def test_labels_in_a_file_of_their_own_join_their_nodes(write):
    write("id,x\na,1.5\nb,2\nc,3\n", "g/nodes.csv")
    write("id,label\nc,up\na,down\n", "g/labels.csv")
    write("source,target\na,b\n", "g/edges.csv")
    graph = read_graph("g").graph
    assert (graph.node_counts, graph.labels.tolist()) == ({"node": 3}, [0, -1, 1])


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml"])
def test_the_files_of_networkx(write, suffix):
    club = networkx.karate_club_graph()
    getattr(networkx, f"write_{suffix}")(club, name := f"club.{suffix}")
    dataset = read_graph(name, label="club")
    assert (dataset.graph.counts, dataset.graph.edge_index.shape[1]) == ([34], 78)
    assert (dataset.graph.class_names, dataset.graph.features.shape[1]) == (
        ("Mr. Hi", "Officer"),
        0,
    )
    assert dataset.graph.edge_weight.sum() == 231
    with pytest.raises(ValueError, match="it is not valid G"):
        read_graph(write("<graph", name))


def test_arrays_without_features_a_matrix_and_linqs(write):
    np.savez("a.npz", edge_index=np.array(PAIRS).T, colours=[1])
    dataset = read_graph("a.npz", labelled=False)
    assert (dataset.graph.features.shape, dataset.graph.edge_index.shape) == ((12, 0), (2, 24))
    assert dataset.notices == ("arrays that are not used: 'colours'",)
    matrix = "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 1\n3 1\n"
    assert pairs_of(write(matrix, "a.mtx")) == {(1, 3), (3, 1)}
    write("7\t0\t1\tred\n5\t1\t0\tblue\n", "cora/a.content")
    write("7\t5\n7\tgone\n", "cora/a.cites")
    graph = read_graph("cora").graph
    assert (named_edges(graph), graph.labels.tolist()) == ({("5", "cites", "7")}, [1, 0])


@pytest.mark.filterwarnings("ignore:Sparse")
def test_pyg_after_to_sparse_tensor_and_with_an_empty_type():
    pyg = pytest.importorskip("torch_geometric")
    data = pyg.data.HeteroData()
    data["a"].x, data["b"].num_nodes, data["none"].num_nodes = torch.eye(2), 3, 0
    data["a", "to", "b"].edge_index = torch.tensor([[0, 1], [2, 0]])
    graph = read_graph(pyg.transforms.ToSparseTensor(layout=torch.sparse_csr)(data)).graph
    assert graph.node_counts == {"a": 2, "b": 3}
    assert named_edges(graph) == {(0, "to", 2), (1, "to", 0)}
