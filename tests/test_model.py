"""LFH against a direct, dense float64 writing of Eqs. 4-17."""

from dataclasses import replace
from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F

from lfh_ext import Graph
from lfh_ext.data import generate_graph
from lfh_ext.models import LFH, Architecture
from lfh_ext.nn import HyperedgeConstruction, RelationalConv, UnitedLoss
from lfh_ext.nn import candidates as search

from .kernels.cases import assert_near


def at_fixed_scale(vector):
    return (vector - vector.mean()) / (vector.var(correction=0) + 1e-5).sqrt()


def objective(p, slaves, target, lam, gamma):
    return lam * (p @ slaves - target).norm() + p.sum() + gamma * p.norm()  # Eqs. 4-6


def coefficients(slaves, target, arch):
    lam, gamma = arch.error_weight, arch.norm_weight
    p = slaves.new_zeros(len(slaves))
    for _ in range(arch.steps if len(slaves) else 0):
        residual = target - p @ slaves
        step = residual.norm() / (lam * slaves.numel())
        p = (p + step * (lam * slaves @ residual / residual.norm() - 1)).relu()
        p = (p * (1 - step * gamma / p.norm()).relu()).clamp(max=1) if p.any() else p
    return p


def dense_lfh(model, graph, nodes, labels, alpha):
    arch, layer = model.architecture, model.attention
    x = model.fusion(graph)  # Eq. 3
    scaled = torch.stack([at_fixed_scale(row) for row in x])
    columns, edge_types, terms = [], [], []
    for kind, (first, last) in enumerate(pairwise(graph.starts)):
        for master in range(len(x)):
            others = [node for node in range(first, last) if node != master]
            target = at_fixed_scale(scaled[master] @ model.construction.theta[kind])
            p = coefficients(scaled[others], target, arch)
            terms.append(objective(p, scaled[others], target, arch.error_weight, arch.norm_weight))
            column = x.new_zeros(len(x))  # Eq. 7
            column[others], column[master] = p, 1
            columns.append(column)
            edge_types.append(kind)
    incidence = torch.stack(columns, dim=1)
    edges = incidence.T @ x / incidence.sum(0)[:, None]  # Eq. 8
    keys = torch.einsum("md,mde->me", edges, layer.key[edge_types]).view(len(edges), arch.heads, -1)
    maps = [layer.query.maps[kind] for kind in graph.node_type.tolist()]
    queries = torch.stack([q(row) for q, row in zip(maps, x, strict=True)]).view(
        len(x), arch.heads, -1
    )
    attention = torch.einsum("nhd,mde,mhe->nmh", queries, layer.theta[edge_types], keys)  # Eq. 11
    attention = attention * layer.mu[edge_types][:, None] / arch.width**0.5
    weights = attention.masked_fill(incidence[:, :, None] == 0, -torch.inf).softmax(dim=1)  # Eq. 13
    z = layer.mlp(torch.einsum("nmh,mhd->nhd", weights, keys).flatten(1))  # Eqs. 14, 15
    logits = model.classifier(z + x if arch.residual else z)
    loss = (1 - alpha) * F.cross_entropy(logits[nodes], labels) + alpha * torch.stack(terms).mean()
    return logits, loss, incidence


@pytest.mark.parametrize("residual", [False, True])
def test_output_loss_and_gradients_equal_the_equations(torch_device, residual):
    graph = generate_graph((9, 6, 1), words=10)
    graph = replace(graph, features=graph.features.double()).to(torch_device)
    arch = Architecture(width=12, heads=3, candidates="all", error_weight=1.0, residual=residual)
    model = LFH(graph, 3, arch).double().to(torch_device).eval()
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    nodes, labels = torch.arange(9), graph.labels[:9].to(torch_device)

    logits, _, hypergraph = model(graph)
    loss = UnitedLoss(0.3)(logits[nodes], labels, hypergraph.loss)
    expected_logits, expected_loss, incidence = dense_lfh(model, graph, nodes, labels, 0.3)
    assert 0.1 < hypergraph.is_member().sum() / hypergraph.candidates.present.sum() < 0.9
    grads, expected_grads = (
        torch.autograd.grad(v, model.parameters()) for v in (loss, expected_loss)
    )
    by_name = dict(zip(dict(model.named_parameters()), grads, strict=True))
    assert all(
        by_name[name].any() for name in ("construction.theta", "attention.theta", "attention.mu")
    )
    learned = hypergraph.incidence.to_sparse(hypergraph.weight).to_dense()
    assert_near(
        [logits, loss, learned, *grads],
        [expected_logits, expected_loss, incidence, *expected_grads],
        1e-9,
    )


def test_each_proximal_step_lowers_the_objective():
    graph, x = generate_graph((40, 30)), torch.randn(70, 8).double()
    layers = [
        HyperedgeConstruction(8, 2, 6, steps, error_weight=1.5).double() for steps in range(8)
    ]
    candidates = layers[0].find_candidates(x, graph)
    results = [layer(x, candidates) for layer in layers]
    assert all(later.loss < earlier.loss for earlier, later in pairwise(results))
    assert results[-1].weight.min() == 0
    assert results[-1].weight.max() == 1


@pytest.mark.parametrize("block", [1, 2**21])
def test_candidates_are_graph_neighbours_and_then_the_nearest(torch_device, monkeypatch, block):
    monkeypatch.setitem(search._SIMILARITIES_AT_ONCE, torch_device.type, block)
    graph = generate_graph((100, 60, 3))
    x = F.layer_norm(torch.randn(163, 16), (16,))
    layer = HyperedgeConstruction(16, 3, candidates=5).to(torch_device)
    found = layer.find_candidates(x.to(torch_device), graph.to(torch_device))
    links = {
        *map(tuple, graph.edge_index.T.tolist()),
        *map(tuple, graph.edge_index.flip(0).T.tolist()),
    }
    similarity = (x @ x.T).tolist()
    for edge, (row, present) in enumerate(
        zip(found.table().cpu(), found.present.cpu(), strict=True)
    ):
        kind, master = divmod(edge, 163)
        others = [node for node in range(*graph.starts[kind : kind + 2]) if node != master]
        others.sort(key=lambda node: ((master, node) not in links, -similarity[master][node]))
        assert row[0] == master
        assert set(row[present].tolist()) == set(others[:5])


def test_relational_conv_averages_each_relation_and_implies_reverse_edges():
    edges = torch.tensor([[2, 3, 2, 0], [0, 0, 0, 2]])
    graph = Graph({"a": 2, "b": 2}, torch.ones(4, 1), edges, torch.tensor([5, 5, 9, 1]))
    x = torch.tensor([[1.0], [2.0], [10.0], [30.0]])
    layer = RelationalConv(1, graph.neighbourhoods.slots)
    for linear in layer.linear.maps:
        linear.weight.data = torch.tensor([[1.0, 100.0, 10000.0]])
    # Node 3's edge has no reverse in the graph, so one is implied, as a relation of its own.
    assert layer(x, graph).flatten().tolist() == [1 + 2000 + 100000, 2, 10 + 100, 30 + 10000]


def test_sparse_and_dense_features_agree_and_new_nodes_get_coefficients():
    graph = generate_graph((30, 20, 4))
    model = LFH(graph, 3).eval()
    # Readers give float64, so that scaling sees every digit.
    graph = replace(graph, features=graph.features.double())
    dense = replace(graph, features=graph.features.to_dense())
    torch.testing.assert_close(model(dense).logits, model(graph).logits, atol=1e-4, rtol=0)
    larger = model(generate_graph((50, 25, 4), seed=1))
    assert larger.hypergraph.is_member()[30:50].any()
