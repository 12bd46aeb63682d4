"""Fits a trained network's stages and calibration, and says what each stage gained."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from ...stages import STAGES, Training
from ...stages.family import Family
from ...stages.sequence import OnStage, StageSequence, Trial
from .decision import f1_scores
from .predictor import NodePredictor

Predictor = TypeVar("Predictor", bound=NodePredictor)


def finish(
    network: Predictor,
    names: Sequence[str],
    val: Tensor,
    val_labels: Tensor,
    seed: int = 0,
    times: Tensor | None = None,
    on_stage: OnStage = lambda title, number, count: None,
) -> tuple[Predictor, Tensor, list[dict[str, Any]]]:
    """Fits the stages `names` to a predictor's network, and then calibrates it.

    Args:
        val, val_labels: the validation nodes, and their `labels_of`.
        times: each node's, where the split is by time.

    Returns:
        The predictor, its logits for `predicted_nodes`, and what metrics.json says of each stage.
    """
    trained, nodes = network.changed(stages={}), network.predicted_nodes()
    ordered, entries = nodes.sort().values, []
    logits = trained.network_logits(ordered)
    for rows, data in _training_by_type(trained, ordered, val, val_labels, seed, times):
        if len(data.train) and len(data.val):
            node_type, without_links = data.query.node_type, trained.logits_without_links
            fitted = StageSequence.fit(data, logits[rows], without_links, names, on_stage)
            trained.stages[node_type], logits[rows], trials = fitted
            type_name = list(trained.graph.node_counts)[node_type]
            entries += [{"name": trial.name, "type": type_name} | _gains(trial) for trial in trials]
    # The unlabelled nodes' answers are for runs with stages to read.
    others = logits[~torch.isin(ordered, torch.cat([trained.train_nodes, val])) & bool(names)]
    trained = trained.calibrated(logits[torch.searchsorted(ordered, val)], val_labels, others)
    return trained, logits[nodes.argsort().argsort()], entries


def with_stages_of(
    network: Predictor, earlier: Predictor, seed: int, times: Tensor | None
) -> Predictor:
    """A network of further labels, with the stages and weights of an `earlier` predictor."""
    trained, nodes = network.changed(stages={}), network.predicted_nodes().sort().values
    logits, none = trained.network_logits(nodes), (nodes[:0], trained.train_labels[:0])
    for rows, data in _training_by_type(trained, nodes, *none, seed, times):
        if stages := earlier.stages.get(data.query.node_type):
            trained.stages[data.query.node_type] = stages.refitted(data, logits[rows])
    return trained


def _training_by_type(
    trained: NodePredictor,
    nodes: Tensor,
    val: Tensor,
    val_labels: Tensor,
    seed: int,
    times: Tensor | None,
) -> Iterator[tuple[Tensor, Training]]:
    """For each predicted type: its places among the sorted `nodes`, and what its stages learn."""
    graph = trained.graph

    def own(node_type: int, some: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        order = some.argsort()
        order = order[graph.node_type[some[order]] == node_type]
        return some[order] - graph.starts[node_type], labels[order]

    for rows, query, _ in trained.by_type(nodes):
        train_rows, train_labels = own(query.node_type, trained.train_nodes, trained.train_labels)
        val_rows, own_labels = own(query.node_type, val, val_labels)
        parts = (train_rows, val_rows, train_labels, own_labels, trained.model.num_classes)
        own_times = None if times is None else times[query.nodes[train_rows]]
        type_name = list(graph.node_counts)[query.node_type]
        groups = trained.table.feature_columns(type_name).values() if trained.table else ()
        yield rows, Training(query, *parts, seed, own_times, bool(trained.table), list(groups))


def stage_lines(metrics: dict[str, Any]) -> list[str]:
    """For the command: the stages that were kept, with their gains, and then the others."""
    trials, lines = metrics["stages"], []
    for trial in trials:
        title = STAGES[trial["name"]].title
        title += f" ({trial['type']})" * (len({one["type"] for one in trials}) > 1)
        if trial["weight"]:
            gain = (
                f"R2 {trial['r2_gain']:+.3f}"
                if "r2_gain" in trial
                else f"macro-F1 {100 * trial['macro_f1_gain']:+.1f} points"
            )
            lines.append(
                f"Kept {title}, at weight {trial['weight']:.2f}: in validation, {gain} "
                f"and loss {trial['loss_change']:+.3f}"
                + ", which is too slight a harm to turn it off"
                * (trial["loss_change"] > 0)
            )
    unused = [STAGES[trial["name"]].title for trial in trials if not trial["weight"]]
    if trials and metrics["settings"]["hypergraph_layers"]:
        lines.insert(0, "Kept attention over hyperedges, in the network")
    elif trials:
        unused.insert(0, "attention")
    return lines + [f"Not used: {', '.join(dict.fromkeys(unused))}"] * bool(unused)


def _gains(trial: Trial) -> dict[str, float]:
    labels, family = trial.labels, Family.of(trial.labels)

    def scores(logits: Tensor) -> Tensor:
        loss = float(family.smoothed_losses(logits, labels).mean())
        if family is Family.NUMBERS:
            return torch.tensor([-2 * loss / max(float(labels.var(correction=0)), 1e-12), loss])
        chosen = logits.argmax(1) if family is Family.CLASSES else (logits > 0).long()
        return torch.tensor([f1_scores(labels, chosen)["macro_f1"], loss])

    gain, change = (scores(trial.after) - scores(trial.before)).tolist()
    score = "r2_gain" if family is Family.NUMBERS else "macro_f1_gain"
    return {"weight": trial.weight, score: gain, "loss_change": change}
