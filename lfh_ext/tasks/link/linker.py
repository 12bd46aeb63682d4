"""A trained predictor of links."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from ..._io.tables import Columns
from ...data import is_table
from ...encoding import Encoder
from ...encoding.inputs import Features, as_scipy
from ...engine.examples import Examples
from ...engine.head import LogitHead
from ...graph import Graph
from ...graph.matching import positions
from ...kernels import dropout
from ...models import LFH
from ..trained import Nodes, State, Trained
from .links import LinkValues, TypePair, codes, edge_directions, within
from .ranker import Ranker
from .scorer import RelationModel, Scorer, blended
from .scoring import Regression, pair_logits
from .signals import Signals, SignalSet

TOP, MOST_TOP = 5, 10_000


class LinkHead(LogitHead):
    """A pair's logit, from the Hadamard product of its embeddings."""

    def outputs(self, embeddings: Tensor, extras: Tensor) -> Tensor:
        first, second = embeddings.unbind(1)
        products, share = first * second, self.model.architecture.dropout * self.training
        if not products.is_cpu:
            return self.model.classifier(products)
        # On a CPU, torch's dropout of so many pairs would take a quarter of the training.
        return self.model.classifier[1](dropout(products, share))

    def num_observations(self, examples: Examples) -> int:
        return int(examples.targets.sum())  # A sampled negative is no further evidence.


