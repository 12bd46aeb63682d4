"""The stages that validation kept for one node type, in order: fitted, applied and saved."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..engine import distributed
from . import STAGES
from .base import Stage, Training
from .blending import Blend, Validation, scaled
from .diffusion import DiffusedFeatures
from .family import Family
from .missing_links import MissingLinks, Network
from .query import Query
from .spreading import SpreadPredictions
from .trees import MANY_LABELS, BoostedTrees

OnStage = Callable[[str, int, int], None]

_USUAL_AFTER_TREES = {"trees": 0.75, "diffusion": 0.25, "carrying": 0.25, "spreading": 0.25}
"""The usual weights for a table on which trees are tried."""


class Step(NamedTuple):
    stage: Stage
    blend: Blend


class Trial(NamedTuple):
    """What validation made of a stage: its weight, and logits of validation nodes around it."""

    name: str
    weight: float
    labels: Tensor
    before: Tensor
    after: Tensor


@dataclass(frozen=True, eq=False)
class StageSequence:
    """From the network's logits to the final ones.

    Attributes:
        scale: the network's inverse temperature.
        base: [C], the logits without evidence.
        steps: a step of weight 0 changes nothing, and is there for its hyperedges to be looked at.
    """

    scale: float
    base: Tensor
    family: Family
    missing_links: MissingLinks | None
    steps: tuple[Step, ...]

    @classmethod
    def empty(cls, num_classes: int) -> "StageSequence":
        """It leaves the network's logits as they are."""
        return cls(1.0, torch.zeros(num_classes), Family.CLASSES, None, ())

    @classmethod
    @torch.no_grad()
    def fit(
        cls,
        data: Training,
        logits: Tensor,
        network: Network,
        names: Sequence[str],
        on_stage: OnStage,
    ) -> tuple["StageSequence", Tensor, list[Trial]]:
        """Fits each of the stages `names` to the answer of those before it.

        Returns:
            The sequence, its logits for `data.query`, and each stage's trial.
        """
        validation, base = Validation(data, logits), data.base_logits
        steps, trials = list[Step](), list[Trial]()
        val = data.query.take(validation.rows)
        scale = validation.calibration(logits[validation.rows])
        logits = scaled(logits, scale, base)
        missing_links = MissingLinks.fit(data, logits, scale, network)
        logits, skips_stages = _with_missing_links(missing_links, data.query, logits)
        is_numeric = data.family is Family.NUMBERS
        names = [n for n, s in STAGES.items() if n in names and (s.reads_numbers or not is_numeric)]
        for place, name in enumerate(names):
            on_stage(STAGES[name].title, place + 1, len(names))
            before, options = logits[validation.rows], []
            has_trees = any(isinstance(stage, BoostedTrees) for stage, _ in steps)
            is_idle = name == DiffusedFeatures.name and has_trees and len(data.train) >= MANY_LABELS
            variants = [] if is_idle and data.is_table else list(STAGES[name].fit(data, logits))
            for number, variant in enumerate(variants):
                opinion = _opinion(variant, val, before, skips_stages[validation.rows])
                usual = usual_weight(variant, data)
                options.append((*validation.best_blend(variant, usual, before, opinion), number))
            # Rounding must not part the processes, which share the work of a kept stage.
            _, blend, number = distributed.from_first(min(options, default=(0.0, Blend(), 0)))
            if blend.weight:
                opinion = _opinion(variants[number], data.query, logits, skips_stages)
                logits = blend(logits, opinion, base, data.family)
            if blend.weight or name == SpreadPredictions.name:
                steps.append(Step(variants[number], blend))
            trials.append(
                Trial(name, blend.weight, validation.labels, before, logits[validation.rows])
            )
        return cls(scale, base, data.family, missing_links, tuple(steps)), logits, trials

    @torch.no_grad()
    def refitted(self, data: Training, logits: Tensor) -> "StageSequence":
        """The same stages and weights, for the network's `logits` after further labels."""
        base, steps = data.base_logits, []
        missing_links = self.missing_links and self.missing_links.refitted(data)
        logits, skips_stages = _with_missing_links(
            missing_links, data.query, scaled(logits, self.scale, base)
        )
        for earlier, blend in self.steps:
            if stage := earlier.refitted(data, logits):
                steps.append(Step(stage, blend))
                if blend.weight:
                    opinion = _opinion(stage, data.query, logits, skips_stages)
                    logits = blend(logits, opinion, base, data.family)
        return replace(self, base=base, missing_links=missing_links, steps=tuple(steps))

    @property
    def kept(self) -> list[Step]:
        return [step for step in self.steps if step.blend.weight]

    @property
    def shares(self) -> list[float]:
        """Each step's share of the final answer, which later steps thin out."""
        weights = [blend.weight for _, blend in self.steps]
        return [w * prod(1 - later for later in weights[n + 1 :]) for n, w in enumerate(weights)]

    def __call__(self, query: Query, logits: Tensor) -> Tensor:
        return self.trace(query, logits)[0][-1]

    @torch.no_grad()
    def trace(self, query: Query, logits: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The logits before each kept step and at the end, and each such step's opinion."""
        logits, skips_stages = _with_missing_links(
            self.missing_links, query, scaled(logits, self.scale, self.base)
        )
        answers, opinions = [logits], []
        for stage, blend in self.kept:
            opinions.append(_opinion(stage, query, answers[-1], skips_stages))
            answers.append(blend(answers[-1], opinions[-1], self.base, self.family))
        return answers, opinions

    def replayed(self, logits: Tensor, opinions: Sequence[Tensor]) -> Tensor:
        """The final logits, had the last kept steps been given these `logits` and `opinions`."""
        for (_, blend), opinion in zip(self.kept[-len(opinions) :], opinions, strict=True):
            logits = blend(logits, opinion, self.base, self.family)
        return logits

    def state(self, prefix: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Settings for JSON, and the tensors that they name, which begin with `prefix`."""
        arrays: dict[str, Tensor] = {}
        correction = self.missing_links and _saved(
            self.missing_links, f"{prefix}.missing_links", arrays
        )
        steps = [
            (stage.name, blend._asdict(), _saved(stage, f"{prefix}.{stage.name}", arrays))
            for stage, blend in self.steps
        ]
        plain = {
            "scale": self.scale,
            "base": self.base.tolist(),
            "family": self.family,
        }
        return plain | {"missing_links": correction, "steps": steps}, arrays

    @classmethod
    def from_state(
        cls, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> "StageSequence":
        if unknown := {name for name, _, _ in settings["steps"]} - {*STAGES}:
            raise ValueError(f"the model has a stage {min(unknown)!r}, which is not in `STAGES`")
        correction = settings["missing_links"] and MissingLinks(
            **_loaded(settings["missing_links"], arrays)
        )
        steps = tuple(
            Step(STAGES[name](**_loaded(saved, arrays)), Blend(**blend))
            for name, blend, saved in settings["steps"]
        )
        return cls(
            settings["scale"],
            torch.tensor(settings["base"]),
            Family(settings["family"]),
            correction,
            steps,
        )


def usual_weight(stage: Stage, data: Training) -> float:
    """The stage's own, unless it follows trees on a table, which leave it less to add."""
    has_trees = data.is_table and BoostedTrees.suit(data)
    usual = stage.usual_weight(data)
    return _USUAL_AFTER_TREES.get(stage.name, usual) if has_trees else usual


def _with_missing_links(
    correction: MissingLinks | None, query: Query, logits: Tensor
) -> tuple[Tensor, Tensor]:
    return (
        correction(query, logits)
        if correction
        else (logits, torch.zeros(len(logits), dtype=torch.bool))
    )


def _opinion(stage: Stage, query: Query, logits: Tensor, skips_stages: Tensor) -> Tensor:
    return stage(query, logits).masked_fill(skips_stages[:, None], torch.nan)


def _saved(owner: Any, prefix: str, arrays: dict[str, Tensor]) -> dict[str, Any]:
    """A dataclass's fields for JSON, with its tensors put into `arrays` and named."""
    saved: dict[str, Any] = {"values": {}, "tensors": {}}
    for name in (field.name for field in fields(owner)):
        value, key = getattr(owner, name), f"{prefix}.{name}"
        if isinstance(value, Tensor):
            saved["tensors"][name], arrays[key] = key, value
        elif isinstance(value, tuple) and all(isinstance(part, Tensor) for part in value):
            saved["tensors"][name] = keys = [f"{key}.{number}" for number in range(len(value))]
            arrays.update(zip(keys, value, strict=True))
        else:
            saved["values"][name] = value
    return saved


def _loaded(saved: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    def tensors(keys: str | list[str]) -> Any:
        return torch.tensor(arrays[keys]) if isinstance(keys, str) else tuple(map(tensors, keys))

    return saved["values"] | {name: tensors(keys) for name, keys in saved["tensors"].items()}
