"""Where a run's files go."""

import fcntl
import json
import os
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._io import store
from .._io.files import SCRATCH_PREFIX, Location, atomic_files, check_writable, fresh_folder
from .._io.tables import Columns, write_table
from ..data import Dataset, read_graph
from ..engine.checkpoint import CHECKPOINT
from ..tasks.base import Run, task_named
from ..tasks.trained import MODEL, Trained

METRICS = "metrics.json"
"""It is put in place last, so a folder that has it holds a whole run."""
FILES = (
    *("predictions.csv", "links.csv", "importances.csv", "hyperedges.csv", "attention.csv"),
    *("embeddings.csv", "embeddings.parquet", "report.html", f"{MODEL}.json", METRICS),
)
MOST_NODES_WRITTEN = 100_000
"""Of a larger graph, only the predicted nodes' embeddings are written, as Parquet."""
_MOVING = ".saving"
"""It is there while a run's files are being moved in."""


class RunFolder:
    """The folder of one run: its checkpoints, and then its files.

    It checks at once that a run can be saved, so make it first, and give it to `train` as
    `checkpoints`.

    Args:
        path: by default a fresh folder under `runs/`.
        overwrite: replace the files of a run that is there. Other files are never touched.
        hyperedges: also write hyperedges.csv and attention.csv, which can be very large.
        embeddings: write embeddings.csv.

    Attributes:
        written: the names of the files that `save` wrote.
    """

    def __init__(
        self,
        path: Location | None = None,
        overwrite: bool = False,
        *,
        hyperedges: bool = False,
        embeddings: bool = True,
    ) -> None:
        self.hyperedges, self.embeddings = hyperedges, embeddings
        self.path, self.overwrite = fresh_folder() if path is None else Path(path), overwrite
        self.written: list[str] = []
        self._is_locked = False
        self._check()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Refuses any other run in the folder meanwhile. The system frees a killed run's lock."""
        if self._is_locked:
            yield
            return
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._is_locked = True
            self._check()
            yield
        except BlockingIOError:
            if self._is_locked:
                raise
            raise ValueError(f"another run is writing to {self.path}; choose another") from None
        finally:
            with suppress(OSError):  # Only empty folders go: a refused run leaves nothing.
                for folder in made if self._is_locked else ():
                    folder.rmdir()
            self._is_locked = False
            os.close(descriptor)

    def save(self, run: Run, data: Any = None) -> list[str]:
        """Writes the model and the run's tables, all at once.

        Args:
            run: from `train` or `train_links`.
            data: what it was trained on. With it, a table's predictions keep the rows' order, and
                report.html is written, which needs the labels that a run does not keep. What the
                report measures, such as its baselines, is added to `run.metrics`. If the report
                fails, the rest is written, and a warning says why.

        Returns:
            The names of the files.
        """
        dataset, trained = None if data is None else read_graph(data), run.trained
        if dataset is not None and dataset.graph.node_counts != trained.graph.node_counts:
            raise ValueError(f"the run was trained on {trained.graph}, not on {dataset.graph}")
        with self.locked():
            for left_by_a_kill in self.path.glob(f"{SCRATCH_PREFIX}*/"):
                shutil.rmtree(left_by_a_kill, ignore_errors=True)
            with atomic_files(self.path, last=METRICS) as staged:
                failure = None if dataset is None else _try_report(staged, run, dataset)
                self._write(staged, run, dataset)
                self.written = sorted(path.name for path in staged.iterdir())
                (self.path / _MOVING).touch()
            for name in {*FILES} - {*self.written}:
                (self.path / name).unlink(missing_ok=True)
            store.remove_stale(self.path, MODEL)
            store.remove(self.path, CHECKPOINT)
            (self.path / _MOVING).unlink()
        if failure:
            warnings.warn(f"the run is saved, but its report failed: {failure}", stacklevel=2)
        return self.written

    def check_apart_from(self, data: Any) -> None:
        """Raises a ValueError if saving would change the input `data`."""
        places = (self.path, *(self.path / name for name in FILES))
        if isinstance(data, str | os.PathLike) and Path(data).resolve() in map(
            Path.resolve, places
        ):
            raise ValueError(f"cannot write to {self.path}: it would change the input {data}")

    def _check(self) -> None:
        check_writable(self.path)
        held = [name for name in FILES if (self.path / name).exists()]
        is_unfinished = (self.path / _MOVING).exists() and (
            METRICS not in held or store.exists(self.path, CHECKPOINT)
        )
        if held and not (is_unfinished or {METRICS, f"{MODEL}.json"} & {*held}):
            raise ValueError(
                f"{self.path} holds {held[0]}, which no run wrote and this one could replace; "
                "choose another folder"
            )
        if held and not (self.overwrite or is_unfinished):
            raise ValueError(
                f"{self.path} already holds a run ({held[-1]}); "
                "choose another folder, or replace it with `overwrite=True`"
            )

    def _write(self, folder: Path, run: Run, dataset: Dataset | None) -> None:
        if "importances" in run.metrics:  # The model holds no labels to measure them by again.
            run.trained.notes["importances"] = run.metrics["importances"]
        for name, columns in self._tables(run, dataset):
            write_table(folder / name, columns)
        (folder / METRICS).write_text(json.dumps(run.metrics, indent=2) + "\n")
        run.trained.save(folder)

    def _tables(self, run: Run, dataset: Dataset | None) -> Iterator[tuple[str, Mapping[str, Any]]]:
        trained, nodes = run.trained, run.trained.predicted_nodes()
        if self.hyperedges and trained.has_hyperedges:
            learned = trained.hypergraph(nodes)
            yield "hyperedges.csv", learned.members()
            yield "attention.csv", learned.attention_table()
        elif self.hyperedges:
            warnings.warn(
                "this model has no hyperedges to write for `hyperedges=True`", stacklevel=4
            )
        if run.predictions is not None and dataset is not None and dataset.rows is not None:
            nodes = dataset.rows
        yield from task_named(trained.task_name).tables(run, nodes).items()
        if rows := run.metrics.get("importances"):
            columns = {name: [row[name] for row in rows] for name in rows[0]}
            yield "importances.csv", columns
        if self.embeddings:
            yield _embeddings(trained, nodes)


def _try_report(folder: Path, run: Run, dataset: Dataset) -> str | None:
    """Writes report.html, or gives the reason why not: no failure here may cost the model."""
    try:
        from .report.page import write_report

        write_report(folder / "report.html", run, dataset)
    except Exception as error:
        (folder / "report.html").unlink(missing_ok=True)
        return f"{type(error).__name__}: {error}"
    return None


def _embeddings(trained: Trained, predicted: Tensor) -> tuple[str, Columns]:
    first = trained.embedding_table(predicted)
    if (count := trained.graph.num_nodes) > MOST_NODES_WRITTEN:
        return "embeddings.parquet", first
    others = torch.ones(count, dtype=torch.bool).index_fill(0, predicted, False)
    rest = trained.embedding_table(others.nonzero()[:, 0])
    return "embeddings.csv", {name: np.concatenate([first[name], rest[name]]) for name in first}
