"""Meta-path features: means over a chain of relations, reduced to their principal components."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import kernels
from ..graph.relations import Relations, Schema
from .components import principal_components
from .inputs import Features, times

MOST_PATHS, MOST_RELATIONS_READ = 12, 32
"""For each type: its paths, and how many it may have if all are of one hop."""
FEATURE_RANK, IDENTITY_RANK = 64, 32
IDENTITY_WEIGHT = 0.6

Path = tuple[int, ...]
"""Relations, from the one into the start outwards."""


class CentredPath(tuple[int, ...]):
    """A `Path` on which a link counts by its weight's standard score, so that a low rating is
    evidence against. On a plain path it is weak evidence for."""

    __slots__ = ()


def paths_into(schema: Schema, start: int, hops: int) -> list[Path]:
    """Shortest first, and of equal ones those that return to the start's type."""
    found: list[Path] = [()]
    for hop in range(hops):
        longer = [
            (*path, relation)
            for path in found
            if len(path) == hop
            for relation in schema.into(end_of(schema, start, path))
        ]
        longer.sort(key=lambda path: end_of(schema, start, path) != start)
        found += longer[: max(0, MOST_PATHS - len(found)) if hop else MOST_RELATIONS_READ]
    return found


def centred_paths(schema: Schema, paths: Sequence[Path]) -> list[Path]:
    """Those of up to two hops whose first hop alone has weights, as `CentredPath`s."""
    return [
        CentredPath(path)
        for path in paths
        if 0 < len(path) <= 2 and schema.scale(path[0]) and not any(map(schema.scale, path[1:]))
    ]


def end_of(schema: Schema, start: int, path: Sequence[int]) -> int:
    return schema.relations[path[-1]].source if path else start


def along(relations: Relations, path: Sequence[int], x: Tensor) -> Tensor:
    """From rows of the path's far end to their means at its start."""
    for relation in reversed(path):
        inc = relations.incidences[relation]
        if (shares := relations.shares(relation, isinstance(path, CentredPath))) is None:
            x = kernels.aggregate(x, inc)
        else:
            x = kernels.aggregate(x, inc, shares.to(x.dtype), "sum")
    return x


def _against(relations: Relations, path: Sequence[int], x: Tensor) -> Tensor:
    """The transpose of `along`."""
    for relation in path:
        inc = relations.incidences[relation]
        if (shares := relations.shares(relation, isinstance(path, CentredPath))) is None:
            x = x / inc.edge_degrees().clamp(min=1)[:, None]
        x = kernels.aggregate(x, inc.T, shares, "sum")
    return x


class PathBlock(NamedTuple):
    """One path's features: of what its far ends hold, or of which nodes they are."""

    path: Path
    of_identities: bool
    unit_rows: bool
    """Whether each row is brought to length 1. Otherwise rows have that length on average."""
    projection: Tensor
    """[the far end's features or nodes, r]"""
    mean: Tensor

    @classmethod
    def fit(
        cls,
        relations: Relations,
        path: Path,
        features: Features | None,
        unit_rows: bool,
        masked: bool = True,
    ) -> "PathBlock":
        """Without the far end's `features`, each of its nodes is a feature."""

        def forward(matrix: Tensor) -> Tensor:
            return along(relations, path, matrix if features is None else times(features, matrix))

        def backward(rows: Tensor) -> Tensor:
            rows = _against(relations, path, rows)
            return rows if features is None else times(features.t(), rows)

        if features is None:
            columns, rank = relations.incidences[path[-1]].num_nodes, IDENTITY_RANK
        else:
            columns, rank = features.shape[1], FEATURE_RANK
        projection, spreads = principal_components(forward, backward, columns, rank)
        if unit_rows:
            projection *= spreads  # In text, the leading components are the topics.
        rows = forward(projection)
        if isinstance(path, CentredPath):
            return cls._of_centred(path, features is None, unit_rows, projection, rows)
        reach = torch.ones(len(rows), 1)
        if masked and path:
            reach = along(relations, path, torch.ones(relations.incidences[path[-1]].num_nodes, 1))
        mean = rows.mean(0) / reach.mean()
        length = (rows.addcmul_(reach, mean, value=-1).square().sum(1).mean() / reach.mean()).sqrt()
        if length <= 1e-4 * mean.norm():  # All that it reaches is alike, which the degrees tell.
            projection, mean = projection[:, :0], mean[:0]
        return cls(path, features is None, unit_rows, projection / length, mean / length)

    @classmethod
    def of_mean_score(cls, relations: Relations, path: Path) -> "PathBlock":
        """One feature: how heavy a node's links are, along a `CentredPath`."""
        ones = torch.ones(relations.incidences[path[-1]].num_nodes, 1)
        return cls._of_centred(path, True, False, ones, along(relations, path, ones))

    @classmethod
    def _of_centred(
        cls, path: Path, of_identities: bool, unit_rows: bool, projection: Tensor, rows: Tensor
    ) -> "PathBlock":
        """Its scores have the mean 0 already."""
        length = (rows.square().sum() / rows.any(1).sum().clamp(min=1)).sqrt().clamp(min=1e-4)
        return cls(path, of_identities, unit_rows, projection / length, torch.zeros(rows.shape[1]))

    @property
    def weight(self) -> float:
        return IDENTITY_WEIGHT if self.of_identities else 1.0

    def apply(
        self, relations: Relations, features: Features, known: Tensor | None, masked: bool = True
    ) -> Tensor:
        """The block's rows.

        Args:
            known: where the far end's fitted nodes now stand; other nodes have no identity.
            masked: centre the far ends rather than their means, so that a path which reaches
                nothing gives zeros. Otherwise it gives minus the mean, which looks like evidence.
        """
        rows = along(relations, self.path, self.ends(features, known, masked))
        return self.finished(rows if masked else rows.sub_(self.mean))

    def ends(self, features: Features, known: Tensor | None, masked: bool = True) -> Tensor:
        """What the nodes at the far end send."""
        centre = self.mean if masked else 0
        if not self.of_identities:
            return times(features, self.projection).sub_(centre)
        if known is None:
            return self.projection - centre
        ends = torch.zeros(features.shape[0], len(self.mean))
        ends[known[known >= 0]] = self.projection[known >= 0] - centre
        return ends

    def finished(self, means: Tensor) -> Tensor:
        return F.normalize(means, eps=1e-4) if self.unit_rows else means
