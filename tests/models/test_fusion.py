"""Relations, path features, and the pairwise layers."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from lfh_ext import Graph
from lfh_ext.data import generate_graph
from lfh_ext.encoding import Encoder
from lfh_ext.encoding.components import principal_components
from lfh_ext.encoding.paths import MOST_PATHS, PathBlock, paths_into
from lfh_ext.graph.relations import Relation, Relations, Schema
from lfh_ext.nn import CrossRelationConv, GATConv, GCNConv, HGTConv, RelationalConv
from tests.kernels.cases import assert_near


@pytest.fixture
def relations():
    graph = generate_graph((12, 8, 3))
    return Relations.of(replace(graph, edge_index=graph.edge_index.unique(dim=1)))


def means_matrix(inc):
    return F.normalize(inc.to_sparse().to_dense().T.double(), p=1)


def test_relational_conv_averages_each_relation():
    edges = torch.tensor([[2, 3, 2, 0], [0, 0, 0, 2]])
    graph = Graph({"a": 2, "b": 2}, torch.ones(4, 1), edges, torch.tensor([5, 5, 9, 1]))
    relations = Relations.of(graph)
    # Only type 5 has an edge without a reverse, so only it is implied the other way round.
    assert relations.schema.relations == (
        Relation(0, 1, 1, False),
        Relation(0, 1, 5, True),
        Relation(1, 0, 5, False),
        Relation(1, 0, 9, False),
    )
    layer = RelationalConv(1, relations.schema)
    for linear in layer.linear.maps:
        linear.weight.data = torch.tensor([[1.0, 100.0, 10000.0]])
    out = layer(torch.tensor([[1.0], [2.0], [10.0], [30.0]]), relations)
    assert out.flatten().tolist() == [1 + 2000 + 100000, 2, 10 + 100 + 10000, 30 + 10000]


@pytest.mark.parametrize("trained_on", ["one way", "both ways"])
def test_a_new_graph_may_give_its_edges_either_way_round(trained_on):
    edges = torch.tensor([[0, 1, 1], [2, 2, 3]])
    ways = {"one way": edges, "other way": edges.flip(0)}
    ways["both ways"] = torch.cat(list(ways.values()), dim=1)
    graphs = {name: Graph({"a": 2, "b": 2}, torch.ones(4, 1), e) for name, e in ways.items()}
    expected = Relations.of(graphs[trained_on])
    for graph in graphs.values():
        found = Relations.of(graph, expected.schema)
        assert [inc.to_groups() for inc in found.incidences] == [
            inc.to_groups() for inc in expected.incidences
        ]
    with pytest.warns(UserWarning, match="training saw no edges of"):
        Relations.of(replace(graphs["one way"], edge_index=edges % 2), expected.schema)


def test_edge_types_may_be_any_numbers():
    types = torch.tensor([-5, 2**62])
    graph = Graph({"a": 1, "b": 1, "c": 1}, torch.ones(3, 1), torch.tensor([[0, 0], [2, 2]]), types)
    assert {kind.edge_type for kind in Relations.of(graph).schema.relations} == {-5, 2**62}


def test_gcn_and_gat_equal_pygs(relations, torch_device):
    pyg = pytest.importorskip("torch_geometric.nn")
    x = torch.randn(23, 8).double()
    gcn, theirs_gcn = GCNConv(8).double(), pyg.GCNConv(8, 8).double()
    gat, theirs_gat = GATConv(8, 2).double(), pyg.GATConv(8, 4, 2).double()
    theirs_gcn.lin.weight.data, theirs_gat.lin.weight.data = gcn.linear.weight, gat.linear.weight
    theirs_gat.att_dst.data, theirs_gat.att_src.data = gat.attention[:, None]
    expected = [
        layer(x, relations.edge_index).to(torch_device) for layer in (theirs_gcn, theirs_gat)
    ]
    moved = (x.to(torch_device), relations.to(torch_device))
    assert_near([layer.to(torch_device)(*moved) for layer in (gcn, gat)], expected, 1e-9)


def test_hgt_equals_its_formula(relations):
    layer, x = HGTConv(6, 2, relations.schema).double(), torch.randn(23, 6).double()
    for parameter in layer.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    by_type, starts = x.split(relations.counts), relations.starts
    query, key, value = (f(by_type).view(23, 2, 3) for f in (layer.query, layer.key, layer.value))
    messages = [[] for _ in x]
    for r, (kind, inc) in enumerate(
        zip(relations.schema.relations, relations.incidences, strict=True)
    ):
        for source, target in inc.hyperedge_index.T.tolist():
            s, t = source + starts[kind.source], target + starts[kind.target]
            logit = torch.einsum("hd,hde,he->h", key[s], layer.key_maps[r], query[t])
            sent = torch.einsum("hd,hde->he", value[s], layer.value_maps[r])
            messages[t].append((logit * layer.priors[r].flatten() / 3**0.5, sent))
    attended = torch.zeros_like(query)
    for node, received in enumerate(messages):
        if received:
            logits, sent = map(torch.stack, zip(*received, strict=True))
            attended[node] = (logits.softmax(0)[:, :, None] * sent).sum(0)
    expected = layer.out(F.gelu(attended.flatten(1)).split(relations.counts))
    assert_near([layer(x, relations)], [expected], 1e-9)


def test_cross_relation_conv_is_a_convolution_and_samples_only_in_training(relations):
    layer = CrossRelationConv(4, relations.schema, kernels=5, samples=2).double().eval()
    x = torch.randn(23, 4).double()
    by_type, into = x.split(relations.counts), relations.schema.into(0)
    sources = [by_type[relations.schema.relations[r].source] for r in into]
    means = [means_matrix(relations.incidences[r]) @ s for r, s in zip(into, sources, strict=True)]
    filters = layer.convolutions[0].weight.view(2, 5, 4).permute(1, 2, 0)
    windows = F.conv1d(torch.stack([by_type[0], *means], dim=2), filters, padding=1)
    expected = layer.out.maps[0](F.max_pool1d(windows, 2).mT.flatten(1))
    assert_near([layer(x, relations)[:12]], [expected], 1e-9)
    assert not torch.allclose(layer.train()(x, relations), layer.eval()(x, relations))


@pytest.mark.parametrize("columns", [5, 200])
def test_principal_components_match_the_svd_and_drop_what_is_not_there(columns):
    rows = torch.randn(300, 3) * torch.tensor([9.0, 3, 1]) @ torch.randn(3, columns) + 2
    axes, spreads = principal_components(rows.matmul, rows.T.matmul, columns, 4)
    _, values, expected = torch.linalg.svd(rows - rows.mean(0), full_matrices=False)
    torch.testing.assert_close(spreads, values[:3] / values[0], atol=1e-3, rtol=0)
    torch.testing.assert_close((expected[:3] @ axes).abs(), torch.eye(3), atol=1e-2, rtol=0)
    same = torch.ones(300, columns)
    assert principal_components(same.matmul, same.T.matmul, columns, 4)[0].shape == (columns, 0)


@pytest.mark.parametrize("features", [None, torch.randn(12, 5)])
def test_a_path_block_keeps_the_geometry_of_the_paths_means(relations, features):
    path = next(p for p in paths_into(relations.schema, 0, 2) if len(p) == 2)
    first, second = (means_matrix(relations.incidences[r]).float() for r in path)
    means = first @ second @ (torch.eye(12) if features is None else features)
    means = means - means.mean(0)
    rows = PathBlock.fit(relations, path, features, False).apply(relations, features, None)
    expected = means @ means.T / means.square().sum(1).mean()
    torch.testing.assert_close(rows @ rows.T, expected, atol=1e-3, rtol=0)


def test_paths_are_bounded_but_every_relation_is_read():
    few, many = (Schema(1, tuple(Relation(0, 0, r, False) for r in range(n))) for n in (3, 20))
    assert len(paths_into(few, 0, 3)) == MOST_PATHS
    assert paths_into(many, 0, 3) == [(), *[(r,) for r in range(20)]]


def test_encoding_ignores_units_and_layout_and_survives_its_state():
    graph = generate_graph((60, 40, 4))
    rescaled = graph.features.to_dense().double() * torch.logspace(-9, 9, 300)
    encoder, inputs = Encoder.fit(graph, [0], 3, 16, False)
    others = [
        Encoder.fit(replace(graph, features=rescaled), [0], 3, 16, False)[1],
        Encoder.from_state(*encoder.state())(graph),
    ]
    for other in others:
        torch.testing.assert_close(other.features[0].values, inputs.features[0].values)
        for mine, theirs in ((inputs.paths[0], other.paths[0]), (inputs.content, other.content)):
            torch.testing.assert_close(theirs @ theirs.T, mine @ mine.T, atol=1e-2, rtol=0)


def test_scaling_keeps_the_size_of_a_lone_rare_count():
    features = torch.zeros(20, 1)
    features[:3, 0] = torch.tensor([5.0, 500, 50000])
    graph = Graph({"row": 20}, features, torch.empty(2, 0, dtype=torch.long))
    assert Encoder.fit(graph, [0], 3, 8, False)[1].features[0].values.diff().min() > 0.5
