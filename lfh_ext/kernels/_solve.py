"""Eqs. 4-7, solved: the coefficients that reconstruct each hyperedge's target from its nodes."""

from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._allocator import empty
from ..incidence import Incidence
from . import reference
from ._checks import (
    check_tensor,
    checked_nodes_and_targets,
    checked_number,
)
from ._operation import Launcher, Needs, Operation, Tensors, accumulators

MOST_CANDIDATES, MOST_STEPS = 4096, 10_000
_GPU_SCRATCH_VALUES, _SLAB_VALUES_ON_CPU, _SLAB_VALUES_ON_GPU = 2**24, 2**19, 2**22
_MOST_SLABS_ON_GPU = 16
_MOST_KEPT_VALUES = 2**22
"""A batch this small keeps its eliminated matrices; a larger one computes them again."""


def solve_nonnegative(
    x: Tensor, inc: Incidence, target: Tensor, penalty: float | Tensor = 0.1, *, steps: int = 30
) -> Tensor:
    """Reconstruct each hyperedge's target from its nodes, with coefficients of at least 0.

    It minimises `|target - sum(p * x)|^2 + penalty * |p|^2` by accelerated projected gradient
    descent from 0. The step size is 1 over the largest absolute row sum of the penalised Gram
    matrix. Gradients are those of the steps that were taken.

    Args:
        x: [N, D].
        inc: the nodes of a hyperedge are its candidates, at most 4,096.
        target: [M, D].
        penalty: a number, or a tensor of shape [] or [M].
        steps: 1 to 10,000.

    Returns:
        [nnz]. As the `weight` of `aggregate`'s mean, they are scaled to sum to 1.

    Example:
        >>> inc = Incidence.from_groups([[0, 1, 2]], 3)
        >>> solve_nonnegative(torch.eye(3), inc, torch.tensor([[2.0, -1.0, 4.0]]), penalty=1.0)
        tensor([1., 0., 2.])
    """
    if not isinstance(steps, (int, Integral, torch.SymInt)):
        raise TypeError(f"steps is a {type(steps).__name__}; expected an integer")
    return _solve(*_checked(x, target, *_tensor_and_number(penalty, inc), False, 0.0, steps))


def solve_affine(
    x: Tensor, inc: Incidence, target: Tensor, penalty: float | Tensor = 1.0, *, ridge: float = 1e-5
) -> Tensor:
    """Reconstruct each hyperedge's target from its nodes, with coefficients that sum to 1.

    With `d = x - target`, it minimises `|sum(p * d)|^2 + sum((penalty * |d|^2 + ridge) * p^2)`
    in closed form, so far nodes pay more.

    Args:
        x: [N, D].
        inc: the nodes of a hyperedge are its candidates, at most 4,096.
        target: [M, D].
        penalty: a number, or a tensor of shape [] or [M].
        ridge: keeps the solution unique where a node lies on the target.

    Returns:
        [nnz], of either sign.

    Example:
        >>> inc = Incidence.from_groups([[0, 1]], 2)
        >>> solve_affine(torch.tensor([[0.0], [4.0]]), inc, torch.tensor([[1.0]]))
        tensor([0.8077, 0.1923])
    """
    return _solve(*_checked(x, target, *_tensor_and_number(penalty, inc), True, ridge, 1))


def _tensor_and_number(penalty: float | Tensor, inc: Incidence) -> tuple[Any, Incidence, Any]:
    return (penalty, inc, 0.0) if isinstance(penalty, Tensor) else (None, inc, penalty)


def _checked(
    x: Tensor,
    target: Tensor,
    penalties: Tensor | None,
    inc: Incidence,
    penalty: float,
    affine: bool,
    ridge: float,
    steps: int,
) -> tuple[Any, ...]:
    x, target = checked_nodes_and_targets(x, target, inc)
    by_edge = inc._by_edge
    if by_edge.longest > MOST_CANDIDATES:
        raise ValueError(
            f"inc has a hyperedge of {by_edge.longest:,} nodes; the limit is {MOST_CANDIDATES:,}"
        )
    if not 1 <= steps <= MOST_STEPS:
        raise ValueError(f"steps is {steps}; expected 1 to {MOST_STEPS:,}")
    if penalties is not None:
        check_tensor("penalty", penalties, by_edge)
        if penalties.dim() and penalties.shape != (inc.num_edges,):
            raise ValueError(
                f"penalty has shape {list(penalties.shape)}; expected [] or [{inc.num_edges}]"
            )
        penalties = penalties.to(_native.accumulator(x.dtype))
    penalty, ridge = _at_least_zero("penalty", penalty), _at_least_zero("ridge", ridge)
    return x, target, penalties, inc, penalty, affine, ridge, steps


