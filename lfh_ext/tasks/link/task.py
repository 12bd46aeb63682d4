"""The link task: it trains the network, then each relation's ranker, and scores them."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..._indices import evenly
from ..._io.tables import Columns
from ...data import Dataset
from ...engine.examples import Examples
from ...engine.trainer import Trainer
from ...engine.tuning import MOST_NODES_FOR_ATTENTION
from ..base import Run, Task
from ..membership import membership_statistics
from . import report
from .derived import rebuilt
from .linker import TOP, Linker, LinkHead, check_top
from .links import links_of, unlabelled
from .negatives import Pairs, with_random_pairs
from .scoring import balanced_weights, fit_regression
from .selection import choose
from .splits import MOST_SUPERVISED, LinkSplit, Protocol, split_links, supervision_edges


@dataclass(frozen=True)
class LinkPrediction(Task[Linker]):
    """Predicts the links that a graph lacks.

    Args:
        protocol: as `split_links` takes it, or a split that it has made.
        top: how many new links each source is given to each type of node.
    """

    trained_class, title, unit, needs_labels = Linker, "Link prediction", "links", False

    protocol: Protocol | LinkSplit = "clean"
    top: int = TOP

    def __post_init__(self) -> None:
        check_top(self.top)

    def fit(self, dataset: Dataset, trainer: Trainer) -> Run[Linker]:
        """The run's model has every link; `trained.on(split.before_test)` is what was tested."""
        graph, split = unlabelled(dataset.graph), self.protocol
        if not isinstance(split, LinkSplit):
            split = split_links(dataset, split, trainer.seed)
        linker, facts = _trained_network(trainer, split)
        relations = split.relations if split.protocol == "clean" else []
        choices = [choose(linker, types, split, trainer.seed) for types in relations]
        models = [choice.model for choice in choices]
        linker = replace(linker, relations=models, top=int(self.top)).with_inputs(linker.inputs)
        metrics = {
            "protocol": split.protocol,
            **report.scores(linker, choices, split),
            "rebuilt_features": [list(graph.node_counts)[one.node_type] for one in split.derived],
        }
        # A table's rows are extended, so they stay as they were read.
        whole = graph if dataset.encoding else rebuilt(graph, split.derived)
        trained = Linker(
            linker.head, whole, models, split.values, linker.top, table=dataset.encoding
        )
        return Run(trained, split, metrics | facts)

    @classmethod
    def tables(cls, run: Run[Linker], nodes: Tensor) -> dict[str, Columns]:
        return {"links.csv": run.trained.suggestions()}

    @classmethod
    def summary(cls, metrics: dict[str, Any]) -> list[str]:
        return [*report.summary(metrics), *super().summary(metrics)]

    @classmethod
    def report(cls, run: Run[Linker], dataset: Dataset) -> dict[str, Any]:
        return report.sections(run)


def _trained_network(trainer: Trainer, split: LinkSplit) -> tuple[Linker, dict[str, Any]]:
    """The network with its regression, on the visible graph; and facts of the run."""
    val = split.val
    if not len(val.nodes):
        generator = torch.Generator().manual_seed(trainer.seed)
        known = torch.cat([links_of(split.visible), split.val_links])
        val = with_random_pairs(split.visible, split.val_links, known, generator)
    head, facts, train_x, train = _train(replace(trainer), split, val)
    linker = Linker(head, split.visible, values=split.values)
    regression = fit_regression(train_x, train, x := linker.embeddings(), val)
    with torch.no_grad():
        for parameter, value in zip(head.model.classifier.parameters(), regression, strict=True):
            parameter.copy_(value)
    return linker.with_embeddings(x), facts


def _train(
    trainer: Trainer, split: LinkSplit, val: Pairs
) -> tuple[LinkHead, dict[str, Any], Tensor, Pairs]:
    """The head, facts of the run, and embeddings with supervision edges between their rows.

    It takes a copy of the trainer, whose inputs are so freed before the visible graph's are made.
    """
    graph, supervised = supervision_edges(split, trainer.seed)
    trainer.encode(graph, None, supervised.nodes.numel(), 1)
    # A large graph gets no hypergraph layer, whose searches would take most of the run.
    is_large = graph.num_nodes > MOST_NODES_FOR_ATTENTION
    head, facts = trainer.train(LinkHead, _examples(supervised), _examples(val), is_large)
    untrained, trained = (
        Linker(one, graph).with_inputs(trainer.inputs)
        for one in (LinkHead(trainer.new_model()), head)
    )
    counts = int(supervised.labels.sum()), len(split.val_links), len(split.test_links)
    facts = {
        "links": dict(zip(("train", "val", "test"), counts, strict=True)),
        "hypergraph": membership_statistics(untrained, trained, supervised.nodes.unique()),
    } | facts
    kept = evenly(len(supervised.nodes), MOST_SUPERVISED)
    nodes, places = supervised.nodes[kept].unique(return_inverse=True)
    return head, facts, trained.embeddings(nodes), Pairs(places, supervised.labels[kept])


def _examples(pairs: Pairs) -> Examples:
    return Examples.of(pairs.nodes, pairs.labels[:, None], balanced_weights(pairs.labels))
