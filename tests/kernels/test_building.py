"""Building an Incidence, on each device."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lfh_ext import Incidence, kernels

from .cases import random_index

pytestmark = pytest.mark.backends("devices")
counts = st.integers(1, 300)


@given(
    counts, counts, st.integers(0, 900), st.sampled_from([0, 600]), st.sampled_from([None, 0, 1])
)
def test_both_orders_hold_the_index(device, nodes, edges, nnz, hub, sorted_by):
    index = random_index(nodes, edges, nnz, hub)
    if sorted_by is not None:
        index = index[:, index[sorted_by].argsort()]
    inc = Incidence(index.to(device), nodes, edges)
    assert (inc.num_nodes, inc.num_edges, inc.nnz) == (nodes, edges, index.shape[1])
    assert torch.equal(inc.hyperedge_index.cpu(), index)
    assert inc.to_groups() == [index[0, index[1] == edge].tolist() for edge in range(edges)]
    assert inc.T.to_groups() == [index[1, index[0] == node].tolist() for node in range(nodes)]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([3, 0], r"hyperedge_index\[0\] holds node 3; expected ids in \[0, 3\)"),
        ([-1, 0], r"holds node -1"),
        ([0, 2], r"hyperedge_index\[1\] holds hyperedge 2; expected ids in \[0, 2\)"),
        ([0, -7], r"holds hyperedge -7"),
        ([2**32 + 1, 0], r"holds node 4294967297"),
    ],
)
def test_an_id_out_of_range_is_named(device, column, message):
    index = torch.tensor([[0, 1], column, [2, 1]], device=device).T
    with pytest.raises(ValueError, match=message):
        Incidence(index, 3, 2)


def test_later_changes_to_the_index_have_no_effect(device):
    index = torch.tensor([[0, 1], [0, 0]], device=device)
    inc = Incidence(index, 3, 1)
    index.fill_(99)
    inc.hyperedge_index.fill_(99)
    x = torch.tensor([[1.0], [3.0], [50.0]], device=device)
    assert kernels.aggregate(x, inc).item() == 2
    assert inc.hyperedge_index.tolist() == [[0, 1], [0, 0]]
