"""A graph's edges as links: each linked pair of nodes once, with its source first."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...graph import Graph

TypePair = tuple[int, int]
"""The node types of a relation's sources and targets."""


class LinkValues(NamedTuple):
    """What an edge list says of its links. NaN stands for an unknown value."""

    ends: Tensor
    """[n, 2], sorted by `codes`."""
    time: Tensor | None = None
    weight: Tensor | None = None

    @classmethod
    def of(
        cls, graph: Graph, ends: Tensor, time: Tensor | None, weight: Tensor | None
    ) -> "LinkValues":
        """From values for each edge [E, 2]. A link has its edges' first time and largest weight."""
        if time is None and weight is None:
            return cls(ends[:0])
        distinct, place = codes(ends, graph).unique(return_inverse=True)

        def merged(values: Tensor, reduce: np.ufunc) -> Tensor:
            out = np.full(len(distinct), np.nan)
            reduce.at(out, place.numpy(), values.double().numpy())
            return torch.from_numpy(out)

        return cls(
            _ends(distinct, graph),
            None if time is None else merged(time, np.fmin),
            None if weight is None else merged(weight, np.fmax),
        )

    def at(self, name: str, pairs: Tensor, graph: Graph) -> Tensor:
        """The "time" or "weight" of each pair."""
        values = getattr(self, name)
        if values is None or not len(values):
            return torch.full((len(pairs),), torch.nan, dtype=torch.float64)
        places, is_found = find(codes(pairs, graph), codes(self.ends, graph))
        return values[places].where(is_found, torch.nan)


def unlabelled(graph: Graph) -> Graph:
    """On the CPU, with only what the network may see. Weights go to the ranker, as `LinkValues`."""
    hidden = dict.fromkeys(("labels", "class_names", "values", "times", "split", "edge_weight"))
    return replace(graph.to("cpu"), **hidden)  # type: ignore[arg-type]


def links_of(graph: Graph) -> Tensor:
    """[L, 2]: each link once, the lower number first, without self-loops."""
    links = _ends(distinct_codes(codes(graph.edge_index.T.long(), graph)), graph)
    return links[links[:, 0] != links[:, 1]]


class DirectedLinks(NamedTuple):
    """In the order of `links_of`."""

    ends: Tensor
    """[L, 2]: source and target."""
    relation: Tensor
    """[L]: equal for links whose edges have the same types and directions."""
    is_mutual: Tensor
    """[L]: whether it joins nodes of one type both ways, so that either is a target."""


def directed_links(graph: Graph, relations: list[TypePair]) -> DirectedLinks:
    """Links between two types run as in `relations`, and those within a type as their edges do."""
    edges = graph.edge_index.T.long()
    is_link = edges[:, 0] != edges[:, 1]
    edges, types = edges[is_link], len(graph.counts)
    distinct, place = codes(edges, graph).unique(return_inverse=True)
    ends, runs_down = _ends(distinct, graph), edges[:, 0] > edges[:, 1]
    up, down = (place[way].bincount(minlength=len(ends)) > 0 for way in (~runs_down, runs_down))
    runs = torch.zeros(types, types, dtype=torch.bool)
    runs[*torch.tensor(relations, dtype=torch.long).view(-1, 2).T] = True
    low, high = graph.node_type[ends].unbind(1)
    is_mutual = (low == high) & up & down
    # A fixed draw: the order of the nodes' numbers may tell of their degrees.
    coin = torch.rand(len(ends), generator=torch.Generator().manual_seed(0)) < 0.5
    flipped = torch.where(low == high, torch.where(is_mutual, coin, down), runs[high, low])
    edge_type = 0 if graph.edge_type is None else graph.edge_type[is_link].long()
    roles = 2 * edge_type + (runs_down != flipped[place])
    # A bit for each edge type and direction, few enough to leave room for the node types.
    marks = torch.zeros(len(ends), dtype=torch.long).index_add(0, place, 1 << roles % 40)
    relation = (marks * types + low) * types + high
    relation = torch.searchsorted(distinct_codes(relation), relation)
    return DirectedLinks(torch.where(flipped[:, None], ends.flip(1), ends), relation, is_mutual)


