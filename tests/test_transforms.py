"""The transforms, against plain Python on lists of groups."""

import pytest
import torch
import torch.nn.functional as F

from lfh_ext import Incidence, transforms
from tests.kernels.cases import random_index

GROUPS = [[0, 1, 2], [], [2, 4], [4], [3, 1, 4]]


@pytest.fixture
def inc(torch_device):
    return Incidence.from_groups(GROUPS, 6).to(torch_device)


def nearest_by_sorting(x, k, metric):
    x = F.normalize(x.double()) if metric == "cosine" else x.double()
    return torch.cdist(x, x, compute_mode="donot_use_mm_for_euclid_dist").argsort(1)[:, :k]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("sizes", [[40], [2], [5, 1, 300, 5, 3, 9]], ids=str)
def test_knn_hyperedges_hold_the_nearest_of_their_own_hypergraph(torch_device, metric, sizes):
    torch.manual_seed(0)
    x = torch.randn(sum(sizes), 6) + (100 if metric == "euclidean" else 0)
    batch = torch.repeat_interleave(torch.tensor(sizes)).to(torch_device)
    expected = [
        (row + sum(sizes[:place])).tolist()
        for place, part in enumerate(x.split(sizes))
        for row in nearest_by_sorting(part, 4, metric)
    ]
    found = transforms.knn_hyperedges(x.to(torch_device), 4, metric, batch if sizes[1:] else None)
    assert found.to_groups() == expected
    assert found.device == batch.device


def test_a_node_leads_its_hyperedge_among_its_copies():
    groups = transforms.knn_hyperedges(torch.ones(9, 2), 3).to_groups()
    assert [(group[0], len(set(group))) for group in groups] == [(node, 3) for node in range(9)]
    assert transforms.knn_hyperedges(torch.eye(2).to_sparse(), 1).to_groups() == [[0], [1]]
    assert transforms.knn_hyperedges(torch.ones(0, 2), 3).nnz == 0


def test_self_loops_follow_the_other_hyperedges(inc):
    assert transforms.add_self_loops(inc).to_groups() == [*GROUPS, [0], [1], [2], [3], [5]]
    assert transforms.add_self_loops(inc, False).to_groups()[5:] == [[node] for node in range(6)]


@pytest.mark.parametrize("drop", [transforms.drop_hyperedges, transforms.drop_incidences])
def test_dropping_keeps_ids_and_takes_its_share(torch_device, drop):
    inc = Incidence(random_index(50, 2000, 8000), 50, 2000).to(torch_device)
    torch.manual_seed(0)
    left, positions = drop(inc, 0.3)
    assert (left.num_nodes, left.num_edges) == (50, 2000)
    assert torch.equal(left.hyperedge_index, inc.hyperedge_index[:, positions])
    assert left.nnz / inc.nnz == pytest.approx(0.7, abs=0.04)
    is_cut = (left.edge_degrees() > 0) & (left.edge_degrees() < inc.edge_degrees())
    assert is_cut.any() == (drop is transforms.drop_incidences)
    assert [drop(inc, p)[0].nnz for p in (0, 1)] == [inc.nnz, 0]


@pytest.mark.parametrize(
    ("options", "nodes", "edges"),
    [
        ({"nodes": [4, 2, 5]}, [4, 2, 5], [0, 2, 3, 4]),
        ({"nodes": [4, 2, 5], "whole": True}, [4, 2, 5], [2, 3]),
        ({"edges": [4, 1, 2]}, [1, 2, 3, 4], [4, 1, 2]),
        ({"nodes": [False, True, True, False, False, False], "edges": [3, 0]}, [1, 2], [3, 0]),
        ({"nodes": []}, [], []),
    ],
    ids=str,
)
def test_a_subhypergraph_maps_back_to_the_whole(inc, options, nodes, edges):
    part = transforms.subhypergraph(inc, **options)
    assert (part.nodes.tolist(), part.edges.tolist()) == (nodes, edges)
    expected = [[nodes.index(node) for node in GROUPS[edge] if node in nodes] for edge in edges]
    assert part.incidence.to_groups() == expected
    of_nodes, of_edges = part.incidence.hyperedge_index
    original = torch.stack([part.nodes[of_nodes], part.edges[of_edges]])
    assert torch.equal(inc.hyperedge_index[:, part.positions], original)


@pytest.mark.parametrize("self_loops", [False, True])
def test_the_clique_expansion_is_the_weighted_product(inc, self_loops):
    weight = torch.rand(5, device=inc.device, requires_grad=True)
    h = inc.to_sparse().to_dense()
    expected = (h * weight) @ h.T * (1 if self_loops else 1 - torch.eye(6, device=inc.device))
    index, values = transforms.clique_expansion(inc, weight, self_loops)
    assert torch.equal(index, expected.nonzero().T)
    torch.testing.assert_close(values, expected[tuple(index)])
    grads = [torch.autograd.grad(found.square().sum(), weight) for found in (values, expected)]
    torch.testing.assert_close(*grads)


@pytest.mark.parametrize("self_loops", [False, True])
@pytest.mark.parametrize(("nodes", "nnz"), [(0, 0), (300, 2000), (20000, 3000)])
def test_the_clique_expansion_is_the_same_without_gradients(nodes, nnz, self_loops):
    index = torch.stack([torch.randint(max(nodes, 1), (nnz,)), torch.randint(700, (nnz,))])
    inc, weight = Incidence(index, nodes, 700), torch.rand(700)
    found = transforms.clique_expansion(inc, weight, self_loops)
    expected = transforms.clique_expansion(inc, weight.requires_grad_(), self_loops)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda inc: transforms.knn_hyperedges(torch.ones(3, 2), 0), "k is 0"),
        (lambda inc: transforms.knn_hyperedges(torch.ones(3, 2) / 0, 2), "NaN or infinite"),
        (lambda inc: transforms.knn_hyperedges(torch.ones(3, 2), 2, "l1"), "metric is 'l1'"),
        (
            lambda inc: transforms.knn_hyperedges(torch.eye(2), 2, batch=torch.tensor([1, 0])),
            "not sorted",
        ),
        (lambda inc: transforms.drop_incidences(inc, 1.5), "p is 1.5"),
        (lambda inc: transforms.add_self_loops(inc.hyperedge_index), "expected an Incidence"),
        (lambda inc: transforms.subhypergraph(inc), "neither"),
        (lambda inc: transforms.subhypergraph(inc, [-1]), "nodes holds -1"),
        (lambda inc: transforms.subhypergraph(inc, edges=[1, 1]), "holds 1 more than once"),
        (lambda inc: transforms.subhypergraph(inc, [True]), r"mask of shape \[1\]"),
        (lambda inc: transforms.clique_expansion(inc, torch.ones(2)), r"expected \[5\]"),
    ],
)
def test_bad_arguments_are_named(inc, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(inc)
