"""Large CPU results are reused, but never while anything can still see them."""

import pickle

import pytest
import torch

from lfh_ext import Incidence, _allocator, kernels

ROWS = 5000


@pytest.fixture
def result(monkeypatch):
    monkeypatch.setattr(_allocator, "idle_limit", 5 << 20)
    monkeypatch.setattr(_allocator, "_growth", 1)
    inc = Incidence(torch.arange(ROWS).expand(2, -1))
    return lambda value: kernels.aggregate(torch.full((ROWS, 64), value).requires_grad_(), inc)


@pytest.mark.parametrize(
    "keep",
    [
        lambda t: t[3],
        lambda t: t.detach().numpy(),
        lambda t: t.untyped_storage(),
        lambda t: t.square(),
    ],
    ids=["view", "array", "storage", "saved for backward"],
)
def test_a_block_is_reused_only_once_nothing_holds_it(result, keep):
    first = result(1.0)
    address, holder = first.data_ptr(), keep(first)
    del first
    second = result(2.0)
    assert second.data_ptr() != address
    del holder
    assert result(3.0).data_ptr() == address
    assert (second == 2).all()


def test_idle_memory_is_bounded(result):
    results = [result(1.0) for _ in range(6)]
    del results
    assert _allocator.extension.idle_bytes() == 4 << 20


def test_a_step_that_repeats_gets_more_room_until_another_size_is_asked_for(result, monkeypatch):
    monkeypatch.setattr(_allocator, "_growth", 4)
    for count, kept in [(6, 12), (30, 20)]:
        for _ in range(3):
            results = [result(1.0) for _ in range(count)]
            del results
        assert _allocator.extension.idle_bytes() == kept << 20
    _allocator.empty(torch.ones(1), (1237 << 20,), torch.uint8)
    result(1.0)
    assert _allocator.extension.idle_bytes() <= 5 << 20


def test_a_pooled_result_is_an_ordinary_tensor(result):
    out = result(-1.0)
    out.relu_().sum().backward()
    assert not pickle.loads(pickle.dumps(out.detach())).any()
    assert not out.detach().share_memory_().any()
