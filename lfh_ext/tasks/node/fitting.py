"""The steps of training on the labels of nodes, whether those are classes or numbers."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from ..._io.tables import Columns
from ...data import Dataset
from ...engine.examples import Examples
from ...engine.trainer import Trainer
from ...graph import Graph, NodeSplit
from ...stages import STAGES
from ...stages.family import balancing_weights, class_shares
from ...stages.trees import MANY_LABELS, BoostedTrees
from ..base import Run, Task
from ..diagnostics.scoring import Scoring
from ..membership import membership_statistics
from .finishing import Predictor, finish, stage_lines, with_stages_of
from .predictor import NodePredictor
from .splits import choose_split, how_split, notes_on_split


@dataclass(frozen=True)
class NodeTask(Task[Predictor]):
    """Trains a network and its stages on some nodes' labels, and scores them on others'.

    Args:
        train_ratio, val_ratio: as `choose_split` takes them.
        refit: then fit the model again on all labels, with all that validation chose.
    """

    trained_class: ClassVar[type[NodePredictor]]
    scoring_class: ClassVar[type[Scoring]]

    train_ratio: float | None = None
    val_ratio: float | None = None
    refit: bool = False

    def fit(self, dataset: Dataset, trainer: Trainer) -> Run[Predictor]:
        dataset.check_learnable()
        stage_names = trainer.architecture.stages_among(list(STAGES))
        split = choose_split(dataset.graph, self.train_ratio, trainer.seed, self.val_ratio)
        # Test labels are next read when the predictions are final; even the classes ignore them.
        graph, known = with_known_classes(dataset, split), torch.cat(split[:2])
        fields, outputs = self.trained_class.label_fields(graph, split.train, known)
        trainer.architecture = trainer.architecture.for_classes(outputs)
        has_trees = BoostedTrees.name in stage_names and BoostedTrees.suit_table(
            len(split.train), outputs
        )
        if has_trees and dataset.encoding and len(split.train) >= MANY_LABELS:
            trainer.skip_trials()
        predicted_types = graph.node_type[torch.cat(split)].unique().tolist()
        trainer.encode(graph, predicted_types, len(known), outputs)
        untrained = self._untrained(dataset, graph, trainer, split.train, fields)
        val_labels = untrained.labels_of(graph, split.val)
        # A class that training lacks is scored, but nothing may be tuned to it.
        is_usable = untrained.can_give(val_labels)
        if not is_usable.any():
            raise ValueError("no validation node has a class that a training node has")
        val_nodes, val_labels = split.val[is_usable], val_labels[is_usable]
        for note in (*notes_on_split(graph, split), *untrained.notes_on(graph, known)):
            trainer.progress.on_note(note)
        train, val = _examples(untrained, val_nodes, val_labels)
        head, facts = trainer.train(untrained.head_class, train, val, try_attention=True)
        del train, val

        network = replace(untrained, head=head).with_inputs(trainer.inputs)
        settings = (trainer.seed, graph.times, trainer.progress.on_stage)
        trained, logits, trials = finish(network, stage_names, val_nodes, val_labels, *settings)
        nodes, row_of = trained.predicted_nodes(), torch.empty(graph.num_nodes, dtype=torch.long)
        row_of[nodes] = torch.arange(len(nodes))
        labelled = {name: part[graph.is_labelled[part]] for name, part in split._asdict().items()}
        parts = {name: (part, logits[row_of[part]]) for name, part in labelled.items()}
        metrics = {
            **self.scoring_class(trained).metrics(graph, parts),
            "nodes": {name: len(part) for name, part in split._asdict().items()},
            "split": how_split(graph, split),
            "refit": self.refit,
            "stages": trials,
            "hypergraph": membership_statistics(untrained, trained, split.train),
            **facts,
        }
        answers = (trained.predictions_from(nodes, logits), trained.answers_from(nodes, logits))
        run = Run(trained, split, metrics, *answers, {n: parts[n] for n in ("val", "test")})
        return self._refitted(run, dataset, graph, trainer) if self.refit else run

    @classmethod
    def tables(cls, run: Run[Predictor], nodes: Tensor) -> dict[str, Columns]:
        assert run.answers is not None
        predicted = run.trained.predicted_nodes()
        rows = predicted.argsort()[torch.searchsorted(predicted.sort().values, nodes)].numpy()
        return {"predictions.csv": {name: column[rows] for name, column in run.answers.items()}}

    @classmethod
    def summary(cls, metrics: dict[str, Any]) -> list[str]:
        return [*stage_lines(metrics), *super().summary(metrics)]

    def _untrained(
        self, dataset: Dataset, graph: Graph, trainer: Trainer, train: Tensor, fields: dict
    ) -> Predictor:
        trained_class: Any = self.trained_class
        head = trained_class.head_class(trainer.new_model())
        bare = replace(graph, labels=None, values=None, times=None, split=None)
        untrained = trained_class(head, bare, train_nodes=train, table=dataset.encoding, **fields)
        return untrained.with_inputs(trainer.inputs)

    def _refitted(
        self, run: Run[Predictor], dataset: Dataset, graph: Graph, trainer: Trainer
    ) -> Run[Predictor]:
        """Validation and test nodes keep their answers, which no label of theirs has reached."""
        scored, nodes = run.trained, run.trained.predicted_nodes()
        graph = dataset.graph.to("cpu") if graph.is_multilabel else graph  # With test's classes.
        train = nodes[graph.is_labelled[nodes]].sort().values
        fields, trainer.num_outputs = scored.label_fields(graph, train, train, scored)
        untrained = self._untrained(dataset, graph, trainer, train, fields)
        examples = _examples(untrained, train[:0], untrained.train_labels[:0])[0]
        head = trainer.retrain(untrained.head_class, examples)
        network = replace(untrained, head=head).with_inputs(trainer.inputs)
        trained = with_stages_of(network, scored, trainer.seed, graph.times)
        answers, is_scored = trained.answers(nodes), torch.isin(nodes, torch.cat(run.split[1:]))
        assert run.answers is not None
        for name, column in answers.items():  # A class that was unknown had no probability.
            column[is_scored] = run.answers[name][is_scored] if name in run.answers else 0
        predictions = run.predictions._make(answers[name] for name in run.predictions._fields)
        changes = {"predictions": predictions, "answers": answers, "before_refit": scored}
        return replace(run, trained=trained, **changes)


def with_known_classes(dataset: Dataset, split: NodeSplit) -> Graph:
    """Where the labels were read from a column, the test rows do not decide what they are."""
    graph = dataset.graph.to("cpu")
    return graph.with_classes_from(torch.cat(split[:2])) if dataset.columns else graph


def _examples(model: NodePredictor, val_nodes: Tensor, val_labels: Tensor) -> list[Examples]:
    """Of training and of validation. Each class weighs alike."""
    nodes, labels = (model.train_nodes, val_nodes), (model.train_labels, val_labels)
    propagated = model.propagated_labels(torch.cat(nodes)).split(list(map(len, nodes)))
    shares = class_shares(model.train_labels, model.model.num_classes)
    return [
        Examples(own[:, None], given, balancing_weights(given, shares), extras)
        for own, given, extras in zip(nodes, labels, propagated, strict=True)
    ]
