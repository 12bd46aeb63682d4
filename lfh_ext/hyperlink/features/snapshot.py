"""What a log says about its nodes, pairs, triples and groups at its end."""

from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array

from ... import _native
from ..groups import Groups, Lists, node_keys
from ..log import Log
from .counts import (
    DISTINCT,
    FAST,
    LAST,
    MAIN_COLUMNS,
    NEW_SLOW,
    SHARED,
    SLOW,
    CountTable,
    count_columns,
    group_columns,
    list_subsets,
)

# Pairs and triples are counted in groups of up to so many members, and the latest so many of them.
_PAIR_LIMITS, _TRIPLE_LIMITS = (256, 10_000_000), (32, 5_000_000)
_SCANNED_GROUPS = 100


def unit_rows(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-20)


def affinity_of(weights: np.ndarray) -> np.ndarray:
    return np.log1p(10 * weights)


class Snapshot:
    """Each part is worked out when it is first needed."""

    def __init__(self, log: Log) -> None:
        numbers, firsts = log.numbering
        columns = group_columns(numbers, firsts, log.rows.sizes[firsts], log.timed)
        order = np.argsort(columns[:, LAST] if log.timed else log.rows.keys[firsts], kind="stable")
        self.groups, self.columns = log.rows[firsts[order]], columns[order]
        """The distinct groups, the latest last, and their counts."""
        self.log = log
        self.timed, self.num_nodes = log.timed, log.rows.num_nodes
        self.keys = node_keys(np.arange(self.num_nodes))
        self.nodes = count_columns(
            self.groups.members, self.groups.owners, self.num_nodes, self.columns
        )

    @cached_property
    def exact(self) -> CountTable:
        """Of sets that were a whole group."""
        return CountTable(self.groups.keys, np.arange(len(self.groups)), self.columns)

    def completed(self, partial: Groups, nodes: np.ndarray, column: int) -> np.ndarray:
        """[C, width]: a count of each partial group with each of its `nodes`, as a whole group."""
        return self.exact.column(partial.keys[:, None] + self.keys[nodes], column)

    @cached_property
    def one_short(self) -> CountTable:
        """Of sets that were a group but for one member; the main columns, as for triples."""
        owners = self.groups.owners
        keys = self.groups.keys[owners] - self.keys[self.groups.members]
        return CountTable(keys, owners, self.columns, MAIN_COLUMNS)

    @cached_property
    def triples(self) -> CountTable:
        nodes, owners = list_subsets(self.groups, 3, *_TRIPLE_LIMITS)
        return CountTable(self.keys[nodes].sum(axis=1), owners, self.columns, MAIN_COLUMNS)

    @cached_property
    def _pairs(self) -> tuple[CountTable, np.ndarray]:
        nodes, owners = list_subsets(self.groups, 2, *_PAIR_LIMITS)
        pairs = CountTable(self.keys[nodes[:, 0]] + self.keys[nodes[:, 1]], owners, self.columns)
        return pairs, nodes[pairs.firsts]

    @property
    def pairs(self) -> CountTable:
        return self._pairs[0]

    @property
    def pair_nodes(self) -> np.ndarray:
        """[pairs, 2], in the order of their counts."""
        return self._pairs[1]

    @cached_property
    def _graph(self) -> csr_array:
        """The clique expansion. An entry is the number of its pair."""
        ends = self.pair_nodes.T
        numbers = np.tile(np.arange(ends.shape[1], dtype=np.int32), 2)
        return csr_array((numbers, (ends.ravel(), ends[::-1].ravel())), (self.num_nodes,) * 2)

    @property
    def _neighbours(self) -> Lists:
        return self._graph.indptr, self._graph.indices

    @cached_property
    def degrees(self) -> np.ndarray:
        """Each node's number of neighbours."""
        return np.diff(self._graph.indptr).astype(np.float32)

    def adjacency(self, pair_weights: np.ndarray) -> csr_array:
        return csr_array(
            (pair_weights[self._graph.data], *self._neighbours[::-1]), self._graph.shape
        )

    @cached_property
    def affinity(self) -> csr_array:
        """log(1 + 10 x the recency-weighted co-occurrence) of each pair."""
        return self.adjacency(affinity_of(self.pairs.rows[:, SLOW]))

    @cached_property
    def _channels(self) -> np.ndarray:
        """Each entry's weight in eight variants of the common-neighbour count."""
        graph, rows = self._graph, self.pairs.rows
        values = np.ones((graph.nnz, 8), np.float32)  # The plain count.
        values[:, 1] = self.degrees[graph.indices] ** -0.5  # Resource allocation.
        weights = (
            affinity_of(rows[:, SLOW]),
            np.sqrt(rows[:, FAST]),
            rows[:, NEW_SLOW],
            rows[:, SHARED],
        )
        owners = np.repeat(np.arange(self.num_nodes, dtype=np.int32), np.diff(graph.indptr))
        for channel, weight in enumerate(weights, 2):  # Cosines.
            weight = weight[graph.data]
            lengths = np.sqrt(np.bincount(owners, weight**2)).astype(np.float32)
            values[:, channel] = weight / lengths[owners]
        for channel, column in ((6, SLOW), (7, DISTINCT)):  # Two steps of a symmetric walk.
            totals = self.nodes[:, column]
            values[:, channel] = rows[graph.data, column] / np.sqrt(
                totals[owners] * totals[graph.indices]
            )
        return values

    def shared_neighbours(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return _native.extension.shared_neighbours(
            self._neighbours, self._channels, first, second, torch.get_num_threads()
        )

    @cached_property
    def embeddings(self) -> np.ndarray:
        """[N, 2, width]: random vectors after 2 and 5 steps of a walk. Near nodes get alike."""
        width = int(np.clip(2**24 // max(self.num_nodes, 1), 8, 64))
        x = np.random.default_rng(0).standard_normal((self.num_nodes, width), np.float32)
        walk = self.adjacency(np.sqrt(self.pairs.rows[:, SHARED]))
        shares = self.degrees / max(self.degrees.sum(), 1)
        kept = []
        for step in range(1, 6):
            x = unit_rows(walk @ x)
            x = unit_rows(x - (shares @ x) * (self.degrees > 0)[:, None])
            if step in (2, 5):
                kept.append(x)
        return np.stack(kept, axis=1)

    @cached_property
    def activity(self) -> np.ndarray:
        """[N, 2, width]: when each node was active, coarsely and finely."""
        rows, width = self.log.rows, self.embeddings.shape[2]
        rng, owners, kept = np.random.default_rng(0), rows.owners, []
        for periods in (width // 2, min(len(rows) // 16 + 1, 2048)):
            entries = (
                np.ones(len(owners), np.float32),
                (rows.members, owners * periods // len(rows)),
            )
            counts = csr_array(entries, (self.num_nodes, periods)).sqrt()
            basis = (
                np.eye(periods, width) if periods <= width else rng.normal(size=(periods, width))
            )
            basis *= np.exp(np.linspace(-1.5, 0, periods))[:, None]
            x = unit_rows(counts @ basis.astype(np.float32))
            kept.append(unit_rows(x - x.mean(axis=0)))
        return np.stack(kept, axis=1)

    @cached_property
    def _overlap_inputs(self) -> tuple[Lists, Lists, np.ndarray]:
        of_node = self.groups.matrix(bool).tocsc()
        weights = np.sqrt(self.columns[:, [SLOW, FAST]], order="C")
        return self.groups.lists, (of_node.indptr, of_node.indices), weights

    def overlaps(self, members: np.ndarray) -> np.ndarray:
        """How each row of `members` overlaps the latest groups of its nodes."""
        offsets = np.arange(len(members) + 1, dtype=np.int32) * members.shape[1]
        return _native.extension.overlaps(
            *self._overlap_inputs,
            (offsets, members.ravel()),
            _SCANNED_GROUPS,
            torch.get_num_threads(),
        )

    @cached_property
    def popular(self) -> np.ndarray:
        """Every node, those in most new groups of late first."""
        return np.argsort(-self.nodes[:, NEW_SLOW], kind="stable").astype(np.int32)

    def shortlist(self, partial: Groups, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Likely further members [C, width], padded with -1, and their strengths [C, width, 2]."""
        return _native.extension.shortlist(
            self._neighbours,
            self.affinity.data,
            partial.lists,
            self.popular,
            (2 * width + 2) // 3,
            width,
            torch.get_num_threads(),
        )
