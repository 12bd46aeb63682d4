"""Turns one description of a kernel into a function that works under every tool of torch."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import torch
from torch import Tensor, is_grad_enabled
from torch.compiler import is_dynamo_compiling, is_exporting

from .. import _native
from .._allocator import empty
from .._native import PLAIN_TENSORS
from .._torch_private import (
    bare_function,
    dispatch_modes,
    function_modes,
    has_own_dispatch,
    in_forward_mode,
    in_func_transform,
    in_jit_trace,
    is_lazy_zero,
    is_observed,
    is_recorded,
)
from ..incidence import Incidence
from ._plan import Plan, record
from ._torch_op import TorchOp, count_tensors

Launcher = Any
"""The extension, whose kernels are called as `launch.name(like, field=value, ...)`. While only
shapes are wanted, it is a stand-in whose kernels do nothing."""
Tensors = tuple[Any, ...]
"""Tensors, of which the optional ones may be None."""
Needs = Sequence[bool]
"""Whether each of an operation's tensors needs a gradient."""

use_reference = False
"""Sends every call to the reference. The tests set it."""
calls_before_a_plan = 8
"""Recording a plan costs about as much as it saves in this many calls."""
_MOST_PLANS = 256

_signature = _native.extension.signature


class _Plans(NamedTuple):
    """Those of one operation, for one signature of its arguments."""

    forward: Plan
    """Gives the result, and then what the backward pass keeps."""
    needs: Needs
    size: int
    """Of what is kept, as `_size` counts it."""
    backward: dict[bytes, Plan | None]
    """By the signature of the gradient and of what was kept."""


