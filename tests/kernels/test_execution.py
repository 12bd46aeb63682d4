"""The rows of the contract that are about how a call runs: bits, memory, size, streams."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from lfh_ext import Incidence, _native, kernels

from .cases import CALLS, DTYPES, TOLERANCE, Problem, assert_near, evaluate, leaves, with_gradients

each_call = pytest.mark.parametrize("name", CALLS)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def assert_same_bits(actual, expected):
    assert all(torch.equal(a, b) for a, b in zip(actual, expected, strict=True))


@each_call
@pytest.mark.backends("native")
def test_same_bits_each_time_at_any_thread_count(backend, device, name):
    size = 1 if backend == "emulated" else 40
    problem = Problem(nodes=50 * size, edges=70 * size, nnz=400 * size, hub=100 * size, width=20)
    if name == "propagate" and backend != "emulated":  # Its one pass; the other case takes two.
        problem = Problem(nodes=100, edges=5000, nnz=16000, width=20)
    call, inc = CALLS[name](problem), problem.incidence(device)
    first, before = evaluate(call, inc), torch.get_num_threads()
    try:
        for threads in {"cuda": [before] * 20, "emulated": [1]}.get(backend, [1, 2, 3, 7]):
            torch.set_num_threads(threads)
            assert_same_bits(evaluate(call, inc), first)
    finally:
        torch.set_num_threads(before)


@pytest.mark.hardware
@pytest.mark.backends("devices")
def test_python_threads_may_share_an_incidence(device):
    problem = Problem(nodes=900, edges=800, nnz=9000, hub=900)
    call, inc = CALLS["attention"](problem), problem.incidence(device)
    with ThreadPoolExecutor(4) as pool:
        for results in pool.map(lambda _: evaluate(call, inc), range(8)):
            assert_same_bits(results, evaluate(call, inc))


@pytest.mark.hardware
@pytest.mark.backends("native")
@each_call
def test_features_beyond_the_cache_match_the_reference(device, name, monkeypatch):
    problem = Problem(nodes=3000, edges=3500, nnz=12000, hub=600, heads=4, width=36)
    call, inc = CALLS[name](problem), problem.incidence(device)
    actual = evaluate(call, inc)
    monkeypatch.setattr("lfh_ext.kernels._operation.use_reference", True)
    assert_near(actual, evaluate(call, inc), 3e-5)


class LargestTensor(TorchDispatchMode):
    largest = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        sizes = [leaf.numel() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        self.largest = max([self.largest, *sizes])
        return result


@each_call
@pytest.mark.backends("devices")
def test_memory_grows_with_nnz_alone(device, name, monkeypatch):
    problem = Problem(nodes=200, edges=200, nnz=4000, heads=1, width=32)
    call, inc = CALLS[name](problem), problem.incidence(device)
    # Sees what the kernels' wrappers allocate, rather than only what they return.
    monkeypatch.setattr("lfh_ext.kernels._operation.is_observed", lambda: False)
    with LargestTensor() as watch:
        evaluate(call, inc)
    assert 0 < watch.largest <= 2.5 * inc.nnz


@pytest.mark.hardware
@pytest.mark.backends("devices")
def test_more_than_two_to_the_31_elements(device):
    rows, width = 2**23 + 2, 256
    free = (
        torch.cuda.mem_get_info()[0] if device.type == "cuda" else psutil.virtual_memory().available
    )
    if free < 15 * 2**30:
        pytest.skip("needs 15 GB of free memory")
    torch._C._set_deterministic_algorithms(False)
    x = torch.empty(rows, 1, width, dtype=torch.bfloat16, device=device)
    x[-2:] = torch.tensor([1.0, 3.0]).view(2, 1, 1)
    small = torch.full((1, 1, width), 2.0, dtype=torch.bfloat16, device=device, requires_grad=True)
    inc = Incidence(torch.tensor([[rows - 2, rows - 1], [0, 0]], device=device))
    x.requires_grad_()
    assert kernels.scores(x, small, inc).flatten().tolist() == [2 * width, 6 * width]
    for function, value, grads in [
        (lambda: kernels.aggregate(x, inc), 2, [0, 0.5, 0.5]),
        (lambda: kernels.aggregate(x, inc, reduce="max"), 3, [0, 0, 1]),
        (lambda: kernels.attention(small * 0, x, inc.T), 2, [0, 0.5, 0.5]),
    ]:
        out = function()
        assert (out == value).all()
        assert torch.autograd.grad(out.sum(), x)[0][-3:, 0, -1].tolist() == grads
    assert kernels.attention(x, small, inc)[-3:, 0, -1].tolist() == [0, 2, 2]


@needs_gpu
@each_call
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_cuda_agrees_with_the_cpu_in_every_layout(name, dtype):
    """Launches every compiled kernel with little else, so compute-sanitizer runs this one."""
    for width, staging_threshold in [(5, 1), (16, 0), (64, 1), (304, 0), (528, 1)]:
        _native.extension.override_cuda_tuning(staging_threshold=staging_threshold)
        problem = Problem(hub=1100, width=width)
        call = CALLS[name](problem)
        actual, expected = (evaluate(call, problem.incidence(d), dtype) for d in ("cuda", "cpu"))
        assert_near(actual, expected, TOLERANCE[dtype])


@pytest.fixture(params=[0, 1000], ids=["planned", "unplanned"])
def with_and_without_plans(request, monkeypatch):
    monkeypatch.setattr("lfh_ext.kernels._operation.calls_before_a_plan", request.param)


def gpu_step(name):
    problem = Problem(nodes=500, edges=600, nnz=5000, hub=2000)
    call, inc = CALLS[name](problem), problem.incidence("cuda")
    inputs = leaves(call.inputs, "cuda", torch.float32)
    grad = torch.randn_like(call.kernel(inc, *inputs))
    return inputs[0], lambda: with_gradients(lambda *a: call.kernel(inc, *a), inputs, grad)


@needs_gpu
@each_call
def test_cuda_side_stream(name, with_and_without_plans):
    first, step = gpu_step(name)
    expected, values = step(), first.detach().clone()
    first.data.zero_()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # A kernel on any other stream would run during the sleep, and read the zeros.
        torch.cuda._sleep(50_000_000)
        first.data.copy_(values)
        actual = step()
    torch.cuda.synchronize()
    assert_same_bits(actual, expected)


@needs_gpu
@each_call
def test_cuda_graph_capture(name, with_and_without_plans):
    """Capture also fails on any host synchronisation."""
    first, step = gpu_step(name)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    first.data.normal_()
    graph.replay()
    assert_same_bits(captured, step())


@needs_gpu
def test_cuda_graph_draws_a_new_dropout_mask_at_each_replay():
    problem = Problem()
    inc, x = problem.incidence("cuda"), problem.features(problem.edges).cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = kernels.attention(x[: problem.nodes], x, inc, dropout=0.5)
    graph.replay()
    first = out.clone()
    graph.replay()
    assert not torch.equal(out, first)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_cuda_tensors_on_a_device_that_is_not_current():
    problem = Problem(hub=300)
    call = CALLS["attention"](problem)
    actual = evaluate(call, problem.incidence("cuda:1"))
    assert torch.cuda.current_device() == 0
    assert_near(actual, evaluate(call, problem.incidence("cpu")), 3e-5)
