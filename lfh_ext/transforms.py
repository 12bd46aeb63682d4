"""Functions that make one hypergraph from another, or from features, on the input's device."""

from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ._allocator import empty
from ._indices import check_integers
from ._native import extension
from ._nearest import exact_nearest
from ._torch_private import in_forward_mode, is_observed
from .incidence import Incidence

_SMALL_HYPERGRAPH = 256
"""In a batch, hypergraphs of up to this many nodes are searched together."""


class Part(NamedTuple):
    """A sub-hypergraph, and what each of its nodes, hyperedges and incidences is in the whole."""

    incidence: Incidence
    nodes: Tensor
    edges: Tensor
    positions: Tensor


@torch.no_grad()
def knn_hyperedges(
    x: Tensor,
    k: int,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    batch: Tensor | None = None,
) -> Incidence:
    """One hyperedge for each node: itself, then the others nearest to it. The search is exact.

    Args:
        x: features [N, F].
        k: the size of a hyperedge, its own node included. It is smaller where nodes run out.
        metric: the least distance, or the least angle.
        batch: [N], sorted: each node's hypergraph, outside which it has no neighbours.

    Returns:
        N nodes and N hyperedges.

    Example:
        >>> knn_hyperedges(torch.tensor([[0.0], [1.0], [5.0]]), 2).to_groups()
        [[0, 1], [1, 0], [2, 1]]
    """
    if x.dim() != 2:
        raise ValueError(f"x has shape {list(x.shape)}; expected [nodes, features]")
    if k < 1:
        raise ValueError(f"k is {k}; expected 1 or more")
    if metric not in ("euclidean", "cosine"):
        raise ValueError(f"metric is {metric!r}; expected 'euclidean' or 'cosine'")
    x = x.to_dense().to(torch.promote_types(x.dtype, torch.float32))
    if not x.sum(0).isfinite().all():
        raise ValueError("x holds NaN or infinite values, which have no distance")
    own, count = torch.arange(len(x), device=x.device), max(min(k, len(x)) - 1, 0)
    with torch.autocast(x.device.type, enabled=False):
        if metric == "cosine":
            x = F.normalize(x)
        if batch is None:
            others = _nearest_others(x, count, metric)
        else:
            others = _nearest_in_batch(x, count, metric, batch)
    members = torch.cat([own[:, None], others], dim=1)
    index = torch.stack([members, own[:, None].expand_as(members)]).flatten(1)
    return Incidence(index if batch is None else index[:, index[0] >= 0], len(x), len(x))


def _nearest_others(x: Tensor, count: int, metric: str) -> Tensor:
    own = torch.arange(len(x), device=x.device)
    return exact_nearest(
        x, x, count, exclude=own, metric="dot" if metric == "cosine" else "euclidean"
    )


def _nearest_in_batch(x: Tensor, count: int, metric: str, batch: Tensor) -> Tensor:
    """[N, count], with -1 where a hypergraph has too few nodes."""
    check_integers("batch", batch, (len(x),))
    if (batch[1:] < batch[:-1]).any():
        raise ValueError("batch is not sorted; expected each hypergraph's nodes side by side")
    out = torch.full((len(x), count), -1, device=x.device)
    sizes = batch.unique_consecutive(return_counts=True)[1]
    starts = sizes.cumsum(0) - sizes
    # Hypergraphs of one size are searched as one batch of matrices.
    for size in sizes.unique().tolist():
        nodes = starts[sizes == size, None] + torch.arange(size, device=x.device)
        found = min(count, size - 1)
        if size > _SMALL_HYPERGRAPH:
            for own in nodes:
                out[own, :found] = own[_nearest_others(x[own], found, metric)]
            continue
        points = x[nodes]
        if metric == "euclidean":
            points -= points.mean(1, keepdim=True)
        nearness = points @ points.mT
        if metric == "euclidean":
            nearness -= points.square().sum(2)[:, None] / 2
        nearness.diagonal(dim1=1, dim2=2).fill_(-torch.inf)
        out[nodes, :found] = nodes[:, :1, None] + nearness.topk(found).indices
    return out


