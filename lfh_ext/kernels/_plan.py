"""Records a pass once, so that later calls like it allocate and launch without any Python.

The pass is run on stand-ins that have a shape and no values. One that does anything with them but
allocate and launch gets no plan, and goes on running as it is.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _native
from .._allocator import allocator
from .._rows import Rows, scheduled
from ..incidence import Incidence

Plan = Callable[..., tuple[Any, ...]]
"""Takes tensors with the signature of those that it was recorded for, and ignores what follows."""

_ALIGNMENT = 256
_CACHED_BYTES, _NARROWEST_SCHEDULED_ROW = 512 << 10, 256
_MOST_RESULTS_A_SOURCE = 4


class _StandIn:
    """A tensor that a plan will be given, or will allocate."""

    place: tuple[int, int]
    """The number of the plan's tensor that holds it, and how many bytes into that it begins."""

    def __init__(
        self, made: list["_StandIn"], shape: Sequence[int], dtype: torch.dtype, device: torch.device
    ) -> None:
        self.made, self.shape, self.dtype = made, torch.Size(shape), dtype
        self.device, self.is_cpu, self.is_cuda = device, device.type == "cpu", device.type == "cuda"
        self.itemsize, self.nbytes = dtype.itemsize, prod(shape) * dtype.itemsize

    def dim(self) -> int:
        return len(self.shape)

    def numel(self) -> int:
        return prod(self.shape)

    def data_ptr(self) -> int:
        """A placeholder, which the plan replaces at each run."""
        return _ALIGNMENT

    def new_empty(self, *shape: Any, dtype: torch.dtype | None = None) -> "_StandIn":
        sizes = shape if isinstance(shape[0], int) else shape[0]
        self.made.append(_StandIn(self.made, sizes, dtype or self.dtype, self.device))
        return self.made[-1]


class Part(NamedTuple):
    """A kernel's field that begins `start` values into a tensor. It costs less than a view."""

    tensor: Any
    start: int

    def data_ptr(self) -> int:
        return self.tensor.data_ptr() + self.start * self.tensor.itemsize

    @property
    def place(self) -> tuple[int, int]:
        number, offset = self.tensor.place
        return number, offset + self.start * self.tensor.itemsize


class Recorder:
    """A launcher that notes its launches down."""

    def __init__(self, function: Callable[..., Sequence[Any]], tensors: Sequence[Any]) -> None:
        self.made: list[Any] = []
        self.launches: list[tuple[Any, Any, dict[str, Any]]] = []
        self.inputs = [
            t if t is None else _StandIn(self.made, t.shape, t.dtype, t.device) for t in tensors
        ]
        self.results = function(self, *self.inputs)

    def __getattr__(self, name: str) -> Callable[..., None]:
        kernel = getattr(_native.extension, name)
        return lambda like, **fields: self.launches.append((kernel, like, fields))

    def constants(self) -> list[int]:
        """Which real tensors the launches take, such as an Incidence's."""
        values = [value for _, _, fields in self.launches for value in fields.values()]
        values = [value[0] if isinstance(value, tuple) else value for value in values]
        return [id(value) for value in values if isinstance(value, Tensor)]

    def plan(self) -> Plan | None:
        returned = [made for made in self.made if made in self.results]
        tensors = [*self.inputs, *returned]
        for number, tensor in enumerate(tensors):
            if tensor is not None:
                tensor.place = number, 0
        allocators = [allocator(made.shape, made.dtype, made.device) for made in returned]
        size = 0
        for made in self.made:  # All that is not returned shares one allocation.
            if made not in returned:
                made.place = len(tensors), size
                size += made.nbytes + -made.nbytes % _ALIGNMENT
        if size and (_native.on_gpu(made) or size > _native.extension.plan_stack_bytes):
            allocators.append(allocator((size,), torch.uint8, made.device))
        results = [-1 if result is None else result.place[0] for result in self.results]
        return _native.extension.plan(len(self.inputs), allocators, self.launches, results)


def rows_for(launch: Any, inc: Incidence, source: Tensor) -> Rows:
    """The rows by hyperedge, for a hop that gathers `source`.

    Finding a schedule takes as long as several gathers, so only a plan gets one.
    """
    if type(launch) is not Recorder or _native.on_gpu(source):
        return inc._by_edge
    if source.nbytes < max(_CACHED_BYTES, _NARROWEST_SCHEDULED_ROW * inc.num_nodes):
        return inc._by_edge
    if inc.num_edges > _MOST_RESULTS_A_SOURCE * inc.num_nodes:  # Scattering them would cost more.
        return inc._by_edge
    threads = torch.get_num_threads()
    return inc._cached(("schedule", threads), scheduled, inc._by_edge, inc._by_node, threads)


def record(function: Callable[..., Sequence[Any]], tensors: Sequence[Any]) -> Plan | None:
    """The plan of `function(launch, *tensors)`, which returns tensors or None; if it has one."""
    with suppress(AttributeError, TypeError):
        first, second = Recorder(function, tensors), Recorder(function, tensors)
        # A tensor that is made afresh for each call must not be kept.
        if first.constants() == second.constants():
            return first.plan()
    return None
