"""What decided a node's answer: its columns, the stages, and their hyperedges' members."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from ..._indices import sampled
from ..._io.tables import Columns
from ...incidence import Incidence
from ...models.explanation import LearnedHypergraph
from ...stages.base import MemberTable
from ...stages.family import Family
from ..diagnostics.columns import cell_text
from ..diagnostics.swaps import swap_columns

if TYPE_CHECKING:
    from .predictor import NodePredictor

_DONORS = 64
_COLUMNS = (
    *("stage", "hyperedge", "hyperedge_type", "master", "master_type", "attention"),
    *("member", "member_type", "coefficient", "weight", "source", "says", "effect"),
)


def stage_hypergraph(trained: "NodePredictor", nodes: Tensor) -> LearnedHypergraph:
    """The hyperedges that the stages build for the sorted `nodes`. A hyperedge's attention is its
    share of its master's answer, which is 0 for a stage that validation turned off."""
    names: dict[str, int] = {}
    none = nodes[:0]
    hyperedges, members = [(none, none, none.float())], [(none, none, none.float())]
    count = candidates = 0
    for _, query, stages in trained.by_type(nodes):
        for (stage, _), share in zip(stages.steps, stages.shares, strict=True):
            for found in stage.members(query) if stage.learns_hyperedges else ():
                masters, number = query.nodes, names.setdefault(found.type_name, len(names))
                shares = torch.full(masters.shape, share * found.share)
                hyperedges.append((masters, torch.full_like(masters, number), shares))
                rows, places = found.coefficients.nonzero().T
                members.append(
                    (masters, count + torch.arange(len(masters)), torch.ones(len(masters)))
                )
                members.append(
                    (found.nodes[rows, places], count + rows, found.coefficients[rows, places])
                )
                count, candidates = count + len(masters), candidates + found.nodes.numel()
    master, types, shares = map(torch.cat, zip(*hyperedges, strict=True))
    member, edges, coefficient = map(torch.cat, zip(*members, strict=True))
    order, shape = master.argsort(stable=True), (trained.graph.num_nodes, count)
    return LearnedHypergraph(
        trained.graph,
        tuple(names),
        master[order],
        types[order],
        Incidence(torch.stack([member, order.argsort()[edges]]), *shape),
        coefficient,
        Incidence(torch.stack([master[order], torch.arange(count)]), *shape),
        shares[order, None],
        candidates,
    )


