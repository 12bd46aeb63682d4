"""One benchmark case: its inputs, and a ready step for us and for each peer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from lfh_ext import Incidence

from . import building
from .operations import all_operations
from .peers import PEERS
from .peers.base import Function
from .peers.libraries import TurboGNN
from .structures import Structure

OURS = "lfh_ext"
Step = Callable[[], list[Tensor]]


@dataclass(frozen=True)
class Case:
    structure: str
    operation: str
    width: int = 0
    """Of all heads together."""
    heads: int = 1
    dtype: str = "float32"
    threads: int = 2


@dataclass
class Contender:
    forward: Step
    both: Step | None
    """Forward with backward: the output, then the gradients."""
    comparable: Callable[[list[Tensor]], list[Tensor]] = list
    capturable: bool = True


class Workload:
    def __init__(self, case: Case, structure: Structure) -> None:
        self.case, self.structure = case, structure
        self.timed = all_operations().get(case.operation)
        """None for building."""
        self.over_nodes = self.timed is not None and self.timed.over_nodes
        self.index = structure.by_node() if self.over_nodes else structure.index
        self.counts = (structure.num_nodes, structure.num_edges)
        torch.manual_seed(0)
        self.order: Tensor | None = None
        self.given = self.index
        """What we get. Peers get `index`, and take weights into its order through `order`."""
        if case.structure.startswith("shuffled") or case.operation == "build":
            shuffle = torch.randperm(structure.nnz, device=self.index.device)
            self.given, self.order = self.index[:, shuffle], shuffle.argsort()
        self.inputs, self.grad = self._tensors()

    def _tensors(self) -> tuple[list[Tensor], Tensor]:
        case, (nodes, edges), nnz = self.case, self.counts, self.structure.nnz
        sizes = {"N": nodes, "M": edges, "Z": nnz, "W": case.width, "H": case.heads}
        sizes["D"] = case.width // case.heads
        options = {"dtype": getattr(torch, case.dtype), "device": self.index.device}
        *inputs, grad = (
            torch.empty([sizes[letter] for letter in shape.split(",")], **options)
            for shape in (self.timed.shapes if self.timed else "H").split()
        )
        for tensor in (*inputs, grad):
            tensor.uniform_(0.5, 1.5) if tensor.dim() == 1 else tensor.normal_()
        return inputs, grad

    def contender(self, name: str) -> Contender | None:
        """None where that peer does not have the operation."""
        contender = self._contender(name)
        if contender and self.timed and self.timed.without_dropout:
            case = replace(self.case, operation=self.timed.without_dropout)
            twin: Any = Workload(case, self.structure).contender(name.removesuffix(" compiled"))
            contender.comparable = lambda found: twin.both() if found[1:] else twin.forward()
        return contender

    def _contender(self, name: str) -> Contender | None:
        if self.timed is None:
            return self._builder(name)
        if name == OURS:
            ours = partial(self.timed.ours, Incidence(self.given, *self.counts))
            return steps_of(ours, self.inputs, self.grad)
        side = slice(None) if self.over_nodes else slice(None, None, -1)
        rows, columns = self.index.unbind()[side]
        peer = PEERS[name](rows, columns, self.counts[side], self.case.heads)  # type: ignore[arg-type]
        function = peer.function(
            self.case.operation, self.timed.peers.get(name.removesuffix(" compiled"))
        )
        if function is None:
            return None
        if self.order is not None and self.case.operation in ("weighted_mean", "weighted_sum"):
            function = _with_weights_in_order(function, self.order)
        if isinstance(peer, TurboGNN):
            padded = [_padded(tensor, max(self.counts)) for tensor in (*self.inputs, self.grad)]
            contender = steps_of(function, padded[:2], padded[2])
            counts = (self.counts[0], *self.counts)
            contender.comparable = lambda found: [
                t[:n] for t, n in zip(found, counts, strict=False)
            ]
        elif self.case.operation == "scores":
            places = peer.in_index_order(torch.arange(self.grad.numel(), device=rows.device))
            grad = (
                self.grad if places.dim() == 1 else self.grad.flatten()[places.flatten().argsort()]
            )
            contender = steps_of(function, self.inputs, grad)
            contender.comparable = lambda found: [peer.in_index_order(found[0]), *found[1:]]
        else:
            contender = steps_of(function, self.inputs, self.grad)
        contender.capturable = peer.capturable
        return contender

    def _builder(self, name: str) -> Contender | None:
        builders = {OURS: building.ours, "sparse CSR": building.with_sorts}
        if self.given.is_cpu:
            builders["scipy"] = building.with_scipy
        if name not in builders:
            return None

        def comparable(found: list[Tensor]) -> list[Tensor]:
            if name != OURS:
                return [torch.as_tensor(part) for part in found]
            nnz, sides = self.structure.nnz, zip(found, self.counts, strict=True)
            return [
                part for packed, n in sides for part in packed[: n + 1 + nnz].split([n + 1, nnz])
            ]

        return Contender(builders[name](self.given, self.counts), None, comparable, False)


def steps_of(function: Function, inputs: list[Tensor], grad: Tensor) -> Contender:
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]

    def both() -> list[Tensor]:
        out = function(*leaves)
        return [out.detach(), *torch.autograd.grad(out, leaves, grad)]

    return Contender(lambda: [function(*inputs)], both)


def _with_weights_in_order(function: Function, order: Tensor) -> Function:
    return lambda x, weight: function(x, weight.index_select(0, order))


def _padded(tensor: Tensor, rows: int) -> Tensor:
    return torch.cat([tensor, tensor.new_zeros((rows - len(tensor), *tensor.shape[1:]))])
