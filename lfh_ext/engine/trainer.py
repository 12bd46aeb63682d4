"""What a task trains with: it encodes a graph, settles the open settings, and runs the loop."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from .. import __version__
from ..encoding import Encoder, Inputs
from ..graph import Graph
from ..graph.relations import Relations, Schema
from ..models import LFH, Architecture, fit_encoder
from ..nn.lfh.candidate_search import check_candidates
from . import distributed, memory, tuning
from .checkpoint import Checkpoint
from .examples import Examples
from .head import Head
from .loaders import loader_for
from .loop import Epoch, TrainingLoop, best_of
from .randomness import seeded
from .schedule import Schedule

TaskHead = TypeVar("TaskHead", bound=Head)

_SHOWN_IN_RETRAINING = 256
"""The examples that stand in for validation, so that progress has something to show."""


@dataclass(frozen=True)
class Progress:
    """What to call as training goes on.

    Args:
        on_epoch, on_trial_epoch: after each epoch of training, and of the trials of settings.
        on_note: told of mini-batches, and of resuming.
        on_phase: told as each of "encoding", "training", "prediction", "refit" and "report"
            begins.
        on_stage: told as a stage's fit begins: its title, its number from 1, and their count.
    """

    on_epoch: Callable[[Epoch], None] = lambda epoch: None
    on_trial_epoch: Callable[[Epoch], None] = lambda epoch: None
    on_note: Callable[[str], None] = lambda text: None
    on_phase: Callable[[str], None] = lambda name: None
    on_stage: Callable[[str, int, int], None] = lambda title, number, count: None


@dataclass
class Trainer:
    """Call `encode`, and then `train`.

    Args:
        fusion: a module of the user's, in place of the architecture's layers.
        checkpoint_folder: where progress is saved, and resumed from.
        overwrite: whether another run's checkpoint there may be discarded.
    """

    architecture: Architecture
    schedule: Schedule
    seed: int
    device: torch.device
    fusion: nn.Module | None = None
    progress: Progress = field(default_factory=Progress)
    checkpoint_folder: Path | None = None
    overwrite: bool = False
    encoder: Encoder = field(init=False)
    inputs: Inputs = field(init=False)
    num_outputs: int = field(init=False)

    def encode(
        self, graph: Graph, predicted_types: Sequence[int] | None, num_seeds: int, num_outputs: int
    ) -> None:
        """Fits `encoder` and makes `inputs`, unless the run would not fit in memory.

        Args:
            predicted_types: the node types that the examples name; None for all.
            num_seeds: how many nodes they name, repeats included.
            num_outputs: of the model's last linear layer.
        """
        arch, predicted = self.architecture, predicted_types or range(len(graph.counts))
        masters = graph.num_nodes if arch.reads_others else sum(graph.counts[t] for t in predicted)
        check_candidates(masters, *memory.candidate_shape(graph, arch))
        sizes = (predicted, num_seeds, num_outputs, arch)
        # First without the relations, since even those may not fit.
        memory.refuse_unless_it_fits(memory.estimate(graph, Schema(len(graph.counts), ()), *sizes))
        self.progress.on_phase("encoding")
        relations = Relations.of(graph)
        self._graph, self.num_outputs = graph, num_outputs
        self._needed = memory.estimate(graph, relations.schema, *sizes)
        memory.refuse_unless_it_fits(self._needed)
        self.encoder, self.inputs = fit_encoder(
            graph, predicted_types, arch, self.fusion is not None, relations
        )

    def new_model(self, **changes: Any) -> LFH:
        """The network as training starts it, with `changes` to its architecture."""
        architecture, fusion = replace(self.architecture, **changes), deepcopy(self.fusion)
        with seeded(self.seed, self.device):
            return LFH(self.encoder, self.num_outputs, architecture, fusion).to(self.device)

    def skip_trials(self) -> None:
        """Settles an open start and prior as suits a table. Attention then has no trial either."""
        if self.schedule.prior is None:
            start = self.architecture.start or tuning.FOR_TABLES[0]
            self.architecture = replace(self.architecture, start=start)
            self.schedule = replace(self.schedule, prior=tuning.FOR_TABLES[1])

    def train(
        self,
        make_head: Callable[[LFH], TaskHead],
        train: Examples,
        val: Examples,
        try_attention: bool = False,
    ) -> tuple[TaskHead, dict[str, Any]]:
        """The head at its best epoch, and the entries of metrics.json that describe training.

        Args:
            try_attention: where the settings leave it open, have a hypergraph layer only if
                validation favours it. Otherwise there is one.
        """
        settings = [asdict(self.architecture), asdict(self.schedule), self.seed, __version__]
        checkpoint = Checkpoint(
            self.checkpoint_folder, self.overwrite, settings, self._raw_data(train, val)
        )
        facts = checkpoint.facts
        self.progress.on_phase("training")
        if facts:
            self.progress.on_note(f"Resuming after epoch {len(facts['history'])}")
        else:
            facts |= self._tune(make_head, train, val, try_attention)
        self.architecture = replace(self.architecture, **facts["chosen"])
        head = make_head(self.new_model()).to(self.device)
        loop = self._loop(head, train, val, schedule := Schedule(**facts["schedule"]))
        history = loop.run(self.seed, self.progress.on_epoch, checkpoint)
        self._settled = replace(schedule, epochs=best_of(history).number)
        self.progress.on_phase("prediction")
        return head, {
            "best_epoch": best_of(history).number,
            "epochs": len(history),
            "settings": asdict(self.architecture) | facts["schedule"],
            "seed": self.seed,
            "device": str(self.device),
            "processes": distributed.count(),
            "estimated_bytes": {n: getattr(self._needed, n) for n in ("resident", "full_batch")},
            "version": __version__,
            "history": [epoch._asdict() for epoch in history],
        }

    def retrain(self, make_head: Callable[[LFH], TaskHead], examples: Examples) -> TaskHead:
        """A fresh head, trained on `examples` with the settings and epochs that `train` chose."""
        self.progress.on_phase("refit")
        head = make_head(self.new_model()).to(self.device)
        loop = self._loop(head, examples, examples.sample(_SHOWN_IN_RETRAINING), self._settled)
        loop.run(self.seed, self.progress.on_epoch, stops_early=False)
        return head

    def _loop(self, head: Head, train: Examples, val: Examples, schedule: Schedule) -> TrainingLoop:
        loader = loader_for(head.model, self.inputs, train, val, schedule)
        decay = (schedule.prior or 0) / max(head.num_observations(train), 1)
        return TrainingLoop(head, loader, schedule, decay)

    def _tune(
        self, make_head: Callable[[LFH], Head], train: Examples, val: Examples, try_attention: bool
    ) -> dict[str, Any]:
        """Chooses what the settings left open: batches, start, prior, attention and lambda."""
        schedule = tuning.with_batch_size(
            self.schedule, self._needed, len(train.nodes), self.device, self.progress.on_note
        )
        arch, layers = self.architecture, self.architecture.attention_layers

        def trial_loss(most: int, tried: Schedule, **changes: Any) -> float:
            head = make_head(self.new_model(**changes)).to(self.device)
            loop = self._loop(head, train.sample(most), val.sample(most), tried)
            return best_of(loop.run(self.seed, self.progress.on_trial_epoch)).val_loss

        def start_loss(start: str, prior: float) -> float:
            tried = replace(schedule, prior=prior)
            return trial_loss(tuning.MOST_TRIAL_EXAMPLES, tried, start=start, hypergraph_layers=0)

        def attention_loss(count: int, epochs: int) -> float:
            tried = replace(schedule, prior=prior, epochs=epochs)
            return trial_loss(
                tuning.MOST_ATTENTION_EXAMPLES, tried, start=start, hypergraph_layers=count
            )

        start, prior = tuning.start_and_prior(arch.start, schedule.prior, start_loss)
        if try_attention and arch.is_attention_open:
            is_tried = (
                schedule.prior is None and self._graph.num_nodes <= tuning.MOST_NODES_FOR_ATTENTION
            )
            num_val = min(len(val.nodes), tuning.MOST_ATTENTION_EXAMPLES)
            layers = int(
                is_tried and tuning.attention_pays(attention_loss, num_val, schedule.epochs)
            )
        arch = replace(arch, hypergraph_layers=layers)
        error_weight = tuning.error_weight(arch, self.new_model, self.inputs, train.nodes.unique())
        chosen = {"start": start, "hypergraph_layers": layers, "error_weight": error_weight}
        return {"chosen": chosen, "schedule": asdict(replace(schedule, prior=prior))}

    def _raw_data(self, train: Examples, val: Examples) -> Iterator[Tensor]:
        """What identifies a run. Anything computed from it may differ in its last bits."""
        graph = self._graph
        if graph.features.layout == torch.strided:
            yield graph.features
        else:
            entries = graph.features.to_sparse_coo().coalesce()
            yield from (entries.indices(), entries.values())
        yield from (torch.tensor(graph.counts), graph.edge_index, *train[:2], *val[:2])
        yield from (part for part in (graph.edge_type, graph.measurements) if part is not None)
