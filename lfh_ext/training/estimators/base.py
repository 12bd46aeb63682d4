"""What the estimators share: parameters, embeddings, explanations, saving and loading."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array, issparse, vstack
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from ..._io.files import Location
from ...data import Dataset, ReadOptions
from ...encoding.batches import NodeBatch
from ...encoding.new_nodes import NewNodes
from ...engine.schedule import Schedule
from ...graph import Graph
from ...graph.blocks import as_matrix
from ...graph.extended import ExtendedGraph
from ...models import Architecture
from ...tasks.base import Model, Run, Task
from ...tasks.trained import Trained
from ..importances import column_effects, deferred_importances
from ..pipeline import run_task
from ..run_folder import RunFolder
from ..saving import load
from .inputs import FittedColumns, as_rows, check_every_row, graph_of_rows

Names = str | Sequence[str] | None

_SETTINGS: dict[str, Any] = {"architecture": Architecture, "schedule": Schedule}


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(TransformerMixin, BaseEstimator, Generic[Model]):
    """`X` is an array, a list of rows, or whatever `read_graph` takes. After `fit` it is new rows,
    a graph, or None for the training data's own nodes, as `nodes_` lists them.

    Attributes:
        id, label, link, text, ...: how to read the data, as in `ReadOptions`.
        architecture, schedule: `set_params` reaches their fields too, as `schedule__epochs`.
        epochs: the most to train for, in place of the schedule's.
    """

    _trained_class: ClassVar[type[Trained]]
    if TYPE_CHECKING:
        trained_: Model = field(init=False)
        metrics_: dict[str, Any] = field(init=False)

    id: str | None = None
    label: str | None = None
    link: Names = None
    text: Names = None
    ignore: Names = None
    category: Names = None
    separator: Names = None
    split: str | None = None
    only: Names = None
    na_label: str | None = None
    similar_labels: str | None = None
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    decimal: str | None = None
    date_order: str | None = None
    architecture: Architecture | None = None
    schedule: Schedule | None = None
    epochs: int | None = None
    seed: int = 0
    device: str = "cpu"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """As in scikit-learn. With `deep`, also the fields of a given architecture or schedule."""
        parameters = super().get_params(deep)
        for name, settings_class in _SETTINGS.items():
            if deep and isinstance(given := parameters[name], settings_class):
                parameters |= {f"{name}__{key}": value for key, value in vars(given).items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """As in scikit-learn. The settings are frozen, so a changed copy takes their place."""
        nested = {key: v for key, v in parameters.items() if key.split("__")[0] in _SETTINGS}
        nested = {key: value for key, value in nested.items() if key not in _SETTINGS}
        if "schedule__epochs" in nested:
            parameters.setdefault("epochs", None)  # It would override the schedule's.
        super().set_params(**{key: v for key, v in parameters.items() if key not in nested})
        for name, settings_class in _SETTINGS.items():
            changes = {k.split("__", 1)[1]: v for k, v in nested.items() if k.startswith(name)}
            for key in changes.keys() - {one.name for one in fields(settings_class)}:
                raise ValueError(f"Invalid parameter {name}__{key}: {name} has no such field")
            if changes:
                setattr(self, name, replace(getattr(self, name) or settings_class(), **changes))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Embeddings: [rows, width]."""
        trained, nodes = self._asked(X)
        return trained.embeddings(nodes).numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(
            [f"e{n}" for n in range(self._trained.model.architecture.dimensions)], object
        )

    def answers(self, X: Any = None) -> pd.DataFrame:
        """What `lfh predict` writes."""
        trained, nodes = self._asked(X)
        return pd.DataFrame(trained.answers(nodes))

    def explain(self, name: Any, X: Any = None, kind: str | None = None) -> pd.DataFrame:
        """The hyperedges and members that weighed most for the node with this id."""
        trained, nodes = self._asked(X)
        return pd.DataFrame(trained.explain(trained.node(name, kind, nodes)))

    def explain_columns(self, name: Any, X: Any = None, kind: str | None = None) -> pd.DataFrame:
        """What each column adds to the answer for the node with this id, as `lfh explain` shows."""
        trained, nodes = self._asked(X)
        return pd.DataFrame(column_effects(trained, trained.node(name, kind, nodes)))

    def importances(self) -> pd.DataFrame:
        """Which columns mattered, as in importances.csv. The first call measures them."""
        notes = self._trained.notes
        if "importances" not in notes:
            if not hasattr(self, "_measure_importances"):
                raise ValueError(
                    "a saved model holds no validation labels; call importances() before save(), "
                    "or fit with `out=`"
                )
            notes["importances"] = self._measure_importances()
        return pd.DataFrame(notes["importances"])

    @property
    def nodes_(self) -> pd.DataFrame:
        """The id and type of each node that `X=None` stands for."""
        trained, nodes = self._asked(None)
        types = np.array(list(trained.graph.node_counts))[trained.graph.node_type[nodes].numpy()]
        return pd.DataFrame({"id": trained.graph.ids_of(nodes), "type": types})

    @property
    def n_features_in_(self) -> int:
        """The number of columns that `fit` was given, without a label column."""
        if (layout := self._layout) is None:
            raise AttributeError("n_features_in_ is for a model of an array or a DataFrame")
        return layout.width

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, where they had any."""
        if (layout := self._layout) is None or not layout.by_name:
            raise AttributeError("feature_names_in_ is for a model of a DataFrame")
        return np.array(layout.names, object)

    def save(self, folder: Location) -> None:
        """As JSON and safetensors, for `load` and `lfh predict`."""
        self._trained.save(folder)

    @classmethod
    def load(cls, folder: Location, device: str = "cpu") -> Self:
        """What `save` or `lfh train` wrote."""
        trained: Any = load(folder, device)
        if type(trained) is not cls._trained_class:
            found = type(trained).__name__
            raise ValueError(f"{folder} holds a {found.lower()}; load it with LFH{found}.load")
        saved = trained.notes.get("parameters", {})
        settings = {one.name: saved[one.name] for one in fields(cls) if one.name in saved}
        for name, settings_class in _SETTINGS.items():
            settings[name] = settings.get(name) and settings_class(**settings[name])
        estimator: Any = cls(**settings).set_params(device=device)
        estimator.trained_ = trained
        return estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _layout(self) -> FittedColumns | None:
        if saved := self._trained.notes.get("layout"):
            return FittedColumns(*saved)
        # A file, or a model of format 1, which named an array's columns so.
        names = self._trained.table.tables[0].names if self._trained.table else []
        if names and all(re.fullmatch(r"x[0-9]+", name) for name in names):
            count = 1 + max(int(name[1:]) for name in names)
            return FittedColumns(count, [f"x{number}" for number in range(count)], True)
        return None

    @property
    def _trained(self) -> Model:
        check_is_fitted(self, "trained_")
        return self.trained_

    def _options(self) -> ReadOptions:
        return ReadOptions.among(vars(self))

    def _fit(
        self,
        task: Task[Model],
        source: Any,
        options: ReadOptions,
        layout: FittedColumns | None,
        folder: RunFolder | None,
        notes: Callable[[Run[Model], Dataset], dict[str, Any]] = lambda run, dataset: {},
    ) -> Self:
        schedule = self.schedule or Schedule()
        if self.epochs is not None:
            schedule = replace(schedule, epochs=int(self.epochs))
        # Saved as they were given, so that a loaded estimator has the same parameters.
        parameters = asdict(self) | {"device": str(self.device)}
        listed = (pd.Index, np.ndarray, set)
        parameters |= {name: list(v) for name, v in parameters.items() if isinstance(v, listed)}

        def check_rows(dataset: Dataset) -> None:
            if dataset.rows is not None and task.needs_labels:
                check_every_row(source, len(dataset.rows))

        def all_notes(run: Run[Model], dataset: Dataset) -> dict[str, Any]:
            self._measure_importances = deferred_importances(run, dataset)
            return {"parameters": parameters, "layout": layout} | notes(run, dataset)

        run = run_task(
            task,
            source,
            self.architecture,
            schedule,
            options=options,
            seed=int(self.seed),
            device=self.device,
            checkpoints=folder,
            save=True,
            on_read=check_rows,
            notes=all_notes,
        )
        self.trained_, self.metrics_ = run.trained, run.metrics
        return self

    def _asked(self, X: Any) -> tuple[Model, Tensor]:
        if X is None:
            return self._trained, self._trained.predicted_nodes()
        trained, layout = self._trained, self._layout
        rows = as_rows(X) if layout is None else layout.conform(X, type(self).__name__)
        if issparse(rows):
            if layout is None:
                raise TypeError("X is a sparse matrix; this model needs a table or a graph")
            return _with_sparse_rows(trained, rows)
        trained, nodes = trained.including(rows)
        check_every_row(rows, len(nodes))
        return trained, nodes


def _with_sparse_rows(trained: Model, rows: csr_array) -> tuple[Model, Tensor]:
    """For a model of a sparse matrix, whose graph has one type and no edges."""
    old, count = trained.graph, rows.shape[0]
    nodes = old.num_nodes + torch.arange(count)
    graph = ExtendedGraph.of(old, [nodes.numpy()], partial(_stacked, old, rows))
    if not trained.model.encoder.masked:  # Format 1.
        return trained.on(graph), nodes
    batch = NodeBatch(rows, torch.full((count,), -1), {})
    return trained.with_nodes(NewNodes.of(trained.frozen, [batch]), graph), nodes


def _stacked(graph: Graph, rows: csr_array) -> Graph:
    return graph_of_rows(vstack([as_matrix(graph.features), rows]))


def as_folder(out: Location | RunFolder | None, overwrite: bool) -> RunFolder | None:
    return out if out is None or isinstance(out, RunFolder) else RunFolder(out, overwrite)
