"""Runs one case: checks every peer's results against ours, then times those that agree."""

import math
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from lfh_ext.kernels._operation import calls_before_a_plan

from . import clocks
from .cases import OURS, Case, Contender, Step, Workload
from .structures import Structure
from .traffic import least_bytes

Record = dict[str, Any]
HUNGER = ["Turbo-GNN", "DGL", "sparse CSR", "embedding_bag", "embedding_bag autograd"]
HUNGER += ["batched torch compiled", "batched torch", "PyG compiled", "segment_reduce", "PyG"]
LAUNCH_BOUND = 1e-3
"""On a GPU, a case that takes us less than this many seconds is also timed as a CUDA graph."""


def measure(case: Case, structure: Structure, peers: list[str]) -> list[Record]:
    """A record for the forward pass, and one for forward with backward."""
    torch.set_num_threads(case.threads)
    workload, device = Workload(case, structure), structure.index.device
    contenders: dict[str, Contender] = {}
    absent: dict[str, str] = {}
    for name in (OURS, *peers):
        try:
            if contender := workload.contender(name):
                contenders[name] = contender
        except torch.OutOfMemoryError:
            if name == OURS:
                raise
            absent[name] = "out of memory"

    records = []
    for backward in (False, True) if contenders[OURS].both else (False,):
        steps, left_out = _checked_steps(case, contenders, backward)
        record = _timed(steps, contenders, device, left_out)
        weighed = [OURS, best_peer(record["seconds"]), "PyG"]
        record["extra_bytes"] = {
            name: clocks.extra_memory(step, device)
            for name, step in steps.items()
            if name in weighed
        }
        bandwidth = clocks.copy_bandwidth(device, case.threads)
        record["share"] = {
            floor: least_bytes(case, structure, backward, cache)
            / record["seconds"][OURS]
            / bandwidth
            for floor, cache in (("once", math.inf), ("gather", clocks.cache_bytes(device)))
        }
        facts = {"nnz": structure.nnz, "backward": backward, "bandwidth": bandwidth}
        records.append(asdict(case) | facts | record | {"left_out": absent | left_out})
    return records


def best_peer(seconds: dict[str, float]) -> str | None:
    return min((name for name in seconds if name != OURS), key=seconds.__getitem__, default=None)


def _checked_steps(
    case: Case, contenders: dict[str, Contender], backward: bool
) -> tuple[dict[str, Step], dict[str, str]]:
    steps, left_out = {}, {}
    expected: list[Tensor] = []
    for name, contender in contenders.items():
        step = contender.both if backward and contender.both else contender.forward
        if name == OURS:
            # As the peers prepare before the clock starts, so do we: by recording our plans.
            for _ in range(0 if case.operation == "build" else calls_before_a_plan):
                step()
            steps[name], expected = step, contender.comparable(step())
            continue
        try:
            error = _difference(case, contender.comparable(step()), expected)
        except torch.OutOfMemoryError:
            left_out[name] = "out of memory"
        except Exception as refusal:  # DGL has an error class of its own.
            left_out[name] = f"unsupported: {str(refusal).splitlines()[0][:80]}"
        else:
            if error < (1e-3 if case.dtype == "float32" else 0.1):
                steps[name] = step
            else:
                left_out[name] = f"differs by {error:.2g}"
    differing = {name: why for name, why in left_out.items() if why.startswith("differs")}
    if differing and len(steps) == 1:
        raise AssertionError(f"no peer agrees with us on {case}: {differing}")
    return steps, left_out


def _difference(case: Case, found: list[Tensor], expected: list[Tensor]) -> float:
    """The largest relative error. Peers split a maximum's ties differently, which 16 bits make
    common, and their deviation's gradients are inexact, so there only the output is compared."""
    count = 1 if case.operation in ("max", "min", "std") else len(expected)
    errors = [
        (ours - theirs).float().norm() / ours.float().norm().clamp(min=1e-30)
        for ours, theirs in zip(expected[:count], found[:count], strict=True)
    ]
    return float(torch.stack(errors).max())


def _timed(
    steps: dict[str, Step],
    contenders: dict[str, Contender],
    device: torch.device,
    left_out: dict[str, str],
) -> Record:
    """Peers that fit once may not fit again, in fragmented memory: the hungriest then leaves."""
    try:
        return _races(steps, contenders, device)
    except torch.OutOfMemoryError:
        if len(steps) == 1:
            raise
    hungriest = max(steps.keys() - {OURS}, key=HUNGER.index)
    del steps[hungriest]
    left_out[hungriest] = "out of memory"
    return _timed(steps, contenders, device, left_out)


def _races(
    steps: dict[str, Step], contenders: dict[str, Contender], device: torch.device
) -> Record:
    seconds = clocks.race(steps, clocks.clock_for(device), [OURS])
    record: Record = {"seconds": seconds}
    if device.type == "cuda":
        record["cold_seconds"] = clocks.race(steps, clocks.cold_clock, [OURS])
        if record["cold_seconds"][OURS] < LAUNCH_BOUND and contenders[OURS].capturable:
            graphs = {n: clocks.captured(s) for n, s in steps.items() if contenders[n].capturable}
            replays = {name: replay for name, replay in graphs.items() if replay}
            record["graph_seconds"] = clocks.race(replays, clocks.warm_clock, [OURS])
    return record
