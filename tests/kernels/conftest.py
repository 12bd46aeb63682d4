"""Runs each case on every back end: each instruction set, the reference, and CUDA."""

import importlib.util
import os
from functools import cache

import pytest
import torch

from lfh_ext import _native
from lfh_ext.kernels import _operation
from tests.emulator.build import MODULE


def pytest_generate_tests(metafunc):
    if "backend" not in metafunc.fixturenames:
        return
    native = [*_native.extension.instruction_sets(), "cuda"]
    backends = {"all": [*native, "reference"], "native": native, "devices": native[-2:]}
    marker = metafunc.definition.get_closest_marker("backends")
    chosen = backends[marker.args[0] if marker else "all"]
    if metafunc.config.getoption("--emulator"):
        chosen = ["emulated"]
    metafunc.parametrize("backend", chosen, indirect=True)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--emulator"):
        items[:] = [
            item
            for item in items
            if "backend" in item.fixturenames and not item.get_closest_marker("hardware")
        ]


@cache
def load_emulated(path):
    """Stands in for the extension, and sends CPU tensors to the CUDA kernels."""
    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location(MODULE, path))
    module.__spec__.loader.exec_module(module)
    _native.connect(module)
    return module


@pytest.fixture
def backend(request, monkeypatch):
    name, extension = request.param, _native.extension
    before = extension.instruction_set()
    if name == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("no GPU")
    elif name == "reference":
        monkeypatch.setattr(_operation, "use_reference", True)
    elif name == "emulated":
        emulated = load_emulated(request.config.getoption("--emulator"))
        monkeypatch.setattr(_native, "extension", emulated)
        monkeypatch.setattr(_native, "on_gpu", lambda tensor: True)
    else:
        extension.use_instruction_set(name)
    # Most back ends record a plan at once; the others launch from Python.
    if name != "avx2" and os.environ.get("LFH_EMULATOR_ORDER") != "forward":
        monkeypatch.setattr(_operation, "calls_before_a_plan", 0)
    # This mode fills fresh tensors with NaN, so an element that no kernel wrote shows.
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    yield name
    torch._C._set_deterministic_algorithms(False)
    extension.use_instruction_set(before)


@pytest.fixture(autouse=True)
def default_tuning(monkeypatch):
    """Torn down before `monkeypatch`, so it reaches the emulated module too."""
    yield
    if hasattr(_native.extension, "override_cuda_tuning"):
        _native.extension.override_cuda_tuning()


@pytest.fixture
def device(backend):
    return torch.device("cuda", 0) if backend == "cuda" else torch.device("cpu")