def add_self_loops(inc: Incidence, skip_existing: bool = True) -> Incidence:
    """Gives each node a hyperedge of its own. These, and their incidences, follow the others.

    Args:
        inc: the hypergraph.
        skip_existing: leave out the nodes that are already alone in some hyperedge.

    Returns:
        The same nodes, with up to N more hyperedges.

    Example:
        >>> add_self_loops(Incidence.from_groups([[0, 1], [1]])).to_groups()
        [[0, 1], [1], [0]]
    """
    index = _index_of(inc)
    nodes = torch.arange(inc.num_nodes, device=inc.device)
    if skip_existing:
        is_alone = (inc.edge_degrees() == 1)[index[1]]
        nodes = (
            torch.zeros_like(nodes).scatter_add(0, index[0], is_alone.long()).eq(0).nonzero()[:, 0]
        )
    num_edges = inc.num_edges + len(nodes)
    loops = torch.stack([nodes, torch.arange(inc.num_edges, num_edges, device=inc.device)])
    return Incidence(torch.cat([index, loops], dim=1), inc.num_nodes, num_edges)


def drop_hyperedges(inc: Incidence, p: float) -> tuple[Incidence, Tensor]:
    """Empties each hyperedge with probability `p`. No id shifts, so features and labels still fit.

    Args:
        inc: the hypergraph.
        p: from 0 to 1. Draws follow torch's generator.

    Returns:
        What is left, and the column in `inc` of each of its incidences.
    """
    index = _index_of(inc)
    return _with_columns(inc, index, _survivors(inc.num_edges, p, inc.device)[index[1]])


def drop_incidences(inc: Incidence, p: float) -> tuple[Incidence, Tensor]:
    """Takes each node out of each of its hyperedges with probability `p`. No id shifts.

    Args:
        inc: the hypergraph.
        p: from 0 to 1. Draws follow torch's generator.

    Returns:
        What is left, and the column in `inc` of each of its incidences.
    """
    return _with_columns(inc, _index_of(inc), _survivors(inc.nnz, p, inc.device))


def _survivors(count: int, p: float, device: torch.device) -> Tensor:
    if not 0 <= p <= 1:
        raise ValueError(f"p is {p}; expected 0 to 1")
    return torch.rand(count, device=device) >= p


def _with_columns(inc: Incidence, index: Tensor, keep: Tensor) -> tuple[Incidence, Tensor]:
    positions = keep.nonzero()[:, 0]
    return Incidence(
        index.gather(1, positions.expand(2, -1)), inc.num_nodes, inc.num_edges
    ), positions


def subhypergraph(
    inc: Incidence, nodes: Tensor | None = None, edges: Tensor | None = None, whole: bool = False
) -> Part:
    """The part of a hypergraph on some nodes, some hyperedges or both, numbered afresh.

    Args:
        inc: the hypergraph.
        nodes: ids, which keep their order, or a mask [N]. By default, the members of `edges`.
        edges: ids or a mask [M]. By default, those that hold one of `nodes`.
        whole: leave out a hyperedge that would lose a member, rather than cut it down.

    Returns:
        The part. `x[part.nodes]` and `weight[part.positions]` are its features and weights.

    Example:
        >>> inc = Incidence.from_groups([[0, 1], [1, 2, 3], [3]])
        >>> subhypergraph(inc, torch.tensor([2, 1])).incidence.to_groups()
        [[1], [1, 0]]
    """
    if nodes is None and edges is None:
        raise ValueError("neither `nodes=` nor `edges=` is given; expected one or both")
    of_nodes, of_edges = _index_of(inc)
    keep = torch.ones_like(of_nodes, dtype=torch.bool)
    if nodes is not None:
        nodes = _ids("nodes", nodes, inc.num_nodes, inc.device)
        keep = _numbering(nodes, inc.num_nodes)[of_nodes] >= 0
    if edges is None:
        edges = _present(of_edges[keep], inc.num_edges)
    else:
        edges = _ids("edges", edges, inc.num_edges, inc.device)
    if whole:
        edges = edges[of_edges[~keep].bincount(minlength=inc.num_edges)[edges] == 0]
    of_edges = _numbering(edges, inc.num_edges)[of_edges]
    positions = (keep & (of_edges >= 0)).nonzero()[:, 0]
    of_nodes, of_edges = of_nodes[positions], of_edges[positions]
    if nodes is None:
        nodes = _present(of_nodes, inc.num_nodes)
    index = torch.stack([_numbering(nodes, inc.num_nodes)[of_nodes], of_edges])
    return Part(Incidence(index, len(nodes), len(edges)), nodes, edges, positions)


