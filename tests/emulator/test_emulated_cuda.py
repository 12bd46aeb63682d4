"""Runs the kernels' own test cases on emulated CUDA. This is not a GPU run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from . import build

ROOT = Path(__file__).parents[2]
ORDERS = ("forward", "reverse")

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or build.runtime_library("libasan.so") is None,
    reason="the emulator needs Linux and GCC's AddressSanitizer",
)


def test_kernel_cases_pass_in_both_thread_orders(tmp_path):
    module = build.build_module(ROOT / "build" / "emulator")
    command = [sys.executable, "-m", "pytest", "tests/kernels", f"--emulator={module}", "-qxs"]
    runs = {}
    for order in ORDERS:
        with (tmp_path / order).open("w") as log:
            runs[order] = subprocess.Popen(
                command, cwd=ROOT, env=build.environment(order), stdout=log, stderr=log
            )
    codes = {order: run.wait() for order, run in runs.items()}
    for order in ORDERS:
        output = (tmp_path / order).read_text()
        assert codes[order] == 0, f"{order} order:\n{output[-8000:]}"
        assert int(re.search(r"(\d+) passed", output)[1]) > 100


FAULTS = {
    "out of bounds": ("data[threadIdx.x + 1] = 0;", "heap-buffer-overflow"),
    "misaligned vector": ("__stcs((uint4*)(data + 1), uint4{});", "misaligned"),
    "early exit": ("if (threadIdx.x) __shfl_sync(~0u, 1, 0);", "left before a shuffle"),
}


@pytest.mark.parametrize(("body", "report"), FAULTS.values(), ids=FAULTS)
def test_emulator_catches_a_planted_fault(tmp_path, body, report):
    source = f"int main() {{ int* data = new int[32]; emulator::run(1, 32, [&] {{ {body} }}); }}"
    program = tmp_path / "planted"
    subprocess.run([*build.AS_CUDA, "-", "-o", program], input=source, text=True, check=True)
    result = subprocess.run([program], text=True, capture_output=True, check=False)
    assert result.returncode != 0
    assert report in result.stderr
