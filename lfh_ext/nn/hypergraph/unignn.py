"""The UniGNN layers (Huang and Yang, 2021). A hyperedge is the mean of its nodes in all of them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ... import kernels
from ...incidence import Incidence
from .._parts import head_width
from .dhg_layer import DHGLayer
from .layer import HypergraphModule, Structure
from .propagation import degree_powers
from .sparse_linear import Features, SparseLinear, head_products, project


class _UniLayer(DHGLayer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        bias: bool = True,
        use_bn: bool = False,
        drop_rate: float = 0.5,
        is_last: bool = False,
        *,
        use_norm: bool = False,
    ) -> None:
        super().__init__(out_channels, use_bn, drop_rate, is_last)
        self.theta = SparseLinear(in_channels, out_channels, bias)
        self.use_norm = use_norm

    def forward(
        self, x: Features, hyperedge_index: Structure, num_edges: int | None = None
    ) -> Tensor:
        """x [N, in_channels], dense or sparse -> [N, out_channels]."""
        inc = self.incidence(x, hyperedge_index, num_edges)
        x = self._propagate(self.theta(x), inc)
        return self.finish(_unit_rows(x) if self.use_norm else x)

    def _propagate(self, x: Tensor, inc: Incidence) -> Tensor:
        raise NotImplementedError


class UniGCNConv(_UniLayer):
    """`D^-1/2 H E^-1/2 B^-1 H^T (X Theta + b)`, where E is each hyperedge's mean node degree.

    The constructor and `state_dict` are DHG's.

    Args:
        in_channels, out_channels, bias: of Theta.
        use_bn, drop_rate, is_last: unless `is_last`, a ReLU, batch norm and dropout follow.
        use_norm: the authors' option, which scales each row to length 1 before those.
    """

    def _propagate(self, x: Tensor, inc: Incidence) -> Tensor:
        of_edges, of_nodes = _gcn_scales(inc, x)
        return kernels.propagate(x, inc, edge_scale=of_edges, target_scale=of_nodes)


class UniSAGEConv(_UniLayer):
    """`(I + H B^-1 H^T) (X Theta + b)`. The constructor and `state_dict` are DHG's.

    Args:
        in_channels, out_channels, bias, use_bn, drop_rate, is_last, use_norm: see `UniGCNConv`.
    """

    def _propagate(self, x: Tensor, inc: Incidence) -> Tensor:
        return kernels.propagate(x, inc, edge_scale=degree_powers(inc.T, -1, x), add=x)


class UniGINConv(_UniLayer):
    """`((1 + eps) I + H B^-1 H^T) (X Theta + b)`. The constructor and `state_dict` are DHG's.

    Args:
        in_channels, out_channels, bias, use_bn, drop_rate, is_last, use_norm: see `UniGCNConv`.
        eps, train_eps: its first value, and whether it is learned.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        eps: float = 0.0,
        train_eps: bool = False,
        bias: bool = True,
        use_bn: bool = False,
        drop_rate: float = 0.5,
        is_last: bool = False,
        *,
        use_norm: bool = False,
    ) -> None:
        super().__init__(
            in_channels, out_channels, bias, use_bn, drop_rate, is_last, use_norm=use_norm
        )
        self.initial_eps = eps = float(eps)
        self.eps = nn.Parameter(torch.tensor([eps])) if train_eps else eps

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if isinstance(self.eps, Tensor):
            nn.init.constant_(self.eps, self.initial_eps)

    def _propagate(self, x: Tensor, inc: Incidence) -> Tensor:
        sizes = degree_powers(inc.T, -1, x)
        if isinstance(self.eps, Tensor):
            return kernels.propagate(x, inc, edge_scale=sizes, add=x * (1 + self.eps).to(x.dtype))
        return kernels.propagate(x, inc, edge_scale=sizes, add=x, add_scale=1 + self.eps)


