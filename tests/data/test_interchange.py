"""HIF, and other libraries' graphs."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from lfh_ext import Incidence, data
from lfh_ext.data import NamedHypergraph, read_graph, read_groups, read_hif, write_hif

from .conftest import OPTIONS, as_csv, named_edges


def contents(h):
    """Everything by its id, so that order does not matter."""

    def listed(values, count):
        return [1.0] * count if values is None else values.tolist()

    nodes, edges = h.incidence.hyperedge_index.numpy()
    ends = h.node_ids[nodes].tolist(), h.edge_ids[edges].tolist()
    return (
        dict(zip(h.node_ids.tolist(), listed(h.node_weight, len(h.node_ids)), strict=True)),
        dict(zip(h.edge_ids.tolist(), listed(h.edge_weight, len(h.edge_ids)), strict=True)),
        Counter(zip(*ends, listed(h.weight, len(nodes)), strict=True)),
    )


@pytest.fixture
def awkward():
    """As many nodes as hyperedges; one isolated, one empty and last, one repeated; shared ids."""
    return NamedHypergraph(
        Incidence.from_groups([[1, 0], [0, 1], [2, 1], []], 4),
        ["007", 7, "Zoë", "alone"],
        [7, "again", "e", "empty"],
        weight=torch.tensor([0.5, 2, 3, 4, -1, 0]),
        node_weight=torch.tensor([1, 2, 3, 0.25]),
        edge_weight=torch.tensor([5, 6, 0, 8.0]),
    )


@pytest.mark.parametrize("peer", ["hif", "pyg", "networkx", "xgi", "dhg"])
def test_ids_isolated_nodes_empty_hyperedges_and_weights_survive(awkward, peer, tmp_path):
    if peer == "hif":
        write_hif(awkward, converted := tmp_path / "a.json")
    else:
        pytest.importorskip("torch_geometric" if peer == "pyg" else peer)
        converted = getattr(data, f"to_{peer}")(awkward)
    assert contents(read_groups(converted)) == contents(awkward)
    assert read_graph(converted).graph.node_counts == {"node": 4, "hyperedge": 4}


def test_verdicts_on_hif_are_the_schemas_and_valid_files_round_trip(datasets, tmp_path):
    jsonschema = pytest.importorskip("jsonschema")
    schema = jsonschema.Draft7Validator(json.loads((datasets / "hif/hif_schema.json").read_text()))
    for number, node in enumerate(["1.0", "true", "null", "1e400", "12345678901234567890123"]):
        (tmp_path / f"{number}.hif").write_text(
            f'{{"incidences": [{{"edge": 0, "node": {node}}}]}}'
        )
    verdicts = Counter()
    for path in [*(datasets / "hif").glob("*/*.json"), *tmp_path.glob("*.hif")]:
        is_valid = schema.is_valid(json.loads(path.read_bytes()))
        verdicts[path.parent.name, is_valid] += 1
        if not is_valid:
            with pytest.raises(ValueError, match=r"not valid HIF: \w+"):
                read_hif(path)
            continue
        write_hif(first := read_hif(path), tmp_path / "out.json")
        schema.validate(json.loads((tmp_path / "out.json").read_bytes()))
        again = read_hif(tmp_path / "out.json")
        assert contents(again) == contents(first)
        for name in (
            "node_attributes",
            "edge_attributes",
            "incidence_attributes",
            "metadata",
            "network_type",
        ):
            assert getattr(again, name) == getattr(first, name)
        assert np.array_equal(again.direction, first.direction)
    assert (verdicts["HIF-compliant", True], verdicts["HIF-non-compliant", False]) == (15, 16)


def test_directions_survive_xgi(datasets):
    pytest.importorskip("xgi")
    first = read_hif(datasets / "hif/datasets/e-coli.json")
    again = read_graph(converted := data.to_xgi(first)).graph
    assert again.edge_index.shape[1] == 513
    assert (
        sum(len(converted.edges.head(e)) for e in converted.edges) == (first.direction == 1).sum()
    )


def test_attributes_in_hif_are_read_as_columns(write):
    nodes = [
        {"node": n, "attrs": {"Kind": k, "age": a}} for n, k, a in [(1, "x", 3), ("b", "y", 4.5)]
    ]
    text = json.dumps({"nodes": nodes, "incidences": [{"edge": "e", "node": n} for n in (1, 2)]})
    graph = read_graph(write(text, "a.json"), label="kind").graph
    assert graph.ids.tolist() == [1, "b", 2, "e"]
    assert (graph.labels.tolist(), graph.class_names) == ([0, 1, -1, -1], ("x", "y"))
    assert graph.features.to_dense()[:, 0].tolist() == [3, 4.5, 3.75, 0]


@pytest.mark.parametrize("peer", ["pyg", "networkx"])
def test_a_typed_graph_survives(write, peer):
    pytest.importorskip("torch_geometric" if peer == "pyg" else peer)
    text = as_csv().replace("long", "train").replace("short", "test")
    graph = read_graph(write(text), OPTIONS, split="kind").graph
    weights = graph.edge_index[0].double()
    again = read_graph(getattr(data, f"to_{peer}")(replace(graph, edge_weight=weights)))
    assert again.graph.node_counts == graph.node_counts
    assert again.graph.ids.tolist() == graph.ids.tolist()
    assert again.graph.class_names == graph.class_names
    assert named_edges(again.graph) == named_edges(graph)
    assert torch.equal(again.graph.edge_weight, again.graph.edge_index[0].double())
    assert torch.equal(again.graph.features.to_dense().double(), graph.features.to_dense())
    assert torch.equal(again.graph.labels, graph.labels)
    assert all(map(torch.equal, again.graph.split, graph.split))


def test_graphs_made_by_the_peers_themselves():
    networkx, pyg = pytest.importorskip("networkx"), pytest.importorskip("torch_geometric")
    club = read_graph(networkx.karate_club_graph(), label="club")
    assert (club.graph.class_names, club.graph.features.shape) == (("Mr. Hi", "Officer"), (34, 0))
    assert club.graph.edge_weight.sum() == 231
    women = read_groups(networkx.davis_southern_women_graph())
    assert (len(women.node_ids), len(women.edge_ids), women.incidence.nnz) == (18, 14, 89)
    plain = pyg.datasets.KarateClub()[0]
    back = data.to_pyg(read_graph(plain))
    assert type(back) is pyg.data.Data
    assert all(torch.equal(back[name], value) for name, value in plain)
    with pytest.raises(TypeError, match="the data is a list"):
        read_graph([])
