"""What a classifier and a regressor of nodes share: a network, and the stages that follow it."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..._indices import sampled
from ..._io.tables import Columns
from ...encoding.batches import NodeBatch
from ...encoding.new_nodes import Copies
from ...engine.head import Head
from ...engine.inference import NODES_AT_ONCE, embed
from ...engine.randomness import seeded
from ...graph import Graph
from ...models import LFH
from ...models.explanation import LearnedHypergraph
from ...sampling import places
from ...stages import Query
from ...stages.family import Family
from ...stages.sequence import StageSequence
from ..trained import Nodes, State, Trained
from .explanation import Explanation, stage_hypergraph
from .label_propagation import propagate_labels, propagation_paths

_FANOUT, _MOST_CANDIDATES = 10, 20_000
"""Of the part of the graph in which the network is tried without links."""


class PropagatingHead(Head):
    """A node's logits, plus the labels propagated along each path at a learned weight."""

    propagation_gain = 5.0

    def __init__(self, model: LFH) -> None:
        super().__init__(model)
        count = len(propagation_paths(model, model.num_classes))
        self.vote_weights = nn.Parameter(torch.zeros(count, 1), count > 0)

    def outputs(self, embeddings: Tensor, extras: Tensor) -> Tensor:
        logits = self.model.classifier(embeddings[:, 0])
        if not len(self.vote_weights):
            return logits
        return logits.add((extras * self.vote_weights).sum(1), alpha=self.propagation_gain)


