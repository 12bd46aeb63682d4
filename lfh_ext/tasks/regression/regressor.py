"""A trained predictor of numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from torch import Tensor

from ...graph import Graph
from ...models import LFH
from ...stages.family import Family
from ..node.predictor import NodePredictor, PropagatingHead
from ..trained import State
from .intervals import Intervals

_ROWS_FOR_A_STRAY, _STRAY_FACTOR, _MOST_NAMED = 100, 10, 3
_MOST_DEVIATIONS = 1e6
"""A validation label may lie this far from training's, which keeps its square in float32."""


class NumberHead(PropagatingHead):
    """The head of a regressor. Its accuracy is the share within half a standard deviation."""

    propagation_gain = 1.0

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return Family.NUMBERS.losses(outputs, targets)

    def accuracies(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs[:, 0] - targets).abs() < 0.5


class Estimates(NamedTuple):
    """The columns of predictions.csv. Nine labels in ten lie from `lower` to `upper`."""

    id: np.ndarray
    type: np.ndarray
    prediction: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class Regressor(NodePredictor):
    """Gives nodes their numbers, in the label's own unit.

    Attributes:
        mean, deviation: of the training labels. Logits count in these standard units.
        bounds: the least and the largest known label, but for stray ones. Where neither is
            negative, no answer is.
    """

    task_name, head_class = "regression", NumberHead

    mean: float
    deviation: float
    bounds: Sequence[float]
    intervals: Intervals

    @classmethod
    def label_fields(
        cls, graph: Graph, train: Tensor, known: Tensor, earlier: Self | None = None
    ) -> tuple[dict[str, Any], int]:
        assert graph.values is not None
        bounds = _plausible_range(graph.values[known])
        values = graph.values[train].clamp(*bounds)
        mean, deviation = float(values.mean()), float(values.std())
        intervals = Intervals([0.0], [1.0], 1.0, 1.0)
        if earlier is not None:
            mean, deviation, intervals = earlier.mean, earlier.deviation, earlier.intervals
        fields = {"mean": mean, "deviation": deviation, "bounds": bounds, "intervals": intervals}
        return fields | {"train_labels": _standardised(values, mean, deviation)}, 1

    def labels_of(self, graph: Graph, nodes: Tensor) -> Tensor:
        assert graph.values is not None
        return _standardised(graph.values[nodes].clamp(*self.bounds), self.mean, self.deviation)

    def notes_on(self, graph: Graph, nodes: Tensor) -> list[str]:
        assert graph.values is not None
        wild = nodes[graph.values[nodes].clamp(*self.bounds) != graph.values[nodes]]
        return [
            f"The label of {graph.ids_of(node[None])[0]}, {graph.values[node]:g}, lies far from "
            f"all others, so it is learned from as {graph.values[node].clamp(*self.bounds):g}"
            for node in wild[:_MOST_NAMED]
        ]

    def calibrated(self, logits: Tensor, labels: Tensor, others: Tensor) -> Self:
        return self.changed(intervals=Intervals.fit(self._possible(logits), labels))

    def estimates(self, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The predictions, and their intervals' lower and upper ends, as float64."""
        centre = self._possible(logits)
        parts = (self.in_unit(part) for part in (centre, *self.intervals.around(centre)))
        estimate, lower, upper = (p if self.bounds[0] < 0 else p.clamp(min=0) for p in parts)
        return estimate, lower, upper

    def in_unit(self, standard: Tensor) -> Tensor:
        """From standard units to the label's own."""
        return standard.double() * self.deviation + self.mean

    def predictions_from(self, nodes: Tensor, logits: Tensor) -> Estimates:
        numbers = (part.numpy() for part in self.estimates(logits))
        return Estimates(self.graph.ids_of(nodes), self.graph.type_names_of(nodes), *numbers)

    def task_state(self) -> State:
        settings, arrays = super().task_state()
        own = {name: getattr(self, name) for name in ("mean", "deviation", "bounds", "intervals")}
        return settings | {"scale": own}, arrays

    @classmethod
    def fields_from(
        cls, model: LFH, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> dict[str, Any]:
        own = settings["scale"] | {"intervals": Intervals(*settings["scale"]["intervals"])}
        return super().fields_from(model, settings, arrays) | own

    def _possible(self, logits: Tensor) -> Tensor:
        column = logits[:, 0].double()
        return column if self.bounds[0] < 0 else column.clamp(min=-self.mean / self.deviation)


def _plausible_range(values: Tensor) -> list[float]:
    """Without the few values that lie beyond a huge gap, as a mistyped one or a code such as 99999
    does. Under squared errors, one of those would outweigh all others."""
    ends, median = [], values.median()
    for side in (-1, 1):
        tail = (side * values).topk(len(values) // _ROWS_FOR_A_STRAY + 1).values
        reach = tail - side * median
        gaps = ((reach[:-1] > _STRAY_FACTOR * reach[1:]) & (reach[1:] > 0)).nonzero()
        ends.append(float(side * tail[int(gaps.max()) + 1 if len(gaps) else 0]))
    return ends


def _standardised(values: Tensor, mean: float, deviation: float) -> Tensor:
    return ((values - mean) / deviation).clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).float()
