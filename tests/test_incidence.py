"""Conversions, degrees, batches and pickles. tests/kernels/test_building.py has the building."""

import copy
import io
import pickle

import numpy as np
import pytest
import scipy.sparse
import torch

from lfh_ext import Incidence

GROUPS = [[2, 0, 2], [], [3, 1], []]
WEIGHT = torch.tensor([1.0, 2.0, 4.0, 0.0, 8.0])
MATRIX = [[2, 0, 0, 0], [0, 0, 8, 0], [5, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]


@pytest.fixture
def inc(torch_device):
    return Incidence.from_groups(GROUPS, num_nodes=5).to(torch_device)


def test_groups_keep_their_order_repeats_and_empties(inc):
    assert inc.to_groups() == GROUPS
    assert (inc.num_nodes, inc.num_edges, inc.nnz) == (5, 4, 5)
    assert Incidence.from_groups([]).to_groups() == []
    assert Incidence.from_groups(map(np.array, [[1], [4, 2]])).num_nodes == 5


def test_transposing_copies_nothing(inc):
    assert inc.T._by_node.packed is inc._by_edge.packed
    assert torch.equal(inc.T.hyperedge_index, inc.hyperedge_index.flip(0))
    assert inc.T.T.to_groups() == GROUPS


def test_degrees(inc):
    weight = WEIGHT.to(inc.device).requires_grad_()
    edge_weight = torch.tensor([10.0, 20, 30, 40], device=inc.device)
    assert inc.node_degrees().tolist() == [1, 1, 2, 1, 0]
    assert inc.edge_degrees().tolist() == [3, 0, 2, 0]
    assert inc.edge_degrees(weight).tolist() == [7, 0, 8, 0]
    assert inc.node_degrees(edge_weight=edge_weight).tolist() == [10, 30, 20, 30, 0]
    degrees = inc.node_degrees(weight, edge_weight)
    assert degrees.tolist() == [20, 240, 50, 0, 0]
    assert torch.autograd.grad(degrees.sum(), weight)[0].tolist() == [10, 10, 10, 30, 30]


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "lil"])
def test_scipy_round_trip(inc, layout):
    matrix = inc.to_scipy(WEIGHT.to(inc.device))
    assert matrix.toarray().tolist() == MATRIX
    again, weight = Incidence.from_sparse(matrix.asformat(layout))
    assert again.to_scipy(weight).toarray().tolist() == MATRIX
    if layout == "coo":
        assert again.to_groups() == GROUPS


@pytest.mark.filterwarnings("ignore:Sparse CS")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc], ids=str)
def test_torch_round_trip(inc, layout):
    matrix = inc.to_sparse(WEIGHT.to(inc.device)).to_sparse(layout=layout)
    again, weight = Incidence.from_sparse(matrix)
    assert again.device == inc.device
    assert again.to_sparse(weight).to_dense().tolist() == MATRIX


def test_a_boolean_matrix_gives_float_weights():
    _, weight = Incidence.from_sparse(scipy.sparse.csr_matrix(np.eye(2, dtype=bool)))
    assert weight.dtype == torch.float32


def test_batch(inc):
    joined = Incidence.batch([inc, inc.T])
    assert joined.to_groups() == [*GROUPS, [5], [7], [5, 5], [7], []]
    assert joined.num_nodes == 9


def test_pickling_copying_and_moving(inc):
    stream = io.BytesIO()
    torch.save(inc, stream)
    stream.seek(0)
    loaded = torch.load(stream, weights_only=True)
    for clone in (pickle.loads(pickle.dumps(inc)), copy.deepcopy(inc), loaded, inc.to("cpu")):
        assert (clone.to_groups(), clone.num_nodes) == (GROUPS, 5)
    assert inc.to(inc.device.type) is inc


def test_it_is_immutable(inc):
    with pytest.raises(AttributeError):
        inc.num_nodes = 1


PAIR = torch.tensor([[0], [0]])


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Incidence(PAIR.float()), TypeError, "dtype torch.float32; expected integers"),
        (lambda: Incidence(PAIR.numpy() * 1.0), TypeError, "dtype float64; expected integers"),
        (lambda: Incidence([[0], [0]]), TypeError, "is a list; expected a tensor"),
        (lambda: Incidence(PAIR.T), ValueError, r"shape \[1, 2\]; expected \[2, nnz\]"),
        (lambda: Incidence(PAIR, -1), ValueError, "num_nodes is -1"),
        (lambda: Incidence(PAIR, 1, 1.5), TypeError, "num_edges is 1.5"),
        (lambda: Incidence(PAIR + 2**40), ValueError, "expected 0 to 2,000,000,000"),
        (lambda: Incidence(PAIR.expand(2, 2**31)), ValueError, "the limit is 2,000,000,000"),
        (lambda: Incidence.from_groups([[0.5]]), TypeError, "integer node ids"),
        (lambda: Incidence.from_groups([1]), TypeError, "integer node ids"),
        (lambda: Incidence.from_sparse(torch.ones(2, 2)), TypeError, "expected a sparse matrix"),
        (lambda: Incidence.batch([]), ValueError, "one or more"),
        (lambda: Incidence(PAIR).edge_degrees(WEIGHT), ValueError, r"weight has shape \[5\]"),
    ],
)
def test_bad_input(build, error, message):
    with pytest.raises(error, match=message):
        build()
