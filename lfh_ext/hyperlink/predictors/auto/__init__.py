"""The predictor `auto`."""

from .model import Auto

__all__ = ["Auto"]
