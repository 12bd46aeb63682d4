"""Registers a kernel's two passes as `torch.ops.lfh_ext.<name>` and `<name>_backward`."""

import inspect
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _native
from .._rows import Rows
from ..incidence import Incidence

_library = torch.library.Library("lfh_ext", "DEF")
_TENSORS: dict[Any, str] = {Tensor: "Tensor", Tensor | None: "Tensor?"}
_SETTINGS: dict[Any, str] = {int: "SymInt", float: "float", bool: "bool", str: "str"}
_SETTINGS[float | None] = "float?"
_INCIDENCE = "Tensor {0}_by_node, SymInt[] {0}_nodes, Tensor {0}_by_edge, SymInt[] {0}_edges"


class _ShapesOnly:
    """A launcher whose kernels do nothing."""

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda like, **fields: None


SHAPES_ONLY = _ShapesOnly()


class _Form(NamedTuple):
    """A tensor without its values."""

    shape: torch.Size
    dtype: torch.dtype

    def on_meta(self) -> Tensor:
        return torch.empty(self.shape, dtype=self.dtype, device="meta")


class _Orders(NamedTuple):
    """An Incidence without its values."""

    orders: tuple[tuple[Any, ...], ...]

    def on_meta(self) -> Incidence:
        return Incidence._of(*[Rows(form.on_meta(), *sizes) for form, *sizes in self.orders])


def _form(value: Any) -> Any:
    if isinstance(value, Incidence):
        return _Orders(tuple((_form(r.packed), *r[1:]) for r in (value._by_node, value._by_edge)))
    return _Form(value.shape, value.dtype) if isinstance(value, Tensor) else value


def _parameters(forward: Callable[..., Any]) -> dict[str, Any]:
    listed = list(inspect.signature(forward, eval_str=True).parameters.values())
    return {parameter.name: parameter.annotation for parameter in listed[2:]}


def count_tensors(forward: Callable[..., Any]) -> int:
    """How many of an operation's arguments are tensors. They come first."""
    is_tensor = [annotation in _TENSORS for annotation in _parameters(forward).values()]
    if is_tensor != sorted(is_tensor, reverse=True):
        raise TypeError(f"{forward.__name__} must take its tensors before its other arguments")
    return sum(is_tensor)