class UniGATConv(_UniLayer):
    """Each node's sum of its hyperedges, weighted by `softmax(LeakyReLU(a . node + c . edge))`.

    The constructor and `state_dict` are DHG's. Its function is DHG's with `clamp_logits`.

    Args:
        in_channels, out_channels, bias, use_norm: see `UniGCNConv`.
        use_bn, is_last: unless `is_last`, an ELU and batch norm follow.
        drop_rate: of the attention weights.
        atten_neg_slope: LeakyReLU's.
        heads: they share `out_channels`.
        node_term: whether there is an `a`. The paper has one, and its authors' code does not.
        clamp_logits: as DHG does: drop logits rather than weights, and clamp them to [0.001, 5].
    """

    activation = "elu"

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        bias: bool = True,
        use_bn: bool = False,
        drop_rate: float = 0.5,
        atten_neg_slope: float = 0.2,
        is_last: bool = False,
        *,
        heads: int = 1,
        node_term: bool = True,
        clamp_logits: bool = False,
        use_norm: bool = False,
    ) -> None:
        super().__init__(in_channels, out_channels, bias, use_bn, 0.0, is_last, use_norm=use_norm)
        width = head_width(out_channels, heads)
        self.attention_dropout, self.negative_slope = drop_rate, atten_neg_slope
        self.clamp_logits = clamp_logits
        self.atten_e = nn.Linear(width, heads, bias=False)
        self.atten_dst = nn.Linear(width, heads, bias=False) if node_term else None

    def _propagate(self, x: Tensor, inc: Incidence) -> Tensor:
        # A hyperedge's term is the mean of its nodes' terms, so its row is not read for it.
        key = kernels.aggregate(head_products(x, self.atten_e.weight), inc)
        query = None if self.atten_dst is None else head_products(x, self.atten_dst.weight)
        edges = kernels.aggregate(x, inc).unflatten(1, self.atten_e.weight.shape)
        dropout, slope = self.attention_dropout if self.training else 0.0, self.negative_slope
        if not self.clamp_logits:
            return kernels.additive_attention(
                query, key, inc, edges, negative_slope=slope, dropout=dropout
            ).flatten(1)
        logits = kernels.gather(key, inc.T) + (0 if query is None else kernels.gather(query, inc))
        logits = kernels.dropout(F.leaky_relu(logits, slope), dropout).clamp(0.001, 5)
        return kernels.aggregate(edges, inc.T, kernels.softmax(logits, inc), "sum").flatten(1)


class UniGCNIIConv(HypergraphModule):
    """`((1 - alpha) P X + alpha X0) ((1 - beta) I + beta Theta)`, where P is UniGCN's smoothing.

    Args:
        channels: the width of the input and the output.
        alpha: the share of `x0`.
        beta: the share of Theta. The authors take `log(0.5 / depth + 1)`, from a depth of 1.
        use_norm: scale each row of `P X` to length 1.
    """

    def __init__(
        self, channels: int, alpha: float = 0.1, beta: float = 0.5, use_norm: bool = False
    ) -> None:
        super().__init__()
        self.alpha, self.beta, self.use_norm = alpha, beta, use_norm
        self.theta = nn.Linear(channels, channels, bias=False)

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Structure,
        x0: Tensor | None = None,
        num_edges: int | None = None,
    ) -> Tensor:
        """x and the first layer's input x0, which defaults to x, [N, channels] -> the same."""
        inc, x0 = self.incidence(x, hyperedge_index, num_edges), x if x0 is None else x0
        (of_edges, of_nodes), alpha = _gcn_scales(inc, x), self.alpha
        if self.use_norm:
            x = _unit_rows(kernels.propagate(x, inc, edge_scale=of_edges, target_scale=of_nodes))
            x = kernels.epilogue(x, residual=x0, mix=(1 - alpha, alpha))
        else:
            of_nodes = of_nodes * (1 - alpha)
            x = kernels.propagate(
                x, inc, edge_scale=of_edges, target_scale=of_nodes, add=x0, add_scale=alpha
            )
        weight = self.theta.weight
        identity = torch.eye(weight.shape[0], dtype=weight.dtype, device=weight.device)
        return project(x, identity.lerp(weight, self.beta))


def _gcn_scales(inc: Incidence, like: Tensor) -> tuple[Tensor, Tensor]:
    """The diagonals of `E^-1/2 B^-1` and of `D^-1/2`."""
    of_nodes = degree_powers(inc, -0.5, like)

    def of_edges() -> Tensor:
        degrees = kernels.aggregate(degree_powers(inc, 1, like)[:, None], inc)[:, 0]
        return degrees.clamp(min=1).rsqrt() * degree_powers(inc.T, -1, like)

    return inc._cached(("UniGCN", of_nodes.dtype), of_edges), of_nodes


def _unit_rows(x: Tensor) -> Tensor:
    """As in the authors' code, no gradient flows through the lengths."""
    lengths = x.detach().norm(dim=1, keepdim=True)
    return x / lengths.masked_fill(lengths == 0, torch.inf)
