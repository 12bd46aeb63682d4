"""Calls that are replayed from a plan, and hops that follow a schedule, equal the first call."""

import gc
import weakref

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from lfh_ext import Incidence, _native, kernels
from lfh_ext.kernels import _operation, _plan

from .cases import CALLS, Problem, evaluate, with_gradients

CALLS_TO_A_PLAN = _operation.calls_before_a_plan + 1


def assert_every_call_equal(call):
    first = call()
    for _ in range(CALLS_TO_A_PLAN + 1):
        assert all(map(torch.equal, call(), first))


def planned(x, inc):
    for _ in range(CALLS_TO_A_PLAN):
        kernels.aggregate(x, inc)


@pytest.mark.parametrize("name", CALLS)
def test_a_plan_gives_the_same_bits_without_launching_from_python(name, monkeypatch):
    problem = Problem(hub=300)
    call, inc = CALLS[name](problem), problem.incidence("cpu")
    assert_every_call_equal(lambda: evaluate(call, inc))
    if name not in ("propagate", "propagate_learned", "attention_value_bias"):  # These use torch.
        monkeypatch.setattr(_native, "extension", None)
        evaluate(call, inc)


def test_a_plan_serves_only_arguments_like_its_own():
    inc, x = Incidence.from_groups([[0, 1], [2]]), torch.arange(9.0).view(3, 3)
    planned(x, inc)
    for other in (x.T, x.double(), x[:, :2].clone(), torch._neg_view(x), x[:, None]):
        assert torch.equal(kernels.aggregate(other, inc)[0], other[:2].mean(0))
    assert torch.equal(kernels.aggregate(x, inc, reduce="sum")[0], x[:2].sum(0))
    assert torch.equal(kernels.aggregate(x, Incidence.from_groups([[2], [0, 1]]))[0], x[2])
    assert kernels.aggregate(x.clone().requires_grad_(), inc).requires_grad
    for wrong, error in [(x[:2], ValueError), (x.int(), TypeError), (x.to_sparse(), TypeError)]:
        with pytest.raises(error, match=r"^x has"):
            kernels.aggregate(wrong, inc)


def test_a_plan_made_in_inference_mode_gives_ordinary_tensors():
    inc, x = Incidence.from_groups([[0, 1], [2]]), torch.ones(3, 2)
    with torch.inference_mode():
        planned(x, inc)
    assert not kernels.aggregate(x, inc).is_inference()


def test_a_checkpoint_may_recompute_from_a_plan_that_its_first_pass_lacked():
    problem = Problem()
    call, inc = CALLS["attention"](problem), problem.incidence("cpu")
    evaluate(call, inc)
    kernel = call.kernel
    for _ in range(2):  # The plan comes at a first pass, and then at a second one.
        call.kernel = lambda *args: checkpoint(kernel, *args, use_reentrant=False)
        assert_every_call_equal(lambda inc=inc: evaluate(call, inc))
        inc = problem.incidence("cpu")


def test_plans_are_bounded_and_go_with_their_incidence():
    inc, x = Incidence.from_groups([[0, 1], [2]]), torch.ones(3, 2)
    planned(x, inc)
    for step in range(1000):
        kernels.propagate(x, inc, add=x, add_scale=step / 1000)
    assert max(map(len, inc._caches[0].values())) <= 256
    buffer = weakref.ref(inc._by_edge.packed)
    gc.disable()
    try:
        del inc
        assert buffer() is None
    finally:
        gc.enable()


def test_a_pass_that_makes_a_tensor_of_its_own_gets_no_plan():
    def copy(launch, x, make):
        launch.negate(x, count=1, source=make(), out=(out := x.new_empty(1)))
        return (out,)

    x = torch.ones(1)
    assert _plan.record(lambda launch, given: copy(launch, given, lambda: x), [x])(x) == (-1,)
    assert _plan.record(lambda launch, given: copy(launch, given, x.clone), [x]) is None


def communities(count=3000, size=6):
    """Hyperedges within small groups of nodes, in a random order; a hub on each side; and gaps."""
    group = torch.randint(count // 20, (count,)).repeat_interleave(size)
    nodes = torch.randperm(count)[20 * group + torch.randint(20, group.shape)]
    edges = torch.arange(count).repeat_interleave(size)
    nodes[::25], edges[:600] = 7, 500
    return Incidence(torch.stack([nodes, edges])[:, torch.randperm(len(nodes))], count + 5)


@pytest.mark.hardware
@pytest.mark.backends("native")
@pytest.mark.parametrize(("width", "dtype"), [(64, "float32"), (300, "float32"), (136, "bfloat16")])
def test_a_schedule_changes_no_bit(backend, width, dtype, monkeypatch):
    monkeypatch.setattr(_operation, "calls_before_a_plan", 1)
    inc = communities()
    x = torch.randn(inc.num_nodes, width).to(getattr(torch, dtype)).requires_grad_()
    weight, edges, nodes = (torch.rand(n) for n in (inc.nnz, inc.num_edges, inc.num_nodes))
    for function in (
        lambda x: kernels.aggregate(x, inc),
        lambda x: kernels.aggregate(x, inc, weight, "sum"),
        lambda x: kernels.propagate(x, inc, source_scale=nodes, edge_scale=edges, add=x, bias=x[0]),
    ):
        grad = torch.randn_like(function(x.detach()))
        first, second = (with_gradients(function, [x], grad) for _ in range(2))
        assert all(map(torch.equal, first, second))
    for cache in inc._caches:
        assert cache["schedule", torch.get_num_threads()].shuffled == 2
