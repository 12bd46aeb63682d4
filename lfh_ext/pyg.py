"""Layers as PyG's `MessagePassing`, for the tools of PyG that look for one."""

from typing import Any

from torch import Tensor
from torch_geometric.nn import MessagePassing

from . import nn


class HypergraphConv(nn.HypergraphConv, MessagePassing):
    """`lfh_ext.nn.HypergraphConv` for `to_hetero`, and for explainers that learn an edge mask.

    It has the same arguments, results and `state_dict`. A mask has a value for each column of
    `hyperedge_index`, and multiplies the messages of both hops, as in PyG's layer.
    """

    def _message_weights(self) -> Tensor | None:
        if not self.explain:
            return None
        mask: Any = self._edge_mask
        return mask.sigmoid() if self._apply_sigmoid else mask
