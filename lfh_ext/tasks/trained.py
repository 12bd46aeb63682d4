"""A trained network together with the graph that it answers about."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from .. import __version__
from .._indices import check_integers, check_nodes, looked_up
from .._io import store
from .._io.files import Location
from .._io.tables import Columns
from ..data import ReadOptions, is_table, read_graph
from ..data.options import ReadRequest
from ..encoding import Encoder, Inputs
from ..encoding.frozen import FrozenGraph
from ..encoding.new_nodes import NewNodes
from ..engine.head import Head
from ..engine.inference import AttentionInputs, embed, last_layer
from ..engine.new_embeddings import NewEmbeddings, project_new
from ..graph import Graph
from ..graph.matching import are_the_same_nodes, node_named, positions
from ..models import LFH, Architecture
from ..models.explanation import HypergraphRecorder, LearnedHypergraph
from .embedding_cache import EmbeddingCache
from .graph_state import graph_from_state, graph_state

if TYPE_CHECKING:
    from ..data.tables.encoding import TableEncoding

Nodes = Tensor | Sequence[int] | None
State = tuple[dict[str, Any], dict[str, Any]]
"""Settings that JSON holds, and arrays or tensors."""

MODEL = "model"
"""The name of a saved model's files."""
_OUTPUT_BIAS = "model.classifier.1.bias"


