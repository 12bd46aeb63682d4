"""Turns a graph into the network's inputs. It is fitted once, and never sees a label."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .. import kernels
from .._indices import evenly
from ..graph import Graph
from ..graph.relations import Relation, Relations, Schema
from ..graph.weights import WeightScale
from ..incidence import Incidence
from .components import principal_components
from .inputs import Features, Inputs
from .paths import CentredPath, Path, PathBlock, centred_paths, end_of, paths_into
from .scaling import ColumnScales

HALF_PRECISION_FROM = 2**26
"""Cells of one type's meta-path features, from which they are held as bfloat16."""
_ROWS_AT_ONCE, _ROWS_FOR_CONTENT = 2**15, 2**15
_LEAST_SPREAD, _LOWEST_SCORE, _MOST_LINKS_OF_A_DEAD_END = 0.3, -3.0, 2


@dataclass(frozen=True, eq=False)
class Encoder:
    """Computes the network's `Inputs` from a graph. Make one with `fit`.

    Attributes:
        node_counts, num_features: of the graph that it was fitted to.
        focus: the types that are predicted. They alone get meta-path features.
        reads_all: whether other types' own features are passed on too.
        degree_weight: of the block of degrees, against 1 for a path's features.
        masked: whether a missing link counts as no evidence, as `PathBlock.apply` describes.
        blocks, degrees: for each type; the latter is [3, R]: for each relation the mean and spread
            of the log degree, and where `masked` the standard score of a node without that link.
        content: [D, width] from the first focus type's meta-path features to its content.
    """

    node_counts: dict[str, int]
    num_features: int
    schema: Schema
    focus: tuple[int, ...]
    reads_all: bool
    degree_weight: float
    masked: bool
    scales: tuple[ColumnScales, ...]
    blocks: tuple[tuple[PathBlock, ...], ...]
    degrees: tuple[Tensor, ...]
    content: Tensor

    @classmethod
    @torch.no_grad()
    def fit(
        cls,
        graph: Graph,
        focus: Sequence[int],
        hops: int,
        width: int,
        reads_all: bool,
        relations: Relations | None = None,
        degree_weight: float = 0.3,
        masked: bool = True,
    ) -> tuple["Encoder", Inputs]:
        """The encoder, and what it makes of this graph. Give its `relations` if they are built."""
        graph, types = graph.to("cpu"), range(len(graph.counts))
        relations = relations or Relations.of(graph)
        scales = tuple(ColumnScales.fit(graph, node_type) for node_type in types)
        features = [scales[node_type].apply(graph, node_type) for node_type in types]
        blocks, degrees = [], []
        if not hops and not any(features[node_type].shape[1] for node_type in focus):
            if not reads_all:
                raise ValueError(
                    "the predicted nodes have no features, so a fusion must read edges"
                )
            hops = 1  # Or every node would start alike, and messages could not tell them apart.
        for node_type in types:
            paths = paths_into(relations.schema, node_type, hops) if node_type in focus else []
            blocks.append(_fit_blocks(relations, features, scales, node_type, paths, masked))
            degrees.append(_fit_degrees(_degrees(relations, node_type)[:, : None if hops else 0]))
        encoder = cls(
            dict(graph.node_counts),
            graph.features.shape[1],
            relations.schema,
            tuple(focus),
            reads_all,
            degree_weight,
            masked,
            scales,
            tuple(blocks),
            tuple(degrees),
            torch.empty(0),
        )
        rows = [encoder._paths(relations, features, t, [None] * len(types)) for t in types]
        encoder = replace(encoder, content=_fit_content(rows[focus[0]], width))
        return encoder, encoder._inputs(relations, features, rows)

    @torch.inference_mode(False)  # Callers keep the inputs, and may train on them later.
    @torch.no_grad()
    def __call__(self, graph: Graph, known: Sequence[Tensor] | None = None) -> Inputs:
        """The inputs of a graph with the same types and feature columns, on the CPU.

        Args:
            known: for each type, each fitted node's number within it in `graph`, or -1 if it is
                gone. By default they keep their numbers, and new nodes follow them.
        """
        self.check(graph)
        known = known or self.unmoved(graph)
        features = [scales.apply(graph, node_type) for node_type, scales in enumerate(self.scales)]
        return self.inputs_of(self.relations_of(graph, known), features, known)

    def unmoved(self, graph: Graph) -> list[Tensor]:
        """`known` for a graph in which the fitted nodes keep their numbers."""
        numbers = map(torch.arange, self.node_counts.values())
        return [n.where(n < now, -1) for n, now in zip(numbers, graph.counts, strict=True)]

    def relations_of(self, graph: Graph, known: Sequence[Tensor]) -> Relations:
        return Relations.of(self._without_dead_ends(graph.to("cpu"), known), self.schema)

    def inputs_of(
        self, relations: Relations, features: Sequence[Features], known: Sequence[Tensor]
    ) -> Inputs:
        """From each type's scaled features."""
        paths = [self._paths(relations, features, t, known) for t in range(len(features))]
        return self._inputs(relations, features, paths)

    def without_links(
        self, inputs: Inputs, node_type: int, rows: Tensor, cut: Sequence[int]
    ) -> Inputs:
        """The inputs as if some rows of a type had no links of the relations `cut`."""
        relations, paths = inputs.relations, [*inputs.paths]
        incidences, weights = [*relations.incidences], [*relations.weights]
        for relation in cut:
            inc, weight = incidences[relation], weights[relation]
            index = inc.hyperedge_index
            kept = ~torch.isin(index[1], rows)
            incidences[relation] = Incidence(index[:, kept], inc.num_nodes, inc.num_edges)
            weights[relation] = None if weight is None else weight[kept]
        own = paths[node_type][rows]
        *parts, for_degrees = own.split(self.block_widths(node_type), dim=1)
        for block, part in zip(self.blocks[node_type], parts, strict=True):
            part.mul_(not block.path or block.path[0] not in cut)
        if for_degrees.shape[1]:
            is_cut = torch.tensor([r in cut for r in self.schema.into(node_type)])
            missing = self._degree_block(node_type, torch.zeros(len(is_cut)))
            for_degrees.copy_(missing.where(is_cut, for_degrees))
        paths[node_type] = paths[node_type].index_copy(0, rows, own)
        relations = replace(relations, incidences=tuple(incidences), weights=tuple(weights))
        return self._inputs(relations, inputs.features, paths)

    def _without_dead_ends(self, graph: Graph, known: Sequence[Tensor]) -> Graph:
        """An unknown author has no features, and leads only back to its new paper or two. Paths
        through it would pass that paper's own features off as those of its neighbours."""
        is_new = torch.ones(graph.num_nodes, dtype=torch.bool)
        for rows, now in zip(is_new.split(graph.counts), known, strict=True):
            rows[now[now >= 0]] = False
        is_bare = [t not in self.focus and not len(s.columns) for t, s in enumerate(self.scales)]
        suspects = is_new & torch.tensor(is_bare)[graph.node_type]
        if not self.masked or is_new.all() or not suspects.any():
            return graph
        ends = graph.edge_index.long()
        pairs = ends[:, suspects[ends].any(0)]
        pairs = torch.cat([pairs, pairs.flip(0)], dim=1).unique(dim=1)
        suspects &= pairs[0].bincount(minlength=len(suspects)) <= _MOST_LINKS_OF_A_DEAD_END
        suspects[pairs[0, ~is_new[pairs[1]]]] = False
        return graph.with_edges(~suspects[ends].any(0))

    def check(self, graph: Graph) -> None:
        found = list(graph.node_counts), graph.features.shape[1]
        if found != (expected := (list(self.node_counts), self.num_features)):
            raise ValueError(
                "the graph has the node types {} and {} features; "
                "the model was trained on {} and {}".format(*found, *expected)
            )

    def block_widths(self, node_type: int) -> list[int]:
        widths = [len(block.mean) for block in self.blocks[node_type]]
        return [*widths, self.degrees[node_type].shape[1]]

    def feature_width(self, node_type: int) -> int:
        return (
            len(self.scales[node_type].columns) if self.reads_all or node_type in self.focus else 0
        )

    def _paths(
        self,
        relations: Relations,
        features: Sequence[Features],
        node_type: int,
        known: Sequence[Tensor | None],
    ) -> Tensor:
        ends = (end_of(self.schema, node_type, block.path) for block in self.blocks[node_type])
        blocks = (
            block.apply(relations, features[end], known[end], self.masked)
            for block, end in zip(self.blocks[node_type], ends, strict=True)
        )
        return self.joined_blocks(node_type, blocks, _degrees(relations, node_type))

    def joined_blocks(self, node_type: int, blocks: Iterable[Tensor], degrees: Tensor) -> Tensor:
        """Meta-path features, from each block's rows and the degrees [n, R]. Rows are about 1
        long, however many paths there are."""
        widths, scale = self.block_widths(node_type), self._scale(node_type)
        is_large = list(self.node_counts.values())[node_type] * sum(widths) > HALF_PRECISION_FROM
        dtype = torch.bfloat16 if is_large else torch.float32
        out = torch.empty(len(degrees), sum(widths), dtype=dtype)
        *parts, for_degrees = out.split(widths, dim=1)
        for block, rows, part in zip(self.blocks[node_type], blocks, parts, strict=True):
            part.copy_(rows.mul_(block.weight * scale))
        if widths[-1]:
            for_degrees.copy_(self._degree_block(node_type, degrees.log1p()))
        return out

    def _scale(self, node_type: int) -> float:
        weights = [block.weight for block in self.blocks[node_type]]
        return 1 / math.hypot(self.degree_weight, *weights) if weights else 1

    def _degree_block(self, node_type: int, logs: Tensor) -> Tensor:
        mean, spread = self.degrees[node_type][:2]
        scores = (logs - mean) / spread.clamp(min=_LEAST_SPREAD)
        if self.masked:
            scores = scores.where(logs > 0, self.degrees[node_type][2])
        return scores * (self.degree_weight * self._scale(node_type) / max(len(mean), 1) ** 0.5)

    def _inputs(
        self, relations: Relations, features: Sequence[Features], paths: Sequence[Tensor]
    ) -> Inputs:
        def mean(relation: int, content: Tensor) -> Tensor:
            return kernels.aggregate(content, relations.incidences[relation])

        return self.assembled(relations, features, paths, mean)

    def assembled(
        self,
        relations: Relations,
        features: Sequence[Features],
        paths: Sequence[Tensor],
        mean: Callable[[int, Tensor], Tensor],
    ) -> Inputs:
        """With their content. `mean` takes that of a relation's sources to its targets."""
        anchor = self.focus[0]
        rows = [F.normalize(p.float() @ self.content) for p in paths[anchor].split(_ROWS_AT_ONCE)]
        content = _spread(self.schema, relations.counts, anchor, torch.cat(rows), mean)
        own = [
            part if self.feature_width(node_type) else torch.empty(part.shape[0], 0)
            for node_type, part in enumerate(features)
        ]
        return Inputs(tuple(own), tuple(paths), content, relations)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Settings for JSON, and arrays."""
        plain = ("node_counts", "num_features", "schema", "focus", "reads_all", "degree_weight")
        settings = {name: getattr(self, name) for name in (*plain, "masked")}
        settings["blocks"] = [
            [(*block[:3], isinstance(block.path, CentredPath)) for block in blocks]
            for blocks in self.blocks
        ]
        arrays = {"content": self.content.numpy()}
        for node_type, scales in enumerate(self.scales):
            arrays |= {f"{node_type}.{name}": value for name, value in scales._asdict().items()}
            arrays[f"{node_type}.degrees"] = self.degrees[node_type].numpy()
            for number, block in enumerate(self.blocks[node_type]):
                arrays[f"{node_type}.{number}.projection"] = block.projection.numpy()
                arrays[f"{node_type}.{number}.mean"] = block.mean.numpy()
        return settings, arrays

    @classmethod
    def from_state(cls, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Encoder":
        def block(
            place: str, path: list[int], of_identities: bool, unit_rows: bool, centred: bool = False
        ) -> PathBlock:
            fitted = (torch.tensor(arrays[f"{place}.{name}"]) for name in ("projection", "mean"))
            return PathBlock(
                (CentredPath if centred else tuple)(path), of_identities, unit_rows, *fitted
            )

        num_types, rows, mirrors, *rest = settings["schema"]  # Format 1 has no scales of weights.
        scales = tuple(scale and WeightScale(*scale) for scale in (rest[0] if rest else ()))
        relations = tuple(Relation(*row) for row in rows)
        types = range(num_types)
        return cls(
            settings["node_counts"],
            settings["num_features"],
            Schema(num_types, relations, tuple(map(tuple, mirrors)), scales),
            tuple(settings["focus"]),
            settings["reads_all"],
            settings["degree_weight"],
            settings.get("masked", False),  # Format 1 has no such setting.
            tuple(ColumnScales(*(arrays[f"{t}.{n}"] for n in ColumnScales._fields)) for t in types),
            tuple(
                tuple(block(f"{t}.{n}", *facts) for n, facts in enumerate(settings["blocks"][t]))
                for t in types
            ),
            tuple(torch.tensor(arrays[f"{t}.degrees"]) for t in types),
            torch.tensor(arrays["content"]),
        )


def _fit_blocks(
    relations: Relations,
    features: Sequence[Features],
    scales: Sequence[ColumnScales],
    node_type: int,
    paths: Sequence[Path],
    masked: bool,
) -> tuple[PathBlock, ...]:
    blocks = []
    centred = centred_paths(relations.schema, paths)
    for path in (*paths, *centred):
        end = end_of(relations.schema, node_type, path)
        if features[end].shape[1]:
            blocks.append(
                PathBlock.fit(relations, path, features[end], scales[end].is_text, masked)
            )
        if path:
            blocks.append(PathBlock.fit(relations, path, None, True, masked))
    blocks += [PathBlock.of_mean_score(relations, path) for path in centred if len(path) == 1]
    return tuple(block for block in blocks if len(block.mean))


def _degrees(relations: Relations, node_type: int) -> Tensor:
    """[n, R]"""
    degrees = [relations.incidences[r].edge_degrees() for r in relations.schema.into(node_type)]
    return torch.stack(degrees, 1) if degrees else torch.empty(relations.counts[node_type], 0)


def _fit_degrees(degrees: Tensor) -> Tensor:
    """Where every node has a link, nothing is learned of having none, so that counts as typical."""
    logs = degrees.log1p()
    mean = logs.mean(0)
    spread = (logs - mean).square().mean(0) ** 0.5
    missing = (-mean / spread.clamp(min=_LEAST_SPREAD)).clamp(min=_LOWEST_SCORE)
    return torch.stack([mean, spread, missing * (logs == 0).any(0)])


def _fit_content(paths: Tensor, width: int) -> Tensor:
    rows = paths[evenly(len(paths), _ROWS_FOR_CONTENT)].float()
    axes, spreads = principal_components(rows.matmul, rows.T.matmul, rows.shape[1], width)
    # Half whitened, so that a few broad components do not drown what tells near nodes apart.
    return F.pad(axes / spreads.clamp(min=0.05).sqrt(), (0, width - len(spreads)))


def _spread(
    schema: Schema,
    counts: Sequence[int],
    anchor: int,
    content: Tensor,
    mean: Callable[[int, Tensor], Tensor],
) -> Tensor:
    """Each further type is about what its neighbours are about."""
    reached, relations = {anchor: content}, schema.relations
    while frontier := {r.target for r in relations if r.source in reached} - {*reached}:
        means = {
            target: [
                mean(r, reached[relations[r].source])
                for r in schema.into(target)
                if relations[r].source in reached
            ]
            for target in sorted(frontier)
        }
        reached |= {target: F.normalize(sum(rest, one)) for target, (one, *rest) in means.items()}
    none = content.new_zeros(content.shape[1])
    return torch.cat([reached.get(t, none.expand(n, -1)) for t, n in enumerate(counts)])
