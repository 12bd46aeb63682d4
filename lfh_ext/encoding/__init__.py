"""From a graph to what the network reads: scaled features, path features and content."""

from .encoder import Encoder
from .inputs import Inputs

__all__ = ["Encoder", "Inputs"]