@dataclass(frozen=True, eq=False)
class Trained(ABC):
    """A trained model with its graph. Each task has a subclass, which gives its `answers`.

    Nodes are given by their numbers in `graph`, in any order; None is all of them.

    Attributes:
        task_name: the name under which it is saved, and its task is found again.
        known: for each type, where its nodes of the training graph stand within it in `graph`,
            or -1. None where `graph` is the training graph.
        added: the nodes of `graph` that are new rows. They read the graph that they were added to,
            and change nothing in it.
        table: where the graph came from tables, what turns further rows into nodes.
        notes: anything that JSON holds, which is saved with the model. Under `parameters` they say
            how it was read and trained.
    """

    task_name: ClassVar[str]

    head: Head
    graph: Graph
    known: list[Tensor] | None = field(default=None, kw_only=True)
    added: NewNodes | None = field(default=None, kw_only=True)
    table: "TableEncoding | None" = field(default=None, kw_only=True)
    notes: dict[str, Any] = field(default_factory=dict, kw_only=True)
    _cache: EmbeddingCache = field(default_factory=EmbeddingCache, kw_only=True, repr=False)

    @property
    def model(self) -> LFH:
        return self.head.model

    @cached_property
    def frozen(self) -> FrozenGraph:
        """`graph` without its `added` nodes, and what has been derived from it."""
        if self.added is None:
            return FrozenGraph(self.model.encoder, self.graph, self.known)
        return self.added.frozen

    @property
    def inputs(self) -> Inputs:
        """Of the whole of `graph`."""
        return self._whole.frozen.inputs

    @property
    def _whole(self) -> Self:
        return self if self.added is None else self.on(self.graph)

    def on(self, graph: Graph) -> Self:
        """The same network for a graph with further or changed nodes, which is read as a whole.
        Nodes are recognised by their ids, or without ids by their numbers within their types."""
        if graph.edge_type_names != self.graph.edge_type_names and graph.edge_type_names:
            raise ValueError(
                f"the graph has the edge types {graph.edge_type_names}; "
                f"the model was trained on {self.graph.edge_type_names}"
            )
        self.model.encoder.check(graph)
        if graph.ids is self.graph.ids and graph.counts == self.graph.counts:
            return replace(self, graph=graph, added=None, _cache=EmbeddingCache())
        known = positions(self.graph, graph)
        if self.known is not None:
            known = [
                now[then].where(then >= 0, -1) for then, now in zip(self.known, known, strict=True)
            ]
        return replace(self, graph=graph, known=known, added=None, _cache=EmbeddingCache())

    def including(self, source: Any, **file_options: Any) -> tuple[Self, Tensor]:
        """The same network with new data in its graph, and the nodes that the data asks about.

        Args:
            source: for a model of tables, further rows: a file, a DataFrame or a folder. Their
                nodes come in the rows' order. Each reads this model's graph and the new rows that
                it names, and nothing else. For any other model, a whole graph.
            file_options: how to read the file, as `read_graph` takes them.
        """
        is_path = isinstance(source, str | PathLike)
        name = Path(source) if is_path else f"the {type(source).__name__}"
        if self.table is None:
            return self._including_graph(source, name, file_options)
        if not is_table(source, **file_options):
            raise ValueError(f"{name} is no table; this model was trained on one, and needs rows")
        # Models of links and those of format 1 read the whole graph, as do further edges.
        if not self.model.encoder.masked or self.table.edge_list:
            graph, nodes = self.table.extend(self.graph, source, **file_options)
            return self.on(graph), nodes
        from ..data.tables.rows_as_nodes import rows_as_nodes

        whole = self._whole
        added, graph, nodes = rows_as_nodes(
            self.table, whole.frozen, source, ReadRequest(**file_options)
        )
        return whole.with_nodes(added, graph), nodes

    def _including_graph(
        self, source: Any, name: Path | str, file_options: Mapping[str, Any]
    ) -> tuple[Self, Tensor]:
        options = ReadOptions.among(self.notes.get("parameters", {})).of_columns()
        dataset = read_graph(source, options, labelled=False, **file_options)
        if dataset.encoding is not None:
            raise ValueError(f"{name} is a table; this model was trained on a graph, and needs one")
        try:
            moved = self.on(dataset.graph.to("cpu"))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        focus = self.model.encoder.focus
        if not any(are_the_same_nodes(self.graph, moved.graph, one) for one in focus):
            if dataset.columns:
                raise ValueError(
                    f"{name}: its nodes' attributes give other features than in training; "
                    "to predict for new nodes, train on a folder of node and edge tables"
                )
            # Row numbers that merely coincide must not bring other nodes' labels with them.
            strangers = [torch.full((n,), -1) for n in self.model.encoder.node_counts.values()]
            moved = replace(moved, known=strangers)
        if moved.known is not None and not any((moved.known[one] >= 0).any() for one in focus):
            warnings.warn(
                f"{name} has no node of the training graph, so no training label reaches its nodes",
                stacklevel=2,
            )
        return moved, moved.predicted_nodes()

    def with_nodes(self, added: NewNodes, graph: Graph) -> Self:
        """With new nodes that read `frozen`, and the `graph` of all nodes."""
        return replace(self, graph=graph, known=self.frozen.known, added=added)

    def predicted_nodes(self) -> Tensor:
        """The nodes that are answered about by default."""
        return torch.arange(self.graph.num_nodes)

    @abstractmethod
    def answers(self, nodes: Nodes = None) -> Columns:
        """What `lfh predict` writes."""

    def node(self, name: Any, kind: str | None = None, preferred: Tensor | None = None) -> int:
        """The number of the node with this id, and of the type `kind` if that is given. Of several,
        the one among `preferred`, which by default are of the labelled type."""
        among = self.predicted_nodes() if preferred is None else preferred
        return node_named(self.graph, name, kind, among)

    def embeddings(self, nodes: Nodes = None) -> Tensor:
        """[len(nodes), width]"""
        distinct, place = self._numbers(nodes).unique(return_inverse=True)
        if not len(distinct):
            return torch.empty(0, self.model.architecture.dimensions)
        if self.added is None:
            return self._old_embeddings(distinct)[place]
        (is_new, numbers), parts = self._located(distinct), []
        if not is_new.all():
            parts.append(self._old_embeddings(numbers[~is_new]))
        if is_new.any():
            parts.append(self._new_embeddings(self.added)[numbers[is_new]])
        return torch.cat(parts)[is_new.argsort(stable=True).argsort()[place]]

    def embeddings_without(self, node: Tensor, left_out: Tensor) -> Tensor:
        """One node's, for each row of `left_out` [n, 3]: without that candidate set's, that
        master's, that member in the last hypergraph layer."""
        ((layer, master),) = self._last_layers(node)
        return layer.without(master, left_out)

    def embedding_table(self, nodes: Nodes = None) -> Columns:
        """`embeddings` under the user's ids, with the columns id, type, e0, e1, ..."""
        numbers = self._numbers(nodes)
        values = {f"e{n}": row for n, row in enumerate(self.embeddings(numbers).numpy().T)}
        names = {"id": self.graph.ids_of(numbers), "type": self.graph.type_names_of(numbers)}
        return names | values

    @property
    def has_hyperedges(self) -> bool:
        return bool(self.model.layers)

    def hypergraph(self, nodes: Nodes = None) -> LearnedHypergraph:
        """The hyperedges that the nodes read."""
        if not self.has_hyperedges:
            raise ValueError("this model is the fusion network alone, so it has no hyperedges")
        recorder = HypergraphRecorder(self.graph, self.model.sets)
        for layer, masters in self._last_layers(self._numbers(nodes).unique()):
            rows = layer.attended(masters, recorder)
            if self.added is None:
                self._cache.put(self, masters, rows.cpu())
        return recorder.result()

    def explain(self, node: int) -> Columns:
        """The hyperedges that a node read and their members, as `LearnedHypergraph.explain`."""
        return self.hypergraph([node]).explain(node)

    def save(self, folder: Location) -> None:
        """Replaces the model in `folder`, which `load` reads. A kill leaves a whole model there."""
        model, known = self.model, {str(t): now for t, now in enumerate(self.known or ())}
        states = {
            "encoder": model.encoder.state(),
            "graph": graph_state(self.graph),
            "weights": ({}, self.head.state_dict()),
            "known": ({}, known),
            "task_state": self.task_state(),
            **({} if self.table is None else {"table": self.table.to_store()}),
        }
        settings = {
            "version": __version__,
            "task": self.task_name,
            "architecture": asdict(model.architecture),
            "own_fusion": not model.fusion.is_ours,
            "notes": self.notes,
        } | {group: state[0] for group, state in states.items() if state[0]}
        arrays = {
            f"{group}/{name}": value.detach().cpu().numpy() if isinstance(value, Tensor) else value
            for group, state in states.items()
            for name, value in state[1].items()
        }
        store.save(folder, MODEL, settings, arrays)

    @classmethod
    def from_saved(
        cls, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray], fusion: nn.Module | None
    ) -> Self:
        """The inverse of `save`, on the CPU."""

        def state(group: str) -> State:
            start = f"{group}/"
            own = {n.removeprefix(start): a for n, a in arrays.items() if n.startswith(start)}
            return settings.get(group, {}), own

        weights = {name: torch.tensor(array) for name, array in state("weights")[1].items()}
        encoder, outputs = Encoder.from_state(*state("encoder")), weights[_OUTPUT_BIAS].numel()
        model = LFH(encoder, outputs, Architecture(**settings["architecture"]), fusion)
        known, table = state("known")[1], None
        if "table" in settings:
            from ..data import TableEncoding

            table = TableEncoding.from_store(*state("table"))
        trained = cls(
            graph=graph_from_state(*state("graph")),
            known=[torch.tensor(known[str(number)]) for number in range(len(known))] or None,
            table=table,
            notes=settings["notes"],
            **cls.fields_from(model, *state("task_state")),
        )
        trained.head.eval().load_state_dict(weights)
        return trained

    def task_state(self) -> State:
        """What a subclass saves beside the head's weights."""
        return {}, {}

    @classmethod
    @abstractmethod
    def fields_from(
        cls, model: LFH, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> dict[str, Any]:
        """A fresh `head` on the model, and the subclass's own fields, from its `task_state`."""

    def with_inputs(self, inputs: Inputs) -> Self:
        """Spares encoding the graph again."""
        self.frozen.keep(inputs)
        return self

    def _located(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """Which nodes are `added`; and each one's place among those, or its number in `frozen`."""
        if self.added is None:
            return torch.zeros_like(nodes, dtype=torch.bool), nodes
        places, is_new = looked_up(self._added_nodes, nodes)
        shifts = torch.tensor(self.graph.starts) - torch.tensor(self.frozen.graph.starts)
        return is_new, places.where(is_new, nodes - shifts[self.graph.types_of(nodes)])

    @cached_property
    def _added_nodes(self) -> Tensor:
        assert self.added is not None
        return torch.cat([*map(torch.add, self.added.numbers, self.graph.starts)])

    def _old_embeddings(self, nodes: Tensor) -> Tensor:
        """Of sorted, distinct nodes of the frozen graph."""
        if (rows := self._cache.get(self, nodes)) is not None:
            return rows
        model, embedded = self.model, nodes
        if self.added is not None and (model.layers or model.fusion.layers):
            # It takes a pass over the graph, which should serve the rows that come next too.
            spans = (self.frozen.graph.starts[one : one + 2] for one in model.encoder.focus)
            embedded = torch.cat([nodes, *(torch.arange(*span) for span in spans)]).unique()
        self._cache.put(self, embedded, rows := embed(model, self.frozen.inputs, embedded))
        return rows if embedded is nodes else rows[torch.searchsorted(embedded, nodes)]

    def _new_embeddings(self, new: NewNodes) -> Tensor:
        """Of all of them, type by type."""
        if not (self.model.layers or self.model.fusion.layers):
            return project_new(self.model, new).cpu()
        return NewEmbeddings(self.model, self._cache.states(self), new).final().cpu()

    def _last_layers(self, nodes: Tensor) -> Iterator[tuple[AttentionInputs, Tensor]]:
        """For the old and the `added` of some sorted nodes: what the last hypergraph layer reads,
        and their numbers in it."""
        (is_new, numbers), old = self._located(nodes), self.frozen.graph
        shifts = torch.tensor(self.graph.starts) - torch.tensor(old.starts)
        called = torch.arange(old.num_nodes) + shifts[old.node_type]
        if not is_new.all():
            layer = last_layer(self.model, self.frozen.inputs, numbers[~is_new])
            yield layer._replace(numbers=called), numbers[~is_new]
        if self.added is not None and is_new.any():
            new = NewEmbeddings(self.model, self._cache.states(self), self.added)
            layer = new.last_layer(torch.cat([called, self._added_nodes]))
            yield layer, layer.candidates.masters.nodes[numbers[is_new]]

    def _numbers(self, nodes: Nodes) -> Tensor:
        if nodes is None:
            return torch.arange(self.graph.num_nodes)
        numbers = torch.as_tensor(nodes, dtype=None if len(nodes) else torch.long).cpu()
        check_integers("nodes", numbers, (None,))
        check_nodes("nodes", numbers, self.graph.num_nodes)
        return numbers.long()
