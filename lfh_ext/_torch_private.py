"""Every private name of torch that the package uses: where to look when torch is upgraded."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling, is_exporting
from torch.utils import _python_dispatch, _pytree

dispatch_modes = torch._C._len_torch_dispatch_stack
"""How many `TorchDispatchMode`s are active."""
function_modes = torch._C._len_torch_function_stack
"""How many `TorchFunctionMode`s are active."""
register_pytree_node = _pytree.register_pytree_node
GetAttrKey = _pytree.GetAttrKey
from_dlpack = torch._C._from_dlpack
in_jit_trace = torch._C._is_tracing
in_func_transform = torch._C._are_functorch_transforms_active

_NO_CHANGE = nullcontext()

foreach_add_ = torch._foreach_add_
foreach_addcmul_ = torch._foreach_addcmul_
foreach_copy_ = torch._foreach_copy_
foreach_lerp_ = torch._foreach_lerp_
foreach_norm = torch._foreach_norm
foreach_sub = torch._foreach_sub


def in_forward_mode() -> bool:
    """Whether tensors may carry tangents."""
    return forward_ad._current_level >= 0


def is_observed() -> bool:
    """Whether anything records, transforms or intercepts torch's operations."""
    return bool(
        is_dynamo_compiling()
        or dispatch_modes()
        or in_func_transform()
        or in_jit_trace()
        or (function_modes() and is_recorded())
    )


def is_recorded() -> bool:
    """Whether a graph is being recorded to run on other tensors later: by export, `jit.trace` or
    `make_fx`, or on fake tensors. `torch.compile` does not count, as it can leave the graph."""
    if is_dynamo_compiling():
        return is_exporting()
    if not (dispatch_modes() or function_modes()):
        return in_jit_trace()
    key = torch._C._TorchDispatchModeKey
    return bool(
        in_jit_trace()
        or torch._C._get_dispatch_mode(key.PROXY)
        or torch._C._get_dispatch_mode(key.FAKE)
        or torch._C._dispatch_tls_is_dispatch_key_included(torch._C.DispatchKey.PreDispatch)
    )


def unobserved() -> AbstractContextManager[Any]:
    """Within it, tensors come out plain: no transform, dispatch mode or inference mode applies."""
    if not (in_func_transform() or dispatch_modes() or torch.is_inference_mode_enabled()):
        return _NO_CHANGE
    stack = ExitStack()
    stack.enter_context(torch.inference_mode(False))
    stack.enter_context(torch._C._DisableFuncTorch())
    stack.enter_context(_python_dispatch._disable_current_modes())
    return stack


def without_wrappers(tensor: torch.Tensor) -> torch.Tensor | None:
    """The plain tensor inside `torch.func`'s or PyG's wrappers; None if it has no fixed values."""
    functorch = torch._C._functorch
    while functorch.is_gradtrackingtensor(tensor):
        tensor = functorch.get_unwrapped(tensor)
    if tensor.is_meta or functorch.is_functorch_wrapped_tensor(tensor):
        return None
    if type(tensor) is torch.Tensor:
        return tensor
    if hasattr(tensor, "as_tensor"):  # PyG's EdgeIndex
        return without_wrappers(tensor.as_tensor())
    return None if has_own_dispatch(tensor) else tensor.as_subclass(torch.Tensor)


def has_own_dispatch(tensor: torch.Tensor) -> bool:
    """Whether this is a subclass that says itself what its values are."""
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def is_lazy_zero(tensor: torch.Tensor) -> bool:
    """Whether this is autograd's stand-in for zeros, which has no memory."""
    return tensor._is_zerotensor()


def raw_stream(device: int) -> int:
    """The address of a GPU's current stream."""
    return torch._C._cuda_getCurrentRawStream(device)


def current_gpu() -> int:
    return torch._C._cuda_getDevice()


def bare_function(name: str, forward: Callable[..., Any], backward: Callable[..., Any]) -> Any:
    """The `apply` of a new autograd Function, without the Python wrappers around both passes.

    They serve `torch.func`, under which this must not be called.
    """
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(name, (torch.autograd.Function,), methods)
    function._backward_cls.apply = backward
    return super(torch.autograd.Function, function).apply