class TorchOp:
    """The arguments are those of `Operation`. `otherwise(grad, needs, keep, *args)` gives the
    gradients where the native backward pass cannot, and None where it can."""

    def __init__(
        self,
        name: str,
        check: Callable[..., Any],
        forward: Callable[..., Any],
        backward: Callable[..., Any],
        state: int,
        save: Callable[..., Any],
        otherwise: Callable[..., Any],
    ) -> None:
        self._check, self._forward, self._backward = check, forward, backward
        self._state, self._save, self._otherwise = state, save, otherwise
        self._count = count = count_tensors(forward)
        self._result_forms = lru_cache(64)(self._forms_of_results)
        parameters = _parameters(forward)
        self._is_incidence = [annotation is Incidence for annotation in parameters.values()]
        arguments = ", ".join(
            _INCIDENCE.format(key)
            if given is Incidence
            else f"{(_TENSORS | _SETTINGS)[given]} {key}"
            for key, given in parameters.items()
        )
        results = "".join(f"Tensor? result_{place}, " for place in range(state + 1))
        # Each ends in a spare None, so that it returns a tuple whatever the count.
        self._op = _define(
            f"{name}({arguments}, bool keep) -> (Tensor{', Tensor?' * (state + 1)})", self._results
        )
        self._backward_op = _define(
            f"{name}_backward(Tensor grad_out, bool[] needs, {results}{arguments}) "
            f"-> (Tensor?{', Tensor?' * count})",
            self._gradients,
        )
        torch.library.register_autograd(
            self._op, self._differentiate, setup_context=self._remember, lib=_library
        )

    def __call__(self, args: tuple[Any, ...], keep: bool) -> Tensor:
        flat: list[Any] = []
        for arg in args:
            if isinstance(arg, Incidence):
                for rows in (arg._by_node, arg._by_edge):
                    flat += [rows.packed, list(rows[1:])]
            else:
                flat.append(arg)
        return self._op(*flat, keep)[0]

    def _unflattened(self, flat: Sequence[Any], join: Any = Incidence._of) -> list[Any]:
        items = iter(flat)
        return [
            join(*[Rows(next(items), *next(items)) for _ in range(2)])
            if is_incidence
            else next(items)
            for is_incidence in self._is_incidence
        ]

    def _arguments(self, launch: Any, flat: Sequence[Any]) -> Sequence[Any]:
        """Anybody can call an op, so before a launch its arguments are checked again."""
        if launch is SHAPES_ONLY:
            return self._unflattened(flat)
        args = self._check(*self._unflattened(flat, Incidence._verified))
        if any(tensor is not None and not tensor.numel() for tensor in args[: self._count]):
            raise ValueError("the ops of torch.ops.lfh_ext take no empty tensors")
        return args

    def _results(self, launch: Any, *flat: Any) -> tuple[Any, ...]:
        args = self._arguments(launch, flat)
        return *self._forward(launch, flat[-1], *map(_contiguous, args)), None

    def _gradients(self, launch: Any, grad: Tensor, needs: list[bool], *flat: Any) -> Any:
        *state, out = flat[: self._state + 1]
        args = self._arguments(launch, flat[self._state + 1 :])
        tensors = args[: self._count]
        needs = [need and given is not None for need, given in zip(needs, tensors, strict=True)]
        read = self._save(needs, out, *tensors)
        if launch is not SHAPES_ONLY:
            device = next(tensor.device for tensor in tensors if tensor is not None)
            result, *expected = self._result_forms(*map(_form, args))
            expected += [self._save(needs, result, *tensors)[0], result]
            given = [tensor for tensor in (*state, out, grad) if tensor is not None]
            if list(map(_form, (*state, out, grad))) != expected or any(
                t.device != device for t in given
            ):
                raise ValueError("grad_out and the results are not those of the forward pass")
        saved = map(_contiguous, (*state, *read))
        return *self._backward(launch, grad.contiguous(), needs, *saved, *args[self._count :]), None

    def _forms_of_results(self, *forms: Any) -> list[Any]:
        """The shapes and dtypes that the forward pass gives for arguments of these forms."""
        args = [form.on_meta() if isinstance(form, _Form | _Orders) else form for form in forms]
        return list(map(_form, self._forward(SHAPES_ONLY, True, *args)))

    def _remember(self, ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
        out, *state, _ = output
        tensors, ctx.others, ctx.keep = inputs[: self._count], inputs[self._count : -1], inputs[-1]
        needs = [tensor is not None and tensor.requires_grad for tensor in tensors]
        ctx.save_for_backward(*state, self._save(needs, out, *tensors)[0], *tensors)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*[tensor for tensor in state if tensor is not None])

    def _differentiate(self, ctx: Any, grad: Tensor | None, *_: Any) -> tuple[Any, ...]:
        rest = (None,) * (len(ctx.others) + 1)
        if grad is None:
            return (None,) * self._count + rest
        needs, saved = list(ctx.needs_input_grad[: self._count]), ctx.saved_tensors
        *state, out = saved[: self._state + 1]
        tensors = saved[self._state + 1 :]
        grads = self._otherwise(grad, needs, ctx.keep, *self._unflattened((*tensors, *ctx.others)))
        if grads is None:
            # Only the shape of an unread tensor is passed on, so that a compiler can free it.
            shapes = [
                given
                if given is read
                else grad.new_zeros((), dtype=given.dtype).expand(given.shape)
                for given, read in zip(tensors, self._save(needs, out, *tensors)[1:], strict=True)
            ]
            grads = self._backward_op(grad, needs, *state, out, *shapes, *ctx.others)[:-1]
        return *grads, *rest


def _contiguous(value: Any) -> Any:
    return value.contiguous() if isinstance(value, Tensor) else value


def _define(schema: str, compute: Callable[..., Any]) -> Any:
    def native(*flat: Any) -> Any:
        with _native.current_device(next(t for t in flat if isinstance(t, Tensor))):
            return compute(_native.extension, *flat)

    name = _library.define(schema)
    for key in ("CPU", "CUDA"):
        _library.impl(name, native, key)
    op = getattr(torch.ops.lfh_ext, name).default
    torch.library.register_fake(op, partial(compute, SHAPES_ONLY), lib=_library)
    return op