@dataclass(frozen=True, eq=False, kw_only=True)
class NodePredictor(Trained):
    """Gives nodes their labels, by way of logits. A number's logit is its value in standard units.

    Attributes:
        head_class: what turns the network's embeddings into logits.
        train_nodes, train_labels: the nodes by their numbers in the training graph, and their
            `labels_of`. No other label is kept.
        stages: what follows the network, for each node type that had labels.
    """

    head_class: ClassVar[type[PropagatingHead]]

    train_nodes: Tensor
    train_labels: Tensor
    stages: dict[int, StageSequence] = field(default_factory=dict)

    @classmethod
    @abstractmethod
    def label_fields(
        cls, graph: Graph, train: Tensor, known: Tensor, earlier: Self | None = None
    ) -> tuple[dict[str, Any], int]:
        """The fields that the labels of `train` and of all `known` nodes decide, and the number of
        logits. They keep the calibration of an `earlier` model."""

    @abstractmethod
    def labels_of(self, graph: Graph, nodes: Tensor) -> Tensor:
        """The graph's labels in terms of the logits, as `Family.of` takes them."""

    def notes_on(self, graph: Graph, nodes: Tensor) -> list[str]:
        """What the user should know of these nodes' labels."""
        return []

    def can_give(self, labels: Tensor) -> Tensor:
        """[n]: whether each of these `labels_of` is a possible answer."""
        return torch.ones(len(labels), dtype=torch.bool)

    @abstractmethod
    def calibrated(self, logits: Tensor, labels: Tensor, others: Tensor) -> Self:
        """From the validation nodes' logits and labels, and the logits of `others` without any."""

    @abstractmethod
    def predictions_from(self, nodes: Tensor, logits: Tensor) -> Any:
        """A named tuple of columns."""

    def answers_from(self, nodes: Tensor, logits: Tensor) -> Columns:
        return self.predictions_from(nodes, logits)._asdict()

    def predicted_nodes(self) -> Tensor:
        """Every node of the types that had labels, in the order of their ids."""
        starts, focus = self.graph.starts, self.model.encoder.focus
        nodes = torch.cat([torch.arange(starts[t], starts[t + 1]) for t in focus])
        ids = self.graph.ids_of(nodes)
        is_mixed = ids.dtype == object and len(set(map(type, ids))) > 1
        return nodes[np.argsort(ids.astype(str) if is_mixed else ids, kind="stable")]

    def predict(self, nodes: Nodes = None) -> Any:
        """Each node's id, type, prediction and certainty; by default for `predicted_nodes`."""
        numbers = self._predictable(nodes)
        return self.predictions_from(numbers, self.logits(numbers))

    def answers(self, nodes: Nodes = None) -> Columns:
        numbers = self._predictable(nodes)
        return self.answers_from(numbers, self.logits(numbers))

    def logits(self, nodes: Tensor) -> Tensor:
        """[len(nodes), outputs], after the stages and before calibration."""
        distinct, place = nodes.unique(return_inverse=True)
        logits = self.network_logits(distinct)
        for rows, query, stages in self.by_type(distinct):
            logits[rows] = stages(query, logits[rows])
        return logits[place]

    def copies(self, nodes: Tensor) -> Copies:
        """Copy some nodes, to be altered and given to `logits_of`.

        Args:
            nodes: of one predicted type, in any order and as often as wanted.

        Returns:
            A copy for each.
        """
        parts = [(rows, query) for rows, query, _ in self.by_type(self._predictable(nodes))]
        if len(types := {query.node_type for _, query in parts}) != 1:
            raise ValueError(f"the nodes are of {len(types)} types; copies must be of one")
        node_type, frozen = types.pop(), self.frozen
        none = [NodeBatch.none(frozen, one) for one in range(len(self.graph.counts))]
        batch, named = none[node_type], self.added.batches if self.added else none
        for _, query in parts:
            batch = batch.followed_by(
                named[node_type].take(query.rows)
                if query.new
                else NodeBatch.of(frozen, node_type, query.rows)
            )
        order = torch.cat([rows for rows, _ in parts]).argsort()
        return Copies(frozen, node_type, batch.take(order), named, self.graph.starts)

    def logits_of(self, copies: Copies) -> Tensor:
        """As `logits`, for each of some `copies`."""
        (new, rows), node_type = copies.as_new_nodes(), copies.node_type
        query = Query(self.frozen, self.graph.starts, node_type, rows, new)
        embeddings = self._new_embeddings(new).split(new.counts)[node_type][rows]
        return self._stages_of(node_type)(
            query, self.head_logits(embeddings, self._propagated(query))
        )

    def network_logits(self, nodes: Tensor) -> Tensor:
        """[len(nodes), outputs], before the stages."""
        return self.head_logits(self.embeddings(nodes), self.propagated_labels(nodes))

    @torch.no_grad()
    def head_logits(self, embeddings: Tensor, propagated: Tensor) -> Tensor:
        device, parts = self.model.device, (embeddings[:, None], propagated)
        chunks = zip(*(part.split(NODES_AT_ONCE) for part in parts), strict=True)
        return torch.cat([self.head.outputs(x.to(device), y.to(device)).cpu() for x, y in chunks])

    def logits_without_links(self, query: Query, cut: Sequence[int]) -> Tensor:
        """The network's logits, as if the query's nodes had no links of the relations `cut`."""
        model, nodes, starts = self.model, query.nodes, self.graph.starts
        hops = sum(reach or 2 for reach in model.fusion.reaches) + len(model.layers)
        others = sampled(torch.arange(starts[-1]), _MOST_CANDIDATES if model.layers else 0)
        with seeded(0):
            near, inputs = self.inputs.around(
                nodes, hops, _FANOUT, torch.cat([others, torch.tensor(starts[:-1])])
            )
        own = places(near, nodes)
        inputs = model.encoder.without_links(
            inputs, query.node_type, own - inputs.relations.starts[query.node_type], cut
        )
        (propagated,) = query.remembered("propagated", lambda some: (self._propagated(some),))
        is_kept = [
            path[0] not in cut for _, path in propagation_paths(model, self.model.num_classes)
        ]
        return self.head_logits(
            embed(model, inputs, own), propagated * torch.tensor(is_kept)[:, None]
        )

    def query(self, node_type: int, rows: Tensor, are_new: bool = False) -> Query:
        """What the stages read of some sorted rows of a type, or of some of its `added` nodes."""
        cache = self._stage_caches.setdefault((node_type, are_new), {})
        new = self.added if are_new else None
        return Query(self.frozen, self.graph.starts, node_type, rows, new, cache)

    def by_type(self, nodes: Tensor) -> Iterator[tuple[Tensor, Query, StageSequence]]:
        """For each predicted type among the sorted `nodes`, and apart for its `added` nodes: their
        places, query and stages."""
        types, (is_new, numbers) = self.graph.types_of(nodes), self._located(nodes)
        for node_type, are_new in product(self.model.encoder.focus, (False, True)):
            if len(rows := ((types == node_type) & (is_new == are_new)).nonzero()[:, 0]):
                counts = self.added.counts if self.added and are_new else self.frozen.graph.counts
                query = self.query(node_type, numbers[rows] - sum(counts[:node_type]), are_new)
                yield rows, query, self._stages_of(node_type)

    def _stages_of(self, node_type: int) -> StageSequence:
        return self.stages.get(node_type) or StageSequence.empty(self.model.num_classes)

    @cached_property
    def _stage_caches(self) -> dict[tuple[int, bool], dict[Any, Any]]:
        return {}

    def changed(self, **changes: Any) -> Self:
        """With other `stages`, or another calibration. It keeps its inputs and hyperedges."""
        other = replace(self, **changes)
        vars(other)["frozen"] = self.frozen
        other._stage_caches.update(self._stage_caches)
        return other

    @property
    def has_hyperedges(self) -> bool:
        steps = (step for stages in self.stages.values() for step in stages.steps)
        return super().has_hyperedges or any(stage.learns_hyperedges for stage, _ in steps)

    def hypergraph(self, nodes: Nodes = None) -> LearnedHypergraph:
        """The hyperedges that the nodes read: the hypergraph layer's if the network has one, and
        otherwise the stages', whether or not validation kept them."""
        if self.model.layers or not self.has_hyperedges:
            return super().hypergraph(nodes)
        return stage_hypergraph(self, self._numbers(nodes).unique())

    def explain(self, node: int) -> Columns:
        """A row for each member that had a say in a node's answer, those that moved it most first.

        Beside the columns of `LearnedHypergraph.explain` there are its `stage`; its `source`
        (label, prediction or embedding) and what that `says`; and its `effect`: the confidence in
        the answer, less what that would be if this member had said nothing.
        """
        if int(self.graph.types_of(self._numbers([node]))) in self.model.encoder.focus:
            return Explanation(self, node).by_member()
        return super().explain(node)

    def in_graph(self, nodes: Tensor) -> Tensor:
        """Where nodes of the training graph stand in `graph`, or -1."""
        moved = zip(self.frozen.known, self.graph.starts, strict=False)
        return torch.cat([(now + start).where(now >= 0, -1) for now, start in moved])[nodes]

    def propagated_labels(self, nodes: Tensor) -> Tensor:
        """[len(nodes), paths, outputs]: the centred training labels, averaged along each path."""
        count = self.model.num_classes
        means = torch.zeros(len(nodes), len(propagation_paths(self.model, count)), count)
        for rows, query, _ in self.by_type(nodes):
            if len(rows) == len(nodes):
                return self._propagated(query)
            means[rows] = self._propagated(query)
        return means

    def _propagated(self, query: Query) -> Tensor:
        count = self.model.num_classes

        def labelled(node_type: int) -> Tensor:
            labels = Family.of(self.train_labels).targets(self.train_labels, count)
            counts = list(self.model.encoder.node_counts.values())
            rows = self.train_nodes - sum(counts[:node_type])
            is_own = (rows >= 0) & (rows < counts[node_type])
            values = torch.zeros(counts[node_type], count + 1, dtype=torch.float64)
            values[rows[is_own]] = F.pad(labels - labels.mean(0), (0, 1), value=1)[is_own].double()
            return query.in_place(node_type, values)

        return propagate_labels(query, propagation_paths(self.model, count), labelled, count)

    def task_state(self) -> State:
        arrays = {"train_nodes": self.train_nodes, "train_labels": self.train_labels}
        settings: dict[str, Any] = {"stages": {}}
        for node_type, stages in self.stages.items():
            settings["stages"][str(node_type)], own = stages.state(f"stages.{node_type}")
            arrays |= own
        return settings, arrays

    @classmethod
    def fields_from(
        cls, model: LFH, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> dict[str, Any]:
        return {
            "head": cls.head_class(model),
            "train_nodes": torch.tensor(arrays["train_nodes"]),
            "train_labels": torch.tensor(arrays["train_labels"]),
            "stages": {
                int(node_type): StageSequence.from_state(saved, arrays)
                for node_type, saved in settings.get("stages", {}).items()
            },
        }

    def _predictable(self, nodes: Nodes) -> Tensor:
        if nodes is None:
            return self.predicted_nodes()
        numbers, focus = self._numbers(nodes), self.model.encoder.focus
        others = numbers[~torch.isin(self.graph.types_of(numbers), torch.tensor(focus))]
        if len(others):
            raise ValueError(
                f"node {self.graph.ids_of(others[0])} is of the type "
                f"{self.graph.type_names_of(others)[0]}, which had no labels to learn from"
            )
        return numbers