@dataclass(frozen=True, eq=False)
class Linker(Trained):
    """Scores and suggests links. Its model's classifier is the regression of `scoring.py`.

    Attributes:
        relations: how each relation's links are predicted. The network alone answers for others.
        values: the times and weights of the graph's links.
        top: how many new links a node is given to each type of node.
    """

    task_name = "link"

    relations: Sequence[RelationModel] = ()
    values: LinkValues = field(default=LinkValues(torch.empty(0, 2, dtype=torch.long)), repr=False)
    top: int = TOP

    def __post_init__(self) -> None:
        check_top(self.top)

    def score(self, pairs: Tensor) -> Tensor:
        """The scores that suggestions are ordered by.

        Args:
            pairs: [n, 2] numbers of nodes. Within one type, the source comes first.

        Returns:
            [n]: the chance that a pair is the link, if a random target is the other possibility.
        """
        return self._pair_logits(pairs, "ranking").sigmoid()

    def affinity(self, pairs: Tensor) -> Tensor:
        """How well two nodes suit each other, whatever their popularity. The AUC tests this.

        Args:
            pairs: as for `score`.

        Returns:
            [n]: the chance that a pair is the link, if the other possibility is as popular.
        """
        return self._pair_logits(pairs, "affinity").sigmoid()

    def answers(self, nodes: Nodes = None) -> Columns:
        """Each node's `top` likeliest new links to each type that it may link to.

        Args:
            nodes: sources or targets.

        Returns:
            The columns of links.csv, node by node, with the given node as `source`.
        """
        directions = {relation[:2] for relation in self.model.encoder.schema.relations}
        return self._columns(*self._new_links(self._numbers(nodes), directions))

    def suggestions(self) -> Columns:
        """As `answers` for every node, but only the way that the graph's edges run.

        Returns:
            The columns of links.csv.
        """
        return self._columns(*self._new_links(self._numbers(None), edge_directions(self.graph)))

    def likeliest(self, count: int = 1000) -> Columns:
        """The likeliest new links. A source has at most `top`, so that a few cannot fill the list.

        Args:
            count: the most for each two types that have links.

        Returns:
            The columns of links.csv, the likeliest first.
        """
        found = []
        for model in self._models():
            pairs, logits = self._new_links(self._numbers(None), {model.types})
            order = logits.argsort(descending=True, stable=True)
            firsts = np.unique(codes(pairs[order], self.graph), return_index=True)[1]
            kept = order[np.sort(firsts)[:count]]
            found.append((pairs[kept], logits[kept]))
        pairs, logits = map(torch.cat, zip(*found, strict=True))
        order = logits.argsort(descending=True, stable=True)
        return self._columns(pairs[order], logits[order])

    def scorer(self, model: RelationModel) -> Scorer:
        """A relation's predictors, on this graph."""
        graph, encoder = self.graph.to("cpu"), self.model.encoder

        def features(node_type: int) -> csr_array:
            scaled: Any = {node_type: encoder.scales[node_type].apply(graph, node_type)}
            nodes = torch.arange(*graph.starts[node_type : node_type + 2])
            return _feature_rows(encoder, scaled, graph, nodes)

        def signals() -> Signals:
            assert model.signals is not None
            return Signals.of(model.signals, graph, self.values, features)

        return Scorer(model, graph, self.embeddings(), self._regression(), cache(signals))

    def on(self, graph: Graph) -> Self:
        """As `Trained.on`. Links keep their times and weights."""
        moved = super().on(replace(graph, edge_weight=None))
        if not len(self.values.ends):
            return moved
        places = zip(positions(self.graph, graph), graph.starts, strict=False)
        ends = torch.cat([(now + start).where(now >= 0, -1) for now, start in places])
        ends = ends[self.values.ends]
        kept = (ends >= 0).all(1)
        time, weight = (part if part is None else part[kept] for part in self.values[1:])
        return replace(moved, values=LinkValues.of(graph, ends[kept], time, weight))

    @property
    def reads_edges(self) -> bool:
        """Whether new rows are edges, as where it was trained on an edge list."""
        return self.table is not None and self.table.edge_list is not None

    def including(self, source: Any, **file_options: Any) -> tuple[Self, Tensor]:
        """As `Trained.including`. An edge list's rows add links, and ask about their sources."""
        if self.table is None or not (self.reads_edges and is_table(source)):
            return super().including(source, **file_options)
        new = self.table.extended(self.graph, source, **file_options)
        moved, edges = self.on(new.graph), new.graph.edge_index.T.long()
        old, unknown = moved.values, torch.full((len(edges),), torch.nan)
        time, weight = (
            None if then is None else torch.cat([then, unknown if now is None else now])
            for then, now in zip(old[1:], (new.edge_time, new.graph.edge_weight), strict=True)
        )
        values = LinkValues.of(new.graph, torch.cat([old.ends, edges]), time, weight)
        assert new.rows is not None
        return replace(moved, values=values), new.rows

    def with_embeddings(self, embeddings: Tensor) -> Self:
        """Spares another pass, after a change to weights that embeddings do not depend on."""
        self._cache.put(self, torch.arange(len(embeddings)), embeddings)
        return self

    def task_state(self) -> State:
        relations, arrays = [], {n: v for n, v in self.values._asdict().items() if v is not None}
        for number, model in enumerate(self.relations):
            relations.append(asdict(replace(model, ranker=None)))
            for name, value in model.ranker.state_dict().items() if model.ranker else ():
                arrays[f"{number}/{name}"] = value
        return {"relations": relations, "top": self.top}, arrays

    @classmethod
    def fields_from(
        cls, model: LFH, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> dict[str, Any]:
        if not settings:  # Format 1 has the network alone.
            return {"head": LinkHead(model)}
        tensors, relations = {name: torch.tensor(a) for name, a in arrays.items()}, []
        for number, saved in enumerate(settings["relations"]):
            types, signals, ranker = tuple(saved["types"]), saved["signals"], None
            if f"{number}/mean" in tensors:
                ranker = Ranker(len(tensors[f"{number}/mean"])).requires_grad_(False)
                ranker.load_state_dict({n: tensors[f"{number}/{n}"] for n in ranker.state_dict()})
            signals = signals and SignalSet(**signals | {"types": types})
            relations.append(
                RelationModel(**saved | {"types": types, "signals": signals, "ranker": ranker})
            )
        values = LinkValues(tensors["ends"], tensors.get("time"), tensors.get("weight"))
        fields = {"relations": relations, "values": values, "top": settings["top"]}
        return {"head": LinkHead(model)} | fields

    def _models(self) -> list[RelationModel]:
        """One for each two linked types. Where none was fitted, the sources are the many."""
        models = {frozenset(model.types): model for model in self.relations}
        for relation in self.model.encoder.schema.relations:
            source, target = sorted(relation[:2], key=lambda t: (-self.graph.counts[t], t))
            models.setdefault(frozenset(relation[:2]), RelationModel((source, target)))
        return list(models.values())

    def _pair_logits(self, pairs: Tensor, blend_name: str) -> Tensor:
        pairs = torch.as_tensor(pairs)
        if pairs.dim() != 2 or pairs.shape[1] != 2:
            raise ValueError(f"pairs have shape {list(pairs.shape)}; expected [n, 2]")
        pairs, places = self._numbers(pairs.flatten()).view(-1, 2), torch.arange(pairs.numel())
        x, graph = self.embeddings(pairs.flatten()), self.graph.to("cpu")
        logits = pair_logits(x, self._regression(), places.view(-1, 2))
        for model in self.relations:
            is_reversed = graph.node_type[pairs[:, :1]] != model.types[0]
            is_own, own = within(pairs.flip(1).where(is_reversed, pairs), graph, model.types)
            if len(own) and (blend := getattr(model, blend_name)) != {"network": 1}:
                logits[is_own] = blended(blend, self.scorer(model).pair_logits(own, blend))
        return logits

    def _new_links(self, nodes: Tensor, directions: set[TypePair]) -> tuple[Tensor, Tensor]:
        """Pairs [n, 2] and their logits, by the order of `nodes`, then by type, then best first."""
        graph, distinct = self.graph.to("cpu"), nodes.unique()
        found = [(nodes.new_empty(0, 2), torch.empty(0))]
        for model in self._models():
            ways = model.types, model.types[::-1]
            asked = [
                distinct[(graph.node_type[distinct] == way[0]) & (way in directions)]
                - graph.starts[way[0]]
                for way in ways
            ]
            sources, targets = asked[0], asked[1][: 0 if ways[0] == ways[1] else None]
            if len(sources) or len(targets):
                best = self.scorer(model).best(sources, targets, self.top)
                for way, (pairs, logits) in zip(ways, best, strict=True):
                    found.append((pairs + torch.tensor([graph.starts[t] for t in way]), logits))
        pairs, logits = map(torch.cat, zip(*found, strict=True))
        turn = nodes.new_empty(graph.num_nodes).index_copy(0, nodes, torch.arange(len(nodes)))
        order = (turn[pairs[:, 0]] * len(graph.counts) + graph.node_type[pairs[:, 1]]).argsort(
            stable=True
        )
        return pairs[order], logits[order]

    def _columns(self, pairs: Tensor, logits: Tensor) -> Columns:
        return {
            "source": self.graph.ids_of(pairs[:, 0]),
            "source_type": self.graph.type_names_of(pairs[:, 0]),
            "target": self.graph.ids_of(pairs[:, 1]),
            "target_type": self.graph.type_names_of(pairs[:, 1]),
            "score": logits.sigmoid().numpy(),
        }

    def _regression(self) -> Regression:
        weight, bias = (part.detach().cpu() for part in self.model.classifier.parameters())
        return weight[0], bias[0]


def check_top(top: int) -> None:
    if not isinstance(top, int | np.integer) or not 1 <= top <= MOST_TOP:
        raise ValueError(f"`top=` is {top!r}; expected a whole number from 1 to {MOST_TOP:,}")


def _feature_rows(
    encoder: Encoder, features: Sequence[Features], graph: Graph, nodes: Tensor
) -> csr_array:
    """The nodes' scaled features, in the graph's columns."""
    types, blocks = graph.node_type[nodes], []
    for node_type in types.unique().tolist():
        own = nodes[types == node_type] - graph.starts[node_type]
        rows = csr_array(as_scipy(features[node_type].index_select(0, own)))
        arrays = (rows.data, encoder.scales[node_type].columns[rows.indices], rows.indptr)
        blocks.append(csr_array(arrays, (rows.shape[0], max(encoder.num_features, 1))))
    return vstack(blocks, "csr")[types.argsort(stable=True).argsort().numpy()]