def _at_least_zero(name: str, value: float) -> float:
    if (value := checked_number(name, value)) < 0:
        raise ValueError(f"{name} is {value}; expected 0 or more")
    return value


def _problem(
    x: Tensor, target: Tensor, penalties: Tensor | None, inc: Incidence, *settings: Any
) -> dict[str, Any]:
    """The fields of SolveProblem. Widening 16-bit features costs little beside a solve."""
    rows, dtype = inc._by_edge, _native.accumulator(x.dtype)
    fields = dict(zip(("penalty", "affine", "ridge", "steps"), settings, strict=True))
    if penalties is not None:
        fields["penalties"] = penalties.expand(rows.num_rows).contiguous()
    if _native.on_gpu(x):
        # More than SolverScratch takes for one warp.
        for_one = (rows.longest + 64) * (rows.longest + 2 * fields["steps"] + 576)
        values = torch.sym_max(for_one, torch.sym_min(for_one * rows.num_rows, _GPU_SCRATCH_VALUES))
        fields |= {"workspace": accumulators(x, values), "workspace_values": values}
    return fields | {
        "by_edge": rows,
        "width": x.shape[1],
        "x": x.to(dtype),
        "target": target.to(dtype),
    }


def _forward(
    launch: Launcher,
    keep: bool,
    x: Tensor,
    target: Tensor,
    penalties: Tensor | None,
    inc: Incidence,
    penalty: float,
    affine: bool,
    ridge: float,
    steps: int,
) -> Tensors:
    problem = _problem(x, target, penalties, inc, penalty, affine, ridge, steps)
    out = empty(problem["x"], (inc.nnz,))
    longest, lanes = inc._by_edge.longest, 32 if _native.on_gpu(x) else 16
    values, factors = (longest + 3) * ((longest + lanes - 1) // lanes * lanes), None
    if keep and affine and 0 < inc.num_edges * values <= _MOST_KEPT_VALUES:
        factors = empty(out, (inc.num_edges, values))
    launch.solve(out, out=out, factors=factors, factor_values=values, **problem)
    return out.to(x.dtype), factors


def _backward(
    launch: Launcher,
    grad: Tensor,
    needs: Needs,
    factors: Tensor | None,
    out: None,
    x: Tensor,
    target: Tensor,
    penalties: Tensor | None,
    inc: Incidence,
    *settings: Any,
) -> Tensors:
    problem = _problem(x, target, penalties, inc, *settings)
    if factors is not None:
        problem |= {"factors": factors, "factor_values": factors.shape[1]}
    like, width, longest = problem["x"], x.shape[1], inc._by_edge.longest
    if _native.on_gpu(x):
        entries = torch.sym_max(_SLAB_VALUES_ON_GPU // width, inc.nnz // _MOST_SLABS_ON_GPU)
        values = (torch.sym_min(entries, inc.nnz) + 1 + longest) * width
    else:
        rows = torch.sym_min(_SLAB_VALUES_ON_CPU // (longest + 16), inc.nnz + 4 * inc.num_edges)
        values = (rows + longest + 4) * (longest + 16)
    grad_x, grad_target = empty(like, x.shape), empty(like, target.shape)
    grad_penalty = empty(like, (inc.num_edges,))
    launch.solve_backward(
        like, by_node=inc._by_node, grad=grad.to(like.dtype), slab=empty(like, (values,)),
        slab_values=values, grad_x=grad_x, grad_target=grad_target, grad_penalties=grad_penalty,
        sums=None if _native.on_gpu(x) else empty(like, x.shape), **problem,
    )  # fmt: skip
    if penalties is not None and penalties.dim() == 0:
        # On a CPU, the bits of `sum` depend on the thread count.
        grad_penalty = grad_penalty.cumsum(0)[-1].clone() if x.is_cpu else grad_penalty.sum()
    return grad_x.to(x.dtype), grad_target.to(x.dtype), None if penalties is None else grad_penalty


def _reference(
    x: Tensor,
    target: Tensor,
    penalties: Tensor | None,
    inc: Incidence,
    penalty: float,
    affine: bool,
    ridge: float,
    steps: int,
) -> Tensor:
    given = penalty if penalties is None else penalties
    if affine:
        return reference.solve_affine(x, inc, target, given, ridge=ridge)
    return reference.solve_nonnegative(x, inc, target, given, steps=steps)


_solve = Operation(
    "solve", check=_checked, reference=_reference, forward=_forward, backward=_backward, state=1
)