def _ids(name: str, chosen: Tensor, count: int, device: torch.device) -> Tensor:
    chosen = torch.as_tensor(chosen, device=device)
    if chosen.dtype == torch.bool:
        if chosen.shape != (count,):
            raise ValueError(f"{name} is a mask of shape {list(chosen.shape)}; expected [{count}]")
        return chosen.nonzero()[:, 0]
    if chosen.numel():
        check_integers(name, chosen, (None,))
    chosen = chosen.long()
    if len(wrong := chosen[(chosen < 0) | (chosen >= count)]):
        raise ValueError(f"{name} holds {int(wrong[0])}; expected ids in [0, {count})")
    if len(repeated := (chosen.bincount() > 1).nonzero()):
        raise ValueError(f"{name} holds {int(repeated[0])} more than once")
    return chosen


def _numbering(ids: Tensor, count: int) -> Tensor:
    """The place of each of `count` ids among `ids`, or -1."""
    return ids.new_full((count,), -1).scatter_(0, ids, torch.arange(len(ids), device=ids.device))


def _present(ids: Tensor, count: int) -> Tensor:
    return ids.new_zeros(count, dtype=torch.bool).index_fill_(0, ids, True).nonzero()[:, 0]


def clique_expansion(
    inc: Incidence, edge_weight: Tensor | None = None, self_loops: bool = False
) -> tuple[Tensor, Tensor]:
    """The graph `H W H^T`, which links the nodes that share a hyperedge.

    Memory follows the number of distinct links: a hyperedge of 10,000 nodes makes 100 million.

    Args:
        inc: the hypergraph.
        edge_weight: [M], 1 by default. Gradients reach it.
        self_loops: keep the diagonal.

    Returns:
        A sorted `edge_index` [2, E] with both directions of each link, and each link's sum of the
        weights of the hyperedges that hold it.

    Example:
        >>> clique_expansion(Incidence.from_groups([[0, 1], [0, 1]]))
        (tensor([[0, 1],
                [1, 0]]), tensor([2., 2.]))
    """
    _check(inc)
    if edge_weight is None:
        edge_weight = torch.ones(inc.num_edges, device=inc.device)
    elif edge_weight.shape != (inc.num_edges,):
        raise ValueError(
            f"edge_weight has shape {list(edge_weight.shape)}; expected [{inc.num_edges}]"
        )
    weight = edge_weight.to(torch.promote_types(edge_weight.dtype, torch.float32))
    is_plain = type(weight) is Tensor and not (
        weight.requires_grad or is_observed() or in_forward_mode()
    )
    if is_plain and weight.dtype is torch.float32 and weight.is_cpu and inc.device.type == "cpu":
        return extension.cliques(
            inc._by_node, inc._by_edge, weight.resolve_neg().contiguous(), bool(self_loops),
            torch.get_num_threads(),
            lambda links: (empty(weight, (2, links), torch.int64), empty(weight, (links,))),
        )  # fmt: skip
    weight = weight[inc.hyperedge_index[1]]
    with torch.autocast(inc.device.type, enabled=False):
        graph = torch.sparse.mm(inc.to_sparse(weight), inc.T.to_sparse(torch.ones_like(weight)))
    graph = graph.coalesce()
    index, values = graph.indices(), graph.values()
    if self_loops:
        return index, values
    links = (index[0] != index[1]).nonzero()[:, 0]
    return index.gather(1, links.expand(2, -1)), values[links]


def _check(inc: Incidence) -> None:
    if not isinstance(inc, Incidence):
        raise TypeError(f"inc is a {type(inc).__name__}; expected an Incidence")


def _index_of(inc: Incidence) -> Tensor:
    _check(inc)
    return inc.hyperedge_index