class Explanation:
    """Of one node of a predicted type. Its figures are the confidence in its final answer, or for
    a regression the prediction, in the label's unit."""

    def __init__(self, trained: Any, node: int) -> None:
        self._trained, self._node = trained, torch.tensor([node])
        ((_, self._query, self._stages),) = trained.by_type(self._node)
        self._network = trained.network_logits(self._node)
        self._answers, self._opinions = self._stages.trace(self._query, self._network)
        self._family = Family.of(trained.train_labels)

    def by_column(self) -> Columns:
        """Each `column`, the node's `value` in it, and its `effect`: the figure, less its mean when
        the column holds other training nodes' values. The largest effects come first."""
        trained, node = self._trained, int(self._node)
        first, end = trained.graph.starts[self._query.node_type :][:2]
        donors = trained.in_graph(trained.train_nodes)
        donors = donors[(first <= donors) & (donors < end)]
        # An unrelated graph has no training nodes.
        donors = sampled(donors if len(donors) else torch.arange(first, end), _DONORS)
        _, swaps = swap_columns(trained, self._node.repeat(len(donors)), donors, self._figures)
        values = [
            cell_text(trained, node, s.columns[0]) if len(s.columns) == 1 else "" for s in swaps
        ]
        return {
            "column": np.array([swap.name for swap in swaps], object),
            "value": np.array(values, object),
            "effect": np.array([0 - float(swap.changes.mean()) for swap in swaps]),
        }

    def by_stage(self) -> dict[str, float]:
        """The figure after the network, and after each stage that was kept."""
        titles = ["the network", *(stage.title for stage, _ in self._stages.kept)]
        return dict(zip(titles, self._figures(torch.cat(self._answers)).tolist(), strict=True))

    def by_member(self) -> Columns:
        """A row for each member, as `NodePredictor.explain` describes."""
        parts, count = [*self._of_attention(), *self._of_stages()], 0
        for part in parts:
            numbers = np.unique(part["hyperedge"], return_inverse=True)[1]
            part["hyperedge"], count = numbers + count, count + numbers.max(initial=-1) + 1
        columns = {
            name: np.concatenate([part[name] for part in parts] or [np.empty(0)])
            for name in _COLUMNS
        }
        order = np.argsort(-abs(columns["effect"]), kind="stable")
        return {name: column[order] for name, column in columns.items()}

    def _of_attention(self) -> Iterator[Columns]:
        trained, node = self._trained, int(self._node)
        if not trained.model.layers:
            return
        learned = trained.hypergraph([node])
        members, edges, _ = learned.read_by(node)
        left_out = torch.stack([learned.type[edges], learned.master[edges], members], dim=1)
        embeddings = trained.embeddings_without(self._node, left_out)
        extras = trained.propagated_labels(self._node).expand(len(members), -1, -1)
        logits = trained.head_logits(embeddings, extras)
        without = self._stages(self._query.take(torch.zeros_like(members)), logits)
        words = {"stage": "attention", "source": "embedding", "says": ""}
        columns = learned.explain(node) | {"effect": self._effects(without)}
        yield columns | {name: np.full(len(members), word, object) for name, word in words.items()}

    def _of_stages(self) -> Iterator[Columns]:
        query, stages = self._query, self._stages
        shares = [share for share in stages.shares if share]
        for number, (stage, _) in enumerate(stages.kept):
            if self._opinions[number].isnan().any() or not (found := stage.members(query)):
                continue
            said, without = stage.messages(query, self._answers[number])
            final = stages.replayed(self._answers[number], [without, *self._opinions[number + 1 :]])
            sizes = [one.nodes.shape[1] for one in found]
            parts = zip(found, said.split(sizes), final.split(sizes), strict=True)
            for members, *rest in parts:
                yield self._rows(stage.name, shares[number], members, *rest)

    def _rows(
        self, stage: str, share: float, found: MemberTable, said: Tensor, without: Tensor
    ) -> Columns:
        trained, graph, kept = self._trained, self._trained.graph, found.coefficients[0] != 0
        nodes, coefficients = found.nodes[0, kept], found.coefficients[0, kept]
        masters, said = self._node.expand_as(nodes), said[kept]
        has_label = torch.isin(nodes, trained.in_graph(trained.train_nodes)).numpy()
        words = {"stage": stage, "hyperedge_type": found.type_name}
        return {name: np.full(len(nodes), word, object) for name, word in words.items()} | {
            "hyperedge": np.zeros(len(nodes), int),
            "master": graph.ids_of(masters),
            "master_type": graph.type_names_of(masters),
            "attention": np.full(len(nodes), share * found.share),
            "member": graph.ids_of(nodes),
            "member_type": graph.type_names_of(nodes),
            "coefficient": coefficients.numpy(),
            "weight": coefficients.numpy() * share * found.share,
            "source": np.array(["prediction", "label"], object)[has_label.astype(int)],
            "says": self._as_labels(said).astype(object),
            "effect": self._effects(without[kept]),
        }

    def _effects(self, without: Tensor) -> np.ndarray:
        return (self._figures(self._answers[-1]) - self._figures(without)).numpy()

    def _figures(self, logits: Tensor) -> Tensor:
        if self._family is Family.NUMBERS:
            return self._trained.estimates(logits)[0]
        decision = self._trained.decision
        chosen = decision(self._answers[-1])[0]
        return decision.confidence(logits, chosen.expand(len(logits), *chosen.shape[1:]))

    def _as_labels(self, said: Tensor) -> np.ndarray:
        if self._family is Family.NUMBERS:
            return self._trained.in_unit(said[:, 0]).numpy()
        is_single = self._family is Family.CLASSES
        return self._trained.names_of(said.argmax(1) if is_single else said > 0.5)
