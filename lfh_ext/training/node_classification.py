"""Trains a classifier of nodes, and scores it."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import __version__, _native
from ..graph import UNLABELLED, Graph, Split
from ..models import LFH, Architecture
from ..nn import Hypergraph
from .loop import Batch, Epoch, Schedule, Subgraph, fit
from .metrics import f1_scores, fit_temperature
from .scaling import FeatureScaler
from .splits import choose_split


class Predictions(NamedTuple):
    """The columns of predictions.csv: a row for every node of the labelled type, by id."""

    id: np.ndarray
    type: np.ndarray
    prediction: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True)
class Run:
    model: LFH
    """It takes `scaler(graph)`, and its logits are in the order of `classes`."""
    scaler: FeatureScaler
    classes: Tensor
    split: Split
    metrics: dict[str, Any]
    predictions: Predictions


def train(
    graph: Graph,
    architecture: Architecture | None = None,
    schedule: Schedule | None = None,
    *,
    train_ratio: float | None = None,
    seed: int = 0,
    device: torch.device | str = "cpu",
    on_epoch: Callable[[Epoch], None] = lambda epoch: None,
    on_trial_epoch: Callable[[Epoch], None] = lambda epoch: None,
) -> Run:
    """Train on the graph's labels. One seed gives one result, on one device and thread count.

    Dropout rates that `architecture` leaves open are first chosen by trials of the fusion network.
    """
    started, schedule, device = time.perf_counter(), schedule or Schedule(), _usable(device)
    split = choose_split(graph, train_ratio, seed)
    assert graph.labels is not None
    # Test labels are next read when the predictions are final; even the classes come without them.
    classes, known = graph.labels[torch.cat([split.train, split.val])].unique(return_inverse=True)
    train_labels, val_labels = known.split([len(split.train), len(split.val)])
    scaler = FeatureScaler.fit(graph)
    whole = Subgraph(scaler(graph).to(device))
    training = [Batch(whole, split.train.to(device), train_labels.to(device))]
    validation = [Batch(whole, split.val.to(device), val_labels.to(device))]

    def seeded_model(settings: Architecture) -> LFH:
        torch.manual_seed(seed)
        return LFH(whole.graph, len(classes), settings).to(device)

    def trial_loss(settings: Architecture) -> float:
        fusion = seeded_model(replace(settings, model="fusion"))
        return fit(fusion, training, validation, schedule, on_trial_epoch).val_loss

    history: list[Epoch] = []
    first: list[Hypergraph | None] = []

    def record(epoch: Epoch) -> None:
        if not history:
            with torch.no_grad():
                first.append(model(whole.graph, whole.candidates).hypergraph)
        history.append(epoch)
        on_epoch(epoch)

    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        options = (architecture or Architecture()).completions()
        model = seeded_model(min(options, key=trial_loss) if len(options) > 1 else options[0])
        best = fit(model, training, validation, schedule, record)
    with torch.no_grad():
        output = model.eval()(whole.graph)

    logits = output.logits.cpu()
    temperature = fit_temperature(logits[split.val], val_labels)
    confidence, chosen = (logits / temperature).softmax(dim=1).max(dim=1)
    predicted = classes[chosen]
    metrics = {
        **_scores(graph.labels, predicted, split),
        "nodes": {name: len(nodes) for name, nodes in split._asdict().items()},
        "hypergraph": _selection(first[0], output.hypergraph),
        "best_epoch": best.number,
        "epochs": len(history),
        "temperature": temperature,
        "seconds": time.perf_counter() - started,
        "settings": asdict(model.architecture) | asdict(schedule),
        "seed": seed,
        "device": str(device),
        "version": __version__,
        "history": [epoch._asdict() for epoch in history],
    }
    predictions = _predictions(graph, split, predicted, confidence)
    return Run(model, scaler, classes, split, metrics, predictions)


def _usable(name: torch.device | str) -> torch.device:
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
        if _native.on_gpu(probe):
            _native.require_cuda_build()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"device {name} cannot be used: {str(error).splitlines()[0]}") from None
    return probe.device


def _scores(labels: Tensor, predicted: Tensor, split: Split) -> dict[str, dict[str, float] | None]:
    """None for a part without labels."""
    labelled = {name: nodes[labels[nodes] != UNLABELLED] for name, nodes in split._asdict().items()}
    return {
        name: f1_scores(labels[nodes], predicted[nodes]) if len(nodes) else None
        for name, nodes in labelled.items()
    }


def _selection(first: Hypergraph | None, last: Hypergraph | None) -> dict[str, float] | None:
    """How far the coefficients select, and how far their choice has moved since the first epoch."""
    if first is None or last is None:
        return None
    before, after = (_membership_codes(hypergraph) for hypergraph in (first, last))
    return {
        "member_share": len(after) / max(int(last.candidates.present.sum()), 1),
        "members_per_hyperedge": len(after) / last.incidence.num_edges,
        "new_since_first_epoch": int(torch.isin(after, before, invert=True).sum())
        / max(len(after), 1),
    }


def _membership_codes(hypergraph: Hypergraph) -> Tensor:
    nodes, edges = hypergraph.incidence.hyperedge_index[:, hypergraph.is_member().flatten()]
    return edges * hypergraph.incidence.num_nodes + nodes


def _predictions(graph: Graph, split: Split, predicted: Tensor, confidence: Tensor) -> Predictions:
    node_type = graph.node_type.cpu()
    nodes = torch.isin(node_type, node_type[torch.cat(split)]).nonzero()[:, 0]
    nodes = nodes[np.argsort(graph.ids_of(nodes), kind="stable")]
    types = np.array(list(graph.node_counts))[node_type[nodes].numpy()]
    return Predictions(
        graph.ids_of(nodes), types, predicted[nodes].numpy(), confidence[nodes].numpy()
    )