def edge_directions(graph: Graph) -> set[TypePair]:
    """The node types from which and to which the graph has edges."""
    edges, types = graph.edge_index.long(), len(graph.counts)
    source, target = graph.node_type[edges[:, edges[0] != edges[1]]]
    return {divmod(code, types) for code in distinct_codes(source * types + target).tolist()}


def relations_of(graph: Graph) -> list[TypePair]:
    """Each two linked types once, as their edges run. Where those run both ways, the sources are
    the type with the more regular degree: films choose directors, and not the other way."""
    directions, ends = edge_directions(graph), links_of(graph).T
    own, others = torch.cat([ends, ends.flip(0)], dim=1)

    def dispersion(pair: TypePair) -> tuple[float, TypePair]:
        degrees = (
            own[graph.node_type[others] == pair[1]].bincount(minlength=graph.num_nodes).double()
        )
        degrees = degrees[graph.starts[pair[0]] : graph.starts[pair[0] + 1]]
        return float(degrees.var(correction=0) / degrees.mean()), pair

    mutual = {min(p, p[::-1]) for p in directions if p[::-1] in directions and p[0] != p[1]}
    return sorted(directions - {max(p, p[::-1], key=dispersion) for p in mutual})


def within(pairs: Tensor, graph: Graph, types: TypePair) -> tuple[Tensor, Tensor]:
    """Which pairs run between these types; and those, numbered within their types."""
    is_own = (graph.node_type[pairs] == torch.tensor(types)).all(1)
    return is_own, pairs[is_own] - torch.tensor([graph.starts[one] for one in types])


def relation_edges(graph: Graph, types: TypePair) -> tuple[Tensor, Tensor]:
    """The relation's distinct edges [n, 2], in the graph's numbers and in their types'. Between two
    types, an edge counts whichever way it runs."""
    edges = graph.edge_index.T.long()
    edges = edges[edges[:, 0] != edges[:, 1]]
    both = edges if types[0] == types[1] else torch.cat([edges, edges.flip(1)])
    ends, width = within(both, graph, types)[1], graph.counts[types[1]]
    distinct = distinct_codes(ends[:, 0] * width + ends[:, 1])
    ends = torch.stack([distinct // width, distinct % width], dim=1)
    return ends + torch.tensor([graph.starts[one] for one in types]), ends


def places_by_time(
    sources: np.ndarray, times: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """For each link, the share of its source's links that came before it; 0 for the first.

    Ties are broken at random, as the order of a file's rows may follow the targets' ids. Shares are
    jittered, so that a cut at 0.8 takes a fifth on average even of sources with three links.
    """
    order = np.lexsort((random.random(len(sources)), times, sources))
    counts, ranks = np.bincount(sources), np.empty(len(sources))
    ranks[order] = np.arange(len(sources)) - (counts.cumsum() - counts)[sources[order]]
    return (ranks > 0) * (ranks + random.random(len(counts))[sources]) / counts[sources]


def codes(pairs: Tensor, graph: Graph) -> Tensor:
    """One number for each pair, whichever way round it is given."""
    return torch.minimum(*pairs.T) * graph.num_nodes + torch.maximum(*pairs.T)


def distinct_codes(values: Tensor) -> Tensor:
    """In order. NumPy sorts several times as fast as torch."""
    return torch.from_numpy(np.sort(values.numpy())).unique_consecutive()


def find(wanted: Tensor, among: Tensor) -> tuple[Tensor, Tensor]:
    """Places in the sorted `among`, and whether each value is there."""
    places = torch.searchsorted(among, wanted).clamp(max=len(among) - 1)
    return places, among[places] == wanted


def _ends(pair_codes: Tensor, graph: Graph) -> Tensor:
    return torch.stack([pair_codes // graph.num_nodes, pair_codes % graph.num_nodes], dim=1)