class Operation:
    """A differentiable kernel with one result. Call it with what `check` returns.

    Its arguments, `*args` below, are tensors or None, then `Incidence`s, numbers, flags and
    strings. Eager calls launch the kernel directly; `torch.compile` and dispatch modes see it as
    `torch.ops.lfh_ext.<name>`. The reference serves all else: export, tracing, `torch.func`,
    forward mode, second derivatives, other devices, and tensors that are empty or have no memory.

    Once it has been called several times with the same shapes and settings, its passes are
    replayed from plans. So they, and `check`, must depend on nothing but their arguments.

    Args:
        check: `(*args) -> args`; raises on whatever the native code could not take.
        reference: `(*args) -> out`, in plain torch.
        forward: `(launch, keep, *args) -> (out, *state)`, with annotated `args`. It allocates the
            results and launches the kernel. Its tensors are contiguous and not empty. `keep` says
            whether a backward pass may follow; without it, the state may be None.
        backward: `(launch, grad, needs, *state, out, *args) -> gradients`, one or None for each
            tensor. They are fresh tensors, never views of the arguments or of one another.
        state: how many tensors `forward` returns after `out`.
        save: `(needs, out, *tensors) -> (out, *tensors)`, with None for those that `backward` does
            not read. By default it gets all the tensors, and None for `out`.
        reference_backward: as `backward` without `launch`, in differentiable operations. It is
            needed only if `save` drops one of the tensors, without which `reference` cannot run.
    """

    def __init__(
        self,
        name: str,
        *,
        check: Callable[..., tuple[Any, ...]],
        reference: Callable[..., Tensor],
        forward: Callable[..., Tensors],
        backward: Callable[..., Tensors],
        state: int = 0,
        save: Callable[..., Tensors] = lambda needs, out, *tensors: (None, *tensors),
        reference_backward: Callable[..., Tensors] | None = None,
    ) -> None:
        self._check, self._reference, self._forward, self._save = check, reference, forward, save
        self._backward, self._reference_backward, self._state = backward, reference_backward, state
        self._count = count = count_tensors(forward)
        self._takes_incidence = Incidence in forward.__annotations__.values()
        self._cache: dict[Any, Any] = {}
        nothing = (None,) * (state + 1 + count)

        def forward_pass(ctx: Any, *args: Any) -> Tensor:
            """The tensors, then a pair: the other arguments, and the call's plans or None."""
            others, plans = args[-1]
            if plans:
                results, size = plans.forward(*args), plans.size
            else:
                results = self._kept(_native.extension, ctx.needs_input_grad, args[:-1] + others)
                size = _size(results[1:])
            if size:
                ctx.save_for_backward(*results[1:])
            ctx.rest = others, size, plans
            return results[0]

        def backward_pass(ctx: Any, grad: Tensor) -> Tensors:
            others, size, plans = ctx.rest
            given = (grad, *(ctx.saved_tensors if size else nothing))
            key = None
            if not (is_grad_enabled() or _is_diverted()):
                key = _signature(given, len(given), 0, False)
                if plans and (plan := plans.backward.get(key)):
                    return plan(*given)
            if _size(given[1:]) != size:
                raise RuntimeError(
                    "a tensor changed its size or dtype between the forward and backward passes"
                )
            needs = plans.needs if plans else ctx.needs_input_grad
            if key is None:
                return self._gradients_indirectly(needs, others, *map(_materialized, given))
            if plans and key not in plans.backward:
                plans.backward[key] = record(partial(self._gradients, needs, others), given)
                if plan := plans.backward[key]:
                    return plan(*given)
            return self._gradients(needs, others, _native.extension, *given)

        self._apply = bare_function(f"lfh_ext_{name}", forward_pass, backward_pass)
        self._op = TorchOp(name, check, forward, backward, state, save, self._unlaunchable)

    def __call__(self, *args: Any) -> Tensor:
        return self._call(args, True)

    def checking(self, *args: Any) -> Tensor:
        """As `self(*check(*args))`. A plan shows that such arguments pass, and saves the check."""
        return self._call(args, False)

    def _call(self, args: tuple[Any, ...], is_checked: bool) -> Tensor:
        if is_dynamo_compiling() or _is_diverted():
            return self._indirectly(args if is_checked else self._check(*args))
        count, cache = self._count, self._cache
        key = _signature(args, count, count + self._takes_incidence, is_grad_enabled())
        if self._takes_incidence:
            inc = args[count]
            cache = inc._caches[0] if isinstance(inc, Incidence) and inc._caches else {}
        known = cache.get(self) or cache.setdefault(self, {})
        if type(plans := known.get(key)) is not _Plans:
            if not is_checked:
                return self._call(self._check(*args), True)
            if key is None:
                return self._indirectly(args)
            plans = self._counted(known, key, args)
        if key[0]:
            return self._apply(*args[:count], (args[count:], plans))
        if plans:
            return plans.forward(*args)[0]
        return self._forward(_native.extension, False, *args)[0]

    def _counted(self, known: dict[bytes, Any], key: bytes, args: Tensors) -> _Plans | None:
        """Counts a call in `known`, or puts its plans there; None marks one that has none."""
        if len(known) >= _MOST_PLANS:
            known.clear()
        calls = known.get(key, 0)
        if type(calls) is not int:
            return calls
        if calls < calls_before_a_plan:
            known[key] = calls + 1
            return None
        tensors, others, tracked = args[: self._count], args[self._count :], key[0]
        needs = [tensor is not None and tensor.requires_grad for tensor in tensors]
        size = 0

        def results(launch: Launcher, *given: Any) -> Tensors:
            nonlocal size
            if not tracked:
                return self._forward(launch, False, *given, *others)[:1]
            kept = self._kept(launch, needs, (*given, *others))
            size = _size(kept[1:])
            return kept

        plan = record(results, tensors)
        plans = known[key] = plan and _Plans(plan, needs, size, {})
        return plans

    def _kept(self, launch: Launcher, needs: Needs, args: Tensors) -> Tensors:
        """The result, and then what the backward pass is given."""
        results = self._forward(launch, True, *args)
        return results + self._save(needs, results[0], *args[: self._count])

    def _gradients(
        self, needs: Needs, others: Tensors, launch: Launcher, grad: Tensor, *saved: Any
    ) -> Tensors:
        return *self._backward(launch, grad, needs, *saved, *others), None

    def _gradients_indirectly(
        self, needs: Needs, others: Tensors, grad: Tensor, *saved: Any
    ) -> Tensors:
        is_plain = not (is_grad_enabled() or is_recorded() or _needs_reference((grad,)))
        if is_plain and _holds_values(grad):
            return self._gradients(needs, others, _native.extension, grad, *saved)
        if self._reference_backward is not None:
            return *self._reference_backward(grad, needs, *saved, *others), None
        return *differentiate(
            self._reference, grad, needs, *saved[self._state + 1 :], *others
        ), None

    def _indirectly(self, args: tuple[Any, ...]) -> Tensor:
        tensors = [tensor for tensor in args[: self._count] if tensor is not None]
        if _needs_reference(tensors) or not all(
            arg._by_node.compressed for arg in args if isinstance(arg, Incidence)
        ):
            return self._reference(*args)
        keep = is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
        plain = all(type(tensor) in PLAIN_TENSORS for tensor in tensors)
        if is_observed() or not plain:
            return self._op(args, keep)
        args = (*map(_materialized, args[: self._count]), *args[self._count :])
        with _native.current_device(tensors[0]):
            if keep:
                return self._apply(*args[: self._count], (args[self._count :], None))
            return self._forward(_native.extension, False, *args)[0]

    def _unlaunchable(self, grad: Tensor, needs: Needs, kept: bool, *args: Any) -> Tensors | None:
        """The op's gradients where its native backward pass cannot give them."""
        if kept and not is_grad_enabled() and not _needs_reference((grad,)):
            return None
        return differentiate(self._reference, grad, needs, *args)


