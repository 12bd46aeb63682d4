"""Finds each master's candidates: its graph neighbours, and then the nearest other nodes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ... import kernels
from ...graph.relations import Relations
from ...incidence import Incidence
from ...sampling import sample_members
from .candidates import Candidates, Masters, count_types
from .nearest import nearest

MOST_CANDIDATES = 500_000_000
_ROWS_AT_ONCE = 2**16


class _CandidateSet(NamedTuple):
    """One candidate set."""

    nodes: Tensor
    spans: list[slice]
    """The same nodes, type by type."""
    neighbours: Incidence
    """[N, m]: a hyperedge for each master, of its distinct neighbours in the set."""
    pairs: Tensor
    """Its index, which is sorted by master."""
    offsets: Tensor
    unfilled: Tensor
    """The masters with too few neighbours to fill their hyperedges, by their places."""


class CandidateSearch:
    """Prepares on the CPU what depends on the graph alone, so that a search on a GPU never waits.

    Args:
        relations: the graph's edges.
        masters: sorted node numbers; by default all.
        sets: the types of each candidate set.
        count: candidates for each master and set.
    """

    def __init__(
        self,
        relations: Relations,
        masters: Tensor | None,
        sets: Sequence[Sequence[int]],
        count: int,
        device: torch.device | str = "cpu",
    ) -> None:
        nodes = torch.arange(relations.num_nodes) if masters is None else masters.cpu()
        self.masters = Masters(nodes.to(device), count_types(nodes, relations.starts))
        self.count = min(count, max(sum(relations.counts[t] for t in types) for types in sets))
        check_candidates(len(nodes), len(sets), self.count)
        relations = relations.to("cpu")
        self._pools = [_pool(relations, nodes, types, self.count, device) for types in sets]

    @torch.no_grad()
    def __call__(self, x: Tensor, targets: Callable[[int], Tensor]) -> Candidates:
        """Searches with the present embeddings.

        Args:
            x: [N, D], all rows of one length.
            targets: for a set, what its hyperedges are to reconstruct, [m, D].
        """
        masters, count = self.masters.nodes, self.count
        table = masters.int()[None, :, None].repeat(len(self._pools), 1, 1 + count)
        for number, pool in enumerate(self._pools):
            wanted, rows = targets(number), table[number]
            rows[:, 1:] = _nearest_neighbours(x, wanted, pool, count)
            wanted, points = wanted[pool.unfilled], [x[span] for span in pool.spans]
            joined = torch.cat(points) if len(points) > 1 else points[0]
            found = nearest(wanted, joined, min(count + 1, len(pool.nodes)))
            for unfilled, near in zip(
                pool.unfilled.split(_ROWS_AT_ONCE), found.split(_ROWS_AT_ONCE), strict=True
            ):
                own = rows[unfilled].long()
                rows[unfilled, 1:] = _merged(own[:, :1], own[:, 1:], pool.nodes[near], len(x)).int()
        return Candidates(self.masters, table, len(x))


def check_candidates(masters: int, sets: int, count: int) -> None:
    if masters * sets * count > MOST_CANDIDATES:
        raise ValueError(
            f"{count:,} candidates for {masters * sets:,} hyperedges exceed the limit of "
            f"{MOST_CANDIDATES:,} in all; ask for fewer"
        )


def _pool(
    relations: Relations,
    masters: Tensor,
    types: Sequence[int],
    count: int,
    device: torch.device | str,
) -> _CandidateSet:
    starts, total, codes = relations.starts, relations.num_nodes, [masters[:0]]
    by_type, firsts = relations.split(masters), torch.searchsorted(masters, torch.tensor(starts))
    for relation, inc in zip(relations.schema.relations, relations.incidences, strict=True):
        if relation.source in types:
            found = sample_members(inc, by_type[relation.target])
            rows = found.rows + firsts[relation.target]
            nodes = found.nodes + starts[relation.source]
            codes.append((rows * total + nodes)[nodes != masters[rows]])
    distinct = torch.cat(codes).unique()
    pairs = torch.stack([distinct % total, distinct // total]).to(device)
    offsets = torch.searchsorted(pairs[1], torch.arange(len(masters) + 1, device=device))
    spans = [slice(*starts[t : t + 2]) for t in types]
    nodes = torch.cat([torch.arange(span.start, span.stop, device=device) for span in spans])
    neighbours, unfilled = Incidence(pairs, total, len(masters)), (offsets.diff() < count).nonzero()
    return _CandidateSet(nodes, spans, neighbours, pairs.int(), offsets, unfilled[:, 0])


def _nearest_neighbours(x: Tensor, targets: Tensor, pool: _CandidateSet, count: int) -> Tensor:
    """[m, count], with -1 after a master's last."""
    wanted = pool.offsets[:-1, None] + torch.arange(count, device=x.device)
    if not pool.neighbours.nnz:
        return torch.full_like(wanted, -1)
    similarity = kernels.scores(x[:, None], targets[:, None], pool.neighbours)[:, 0]
    # As integers that rise with the floats, so that one sort orders by master and then by nearness.
    bits = similarity.float().view(torch.int32)
    keys = (pool.pairs[1].long() << 32) - bits.where(bits >= 0, bits ^ (2**31 - 1))
    order = keys.argsort(stable=True)
    chosen = pool.pairs[0][order[wanted.clamp(max=len(order) - 1)]]
    return chosen.long().where(wanted < pool.offsets[1:, None], -1)


def _merged(masters: Tensor, first: Tensor, second: Tensor, span: int) -> Tensor:
    """As many as `first` has room for: its nodes, those that `second` adds, and the master."""
    taken = torch.cat([first, masters], dim=1).where(torch.cat([first, masters], 1) >= 0, span)
    taken = taken.sort(dim=1).values
    place = torch.searchsorted(taken, second.contiguous()).clamp(max=first.shape[1])
    joined = torch.cat([first, second.where(taken.gather(1, place) != second, -1)], dim=1)
    chosen = joined.gather(1, (joined < 0).byte().argsort(dim=1, stable=True)[:, : first.shape[1]])
    return chosen.where(chosen >= 0, masters)
