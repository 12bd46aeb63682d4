"""Measures a run on the labels of nodes for its report: beside baselines, and without copies."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._indices import sampled
from ...data import Dataset
from ..base import Run
from ..node.fitting import with_known_classes
from .baseline import LinearBaseline, Outputs
from .copies import are_copies
from .importances import permutation_importances
from .scoring import Answers, Bootstrap, Scores, Scoring

WORST_SHOWN = 10
_ROWS_TO_CHOOSE_BY, _DAY = 5000, 86_400_000


class Assessment:
    """Of the model that was scored.

    Attributes:
        part: "test", or "val" where there is nothing to test on.
        nodes, logits, targets, answers: of that part's labelled nodes.
    """

    def __init__(self, scoring: Scoring, run: Run, dataset: Dataset) -> None:
        assert run.held_out is not None
        self._scoring, self._run, self._dataset = scoring, run, dataset
        self.graph = with_known_classes(dataset, run.split)
        self._parts = {name: nodes for name, (nodes, _) in run.held_out.items() if len(nodes)}
        self._targets = {n: scoring.targets(self.graph, nodes) for n, nodes in self._parts.items()}
        self.part = "test" if "test" in self._parts else "val"
        self.nodes, self.logits = run.held_out[self.part]
        self.targets, self.answers = self._targets[self.part], scoring.answers(self.logits)
        width = scoring.trained.model.num_classes
        self._bootstrap = Bootstrap(partial(self._scores_at, self.answers), len(self.nodes), width)

    def sections(self) -> dict[str, Any]:
        """Those of `Task.report` that classes and numbers share."""
        scoring, (facts, linear) = self._scoring, self._linear()
        simplest = {name: scoring.simplest(len(nodes)) for name, nodes in self._parts.items()}
        val = self._parts["val"], self._targets["val"]
        metrics = {
            "standard_errors": self._bootstrap.standard_errors(),
            "baseline": self._compared(scoring.linear_name, linear) | facts,
            "simplest": self._compared(scoring.simplest_name, simplest),
            "copies": self._copies(linear[self.part]),
            "importances": permutation_importances(scoring, *val),
        }
        if self.graph.times is not None:
            metrics["periods"] = self._periods(self.graph.times)
        return {"metrics": metrics, "baseline_text": self._baseline_text(facts)}

    def _baseline_text(self, facts: dict[str, Any]) -> str:
        total = len(self._scoring.trained.train_nodes)
        text = (
            f"Two simple models were tested in the same way. One always answers "
            f"{self._scoring.simplest_name}. The other is {self._scoring.linear_name}, a weighted "
            "sum of everything that LFH reads: numbers, categories and words, each link with its "
            "weight, and the mean of what is linked to. Validation tuned it, as it did LFH."
        )
        if facts["examples"] < total:
            text += f" It was fitted to {facts['examples']:,} of the {total:,} training examples."
        if facts["features_left_out"]:
            text += f" It reads only the {facts['features']:,} commonest features and links."
        return text

    def _linear(self) -> tuple[dict[str, Any], dict[str, Answers]]:
        """Facts of the fit that validation likes best, and its answers for each part."""
        trained, baseline = self._scoring.trained, LinearBaseline(self._scoring.trained)

        def calibrated(outputs: Outputs, most: int, others: Tensor) -> tuple[Scoring, float]:
            val, targets = (sampled(by["val"], most) for by in (self._parts, self._targets))
            logits, labels = outputs(val), trained.labels_of(self.graph, val)
            own = replace(self._scoring, trained=trained.calibrated(logits, labels, others))
            return own, float(own.losses(targets, own.answers(logits)).mean())

        options: list[tuple[float, float, Outputs]] = []
        for inverse_penalty, outputs in baseline.fits():
            loss = calibrated(outputs, _ROWS_TO_CHOOSE_BY, self.logits[:0])[1]
            options.append((loss, inverse_penalty, outputs))
            if len(options) > 2 and loss > options[-2][0]:
                break
        _, inverse_penalty, outputs = min(options, key=lambda option: option[0])
        others = outputs(sampled(self.nodes, _ROWS_TO_CHOOSE_BY))
        own = calibrated(outputs, baseline.most_examples, others)[0]
        answers = {name: own.answers(outputs(nodes)) for name, nodes in self._parts.items()}
        return {"C": inverse_penalty} | baseline.facts, answers

    def _compared(self, name: str, answers: dict[str, Answers]) -> dict[str, Any]:
        scores = {part: self._scoring.scores(self._targets[part], a) for part, a in answers.items()}
        errors = self._bootstrap.standard_errors(partial(self._scores_at, answers[self.part]))
        return {"name": name, "test": None, **scores, "lead_errors": errors}

    def _scores_at(self, answers: Answers, places: Tensor) -> Scores:
        return self._scoring.scores(self.targets[places], tuple(part[places] for part in answers))

    def _copies(self, baseline: Answers) -> dict[str, Any]:
        trained = self._scoring.trained
        is_new = ~are_copies(trained, self.nodes, trained.train_nodes)
        differ = bool(is_new.any() and not is_new.all())
        return {
            "count": int((~is_new).sum()),
            "other_count": int(is_new.sum()),
            "others": self._scores_at(self.answers, is_new) if differ else None,
            "baseline_on_others": self._scores_at(baseline, is_new) if differ else None,
        }

    def _periods(self, times: Tensor) -> dict[str, Any]:
        """Each part's first and last time, as text."""
        ends = {}
        for name, nodes in self._run.split._asdict().items():
            if len(known := times[nodes][~times[nodes].isnan()]):
                ends[name] = torch.stack(known.aminmax()).numpy()
        if not self._dataset.times_are_dates:
            return {name: [f"{end:.12g}" for end in two] for name, two in ends.items()}
        unit: Any = "m" if any((two % _DAY).any() for two in ends.values()) else "D"
        dates = {name: two.astype(np.int64).astype("datetime64[ms]") for name, two in ends.items()}
        return {name: np.datetime_as_string(two, unit).tolist() for name, two in dates.items()}
