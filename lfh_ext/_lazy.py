"""Lets a package load its names on first use, so that no one pays for libraries they do not use."""

import ast
import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. A name of its `__all__` is loaded from where the
    package imports it under `if TYPE_CHECKING:`, so that type checkers and Python agree."""
    own = sys.modules[package]

    def get(name: str) -> Any:
        for node in ast.walk(ast.parse(inspect.getsource(own))) if name in own.__all__ else ():
            if isinstance(node, ast.ImportFrom) and name in [one.name for one in node.names]:
                module = import_module(f".{node.module or name}", package)
                setattr(own, name, getattr(module, name) if node.module else module)
                return getattr(own, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get, lambda: sorted({*vars(own), *own.__all__})
