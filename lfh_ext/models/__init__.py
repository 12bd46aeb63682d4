"""LFH and its fusion network."""

from .fusion import RelationalFusion
from .lfh import LFH, Architecture, Output

__all__ = ["LFH", "Architecture", "Output", "RelationalFusion"]
