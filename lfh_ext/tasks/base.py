"""What a task is, what a run of one gives, and how a task is found by its name."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, Generic, TypeVar

from torch import Tensor

from .._io.tables import Columns
from ..data import Dataset
from ..engine.trainer import Trainer
from . import BUILT_IN
from .trained import Trained

Model = TypeVar("Model", bound=Trained)
Parts = dict[str, tuple[Tensor, Tensor]]
"""For each part of a split, its labelled nodes and their logits."""

_DEFINED: dict[str, type["Task"]] = {}


@dataclass(frozen=True)
class Run(Generic[Model]):
    """The result of training.

    Attributes:
        trained: the model, on the whole graph.
        split: what trained, validated and tested it: a `NodeSplit`, or a `LinkSplit`.
        metrics: what metrics.json holds.
        predictions: for `trained.predicted_nodes()`, where the task has one for each node.
        answers: the same with further columns, as predictions.csv holds them.
        held_out: of "val" and "test".
        before_refit: where `trained` was fitted again on all labels, the model that was scored.
    """

    trained: Model
    split: Any
    metrics: dict[str, Any]
    predictions: Any = None
    answers: Columns | None = None
    held_out: Parts | None = None
    before_refit: Model | None = None

    @property
    def scored(self) -> Model:
        """The model that the scores are of."""
        return self.before_refit or self.trained


class Task(ABC, Generic[Model]):
    """Something to learn. A subclass is a dataclass of its options; defining it registers it.

    Attributes:
        trained_class: what `fit` trains and `load` gives. Its `task_name` names the task.
        title, unit: for people to read: the task, and what it counts in `metrics[unit]`.
        needs_labels: whether data without labels is an error.
        label_type: how labels are to be read, as in `ReadOptions`.
    """

    trained_class: ClassVar[type[Trained]]
    title: ClassVar[str]
    unit: ClassVar[str] = "nodes"
    needs_labels: ClassVar[bool] = True
    label_type: ClassVar[str | None] = "classes"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if hasattr(cls, "trained_class"):
            _DEFINED[cls.trained_class.task_name] = cls

    @abstractmethod
    def fit(self, dataset: Dataset, trainer: Trainer) -> Run[Model]:
        """Prepares the examples, trains a `Head` on them, and then calibrates and scores it.

        Its metrics hold the trainer's, the scores under "val" and "test", and the parts' sizes.
        """

    @classmethod
    @abstractmethod
    def tables(cls, run: Run[Model], nodes: Tensor) -> dict[str, Columns]:
        """The run's answers by their files' names. `nodes` are the predicted ones, in the order of
        the user's rows."""

    @classmethod
    def summary(cls, metrics: dict[str, Any]) -> list[str]:
        """Lines that the command prints above the scores."""
        if not (found := metrics.get("hypergraph")):
            return []
        return [
            f"Hyperedges: {found['members_per_hyperedge']:.1f} members each, "
            f"{found['member_share']:.0%} of their candidates"
        ]

    @classmethod
    def report(cls, run: Run[Model], dataset: Dataset) -> dict[str, Any]:
        """The task's part of report.html, from the data that it was fitted to. Each key may be
        left out: "metrics" to add to metrics.json, such as a "baseline"; "baseline_text";
        "errors_template", a template of training/report/ with the values that it reads; "map"."""
        return {}


def task_named(name: str) -> type[Task]:
    """A built-in task, or one that the program has defined. A saved name imports no other code."""
    if name in BUILT_IN:
        import_module(f".{name}.task", __package__)
    if name not in _DEFINED:
        raise ValueError(f"there is no task {name!r}; import the module that defines it first")
    return _DEFINED[name]
