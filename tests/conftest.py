import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.commands"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--emulator", help="run the kernels' cases on this emulated CUDA module alone")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", "cuda"])
def torch_device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return torch.empty(0, device=request.param).device


@pytest.fixture
def datasets():
    folder = os.environ.get("LFH_EXT_TEST_DATA")
    if not folder:
        pytest.skip("LFH_EXT_TEST_DATA is not set")
    return Path(folder)