def differentiate(
    function: Callable[..., Tensor], grad: Tensor, needs: Needs, *args: Any
) -> Tensors:
    """The gradients of `function(*args)`, themselves differentiable; one for each tensor."""
    count = len([*takewhile(lambda arg: arg is None or isinstance(arg, Tensor), args)])
    again = is_grad_enabled()
    with torch.enable_grad():
        # Views, so that one tensor given twice, or made from another, gets each gradient once.
        inputs = {i: args[i].view_as(args[i]).requires_grad_() for i in range(count) if needs[i]}
        out = function(*[inputs.get(i, arg) for i, arg in enumerate(args)])
    wanted = list(inputs.values())
    grads = torch.autograd.grad(out, wanted, grad, create_graph=again, allow_unused=True)
    return tuple(map(dict(zip(inputs, grads, strict=True)).get, range(count)))


def accumulators(like: Tensor, count: int) -> Tensor | None:
    """A kernel's workspace: `count` values of the dtype that sums of `like` are kept in."""
    return empty(like, (count,), _native.accumulator(like.dtype)) if count else None


def _is_diverted() -> bool:
    """Whether some tool of torch has to see the call. Every call asks, so it is kept quick."""
    return bool(
        dispatch_modes()
        or in_func_transform()
        or in_jit_trace()
        or in_forward_mode()
        or use_reference
        or (function_modes() and is_recorded())
    )


def _size(tensors: Tensors) -> int:
    """Their bytes, plus their count. It tells whether a saved tensor's `.data` was replaced."""
    size = 0
    for tensor in tensors:
        if tensor is not None:
            size += tensor.nbytes + 1
    return size


def _has_memory(tensor: Tensor) -> bool:
    try:
        return tensor.data_ptr() != 0
    except RuntimeError:  # As for the batched gradients of a vectorised Jacobian.
        return False


def _needs_reference(tensors: Sequence[Tensor]) -> bool:
    if use_reference or is_exporting() or in_func_transform() or in_forward_mode():
        return True
    if not is_dynamo_compiling() and in_jit_trace():
        return True
    if not all(_native.serves(tensor) and tensor.numel() != 0 for tensor in tensors):
        return True
    if is_dynamo_compiling() or dispatch_modes():
        return False
    return not all(is_lazy_zero(tensor) or _holds_values(tensor) for tensor in tensors)


def _holds_values(tensor: Tensor) -> bool:
    return not has_own_dispatch(tensor) and _has_memory(tensor)


def _materialized(tensor: Any) -> Any:
    if tensor is None:
        return None
    return tensor.clone() if is_lazy_zero(tensor) else tensor.resolve_neg().contiguous()
