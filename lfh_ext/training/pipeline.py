"""Read, fit, save: the one way that the command, the estimators and `train` all take."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from functools import partial
from statistics import mean, stdev
from typing import Any, Literal

import torch
from torch import nn

from ..data import Dataset, ReadOptions, read_graph
from ..engine.distributed import joined
from ..engine.schedule import Schedule
from ..engine.trainer import Progress, Trainer
from ..models import Architecture
from ..tasks.base import Model, Run, Task, task_named
from ..tasks.link.linker import TOP, Linker
from ..tasks.link.splits import LinkSplit, Protocol
from ..tasks.link.task import LinkPrediction
from .run_folder import RunFolder


def run_task(
    task: Task[Model] | Callable[[Dataset], Task[Model]],
    data: Any,
    architecture: Architecture | None = None,
    schedule: Schedule | None = None,
    *,
    options: ReadOptions | None = None,
    seed: int = 0,
    runs: int = 1,
    device: torch.device | str = "cpu",
    fusion: nn.Module | None = None,
    distributed: bool = False,
    checkpoints: RunFolder | None = None,
    save: bool = False,
    progress: Progress | None = None,
    on_read: Callable[[Dataset], None] = lambda dataset: None,
    notes: Callable[[Run[Model], Dataset], dict[str, Any]] = lambda run, dataset: {},
) -> Run[Model]:
    """Trains LFH on a task. One seed gives one result, on one device and thread count.

    Args:
        task: what to learn, with its options; or a function that chooses that from the data.
        data, options: as `read_graph` takes them.
        architecture, schedule: the settings of the network, and of its training.
        seed: of the split and the weights.
        runs: train this often, with the seeds from `seed` on. `metrics["runs"]` then has the mean
            and standard deviation of each score; all else is of the first run.
        device: where the network runs.
        fusion: a module of your own, as `models.Fusion` describes. A copy of it is trained.
        distributed: share the work among the processes of torchrun, or of your process group.
            Each of them must then make this call, and only the first gives `checkpoints`.
        checkpoints: where progress is saved, and resumed from.
        save: write the whole run there too.
        progress: what to call as training goes on.
        on_read: called with the data, before training.
        notes: gives further `notes` for the model, which are saved with it.

    Returns:
        The trained model, its split and its scores.
    """
    if runs < 1:
        raise ValueError(f"`runs=` is {runs}; expected 1 or more")
    options, architecture = options or ReadOptions(), architecture or Architecture()
    schedule, progress, folder = schedule or Schedule(), progress or Progress(), checkpoints
    if folder is not None:
        folder.check_apart_from(data)
    with folder.locked() if folder else nullcontext(), _plain_torch():
        if isinstance(task, Task):
            typed = replace(options, label_type=task.label_type)
            dataset = read_graph(data, typed, labelled=task.needs_labels)
        else:
            task = task(dataset := read_graph(data, options))
        on_read(dataset)
        started = time.perf_counter()
        with joined(device, distributed) as own_device:
            trainer = partial(
                Trainer, architecture, schedule, device=own_device, fusion=fusion, progress=progress
            )
            saved: dict[str, Any] = (
                {"checkpoint_folder": folder.path, "overwrite": folder.overwrite} if folder else {}
            )
            run = task.fit(dataset, trainer(seed, **saved))
            facts: dict[str, Any] = {
                "task": run.trained.task_name,
                "seconds": time.perf_counter() - started,
            }
            if runs > 1:
                scored: Any = task
                scored = replace(scored, refit=False) if run.before_refit else scored
                others = [scored.fit(dataset, trainer(seed + n)).metrics for n in range(1, runs)]
                facts["runs"] = _over_runs([run.metrics, *others])
        parameters = {
            **asdict(options),
            **{name: v for name, v in vars(task).items() if isinstance(v, str | int | float)},
            "architecture": asdict(architecture),
            "schedule": asdict(schedule),
            "seed": seed,
        }
        run.trained.notes.update({"parameters": parameters} | notes(run, dataset))
        run = replace(run, metrics=facts | run.metrics)
        if folder is not None and save:
            progress.on_phase("report")
            folder.save(run, dataset)
    return run


def choose_task(name: str | None, **options: Any) -> Any:
    """The task of that name; or without one, what chooses it by how the labels were read."""
    if name:
        return task_named(name)(**options)
    return lambda dataset: choose_task(task_for_labels(dataset), **options)


def task_for_labels(dataset: Dataset) -> str:
    return "node" if dataset.graph.values is None else "regression"


def _over_runs(metrics: list[dict[str, Any]]) -> dict[str, Any]:
    summary: dict[str, Any] = {"count": len(metrics), "val": {}, "test": {}}
    for part in ("val", "test"):
        for name in [n for n in metrics[0][part] or () if all(n in m[part] for m in metrics)]:
            values = [one[part][name] for one in metrics]
            summary[part][name] = {"mean": mean(values), "std": stdev(values), "values": values}
    return summary


@contextmanager
def _plain_torch() -> Iterator[None]:
    """Suspends the caller's `no_grad`, `inference_mode` and autocast."""
    no_cast, no_gpu_cast = (torch.autocast(on, enabled=False) for on in ("cpu", "cuda"))
    with torch.inference_mode(False), torch.enable_grad(), no_cast, no_gpu_cast:
        yield


def train(
    data: Any,
    architecture: Architecture | None = None,
    schedule: Schedule | None = None,
    *,
    train_ratio: float | None = None,
    val_ratio: float | None = None,
    refit: bool = False,
    task: Literal["node", "regression"] | None = None,
    **settings: Any,
) -> Run:
    """Trains a predictor of a graph's labels.

    Args:
        data, architecture, schedule, settings: as for `run_task`: `seed`, `device`, `fusion`,
            `distributed`, `checkpoints`, `progress`, ...
        train_ratio, val_ratio: ignore a stored split, and make one as `choose_split` does.
        refit: once the scores are taken, fit the model again on all labels.
        task: "node" for classes, or "regression" for numbers; by default the labels decide.

    Returns:
        The `Classifier` or `Regressor`, its split and its scores.

    >>> from lfh_ext.data import generate_graph
    >>> run = train(generate_graph(), schedule=Schedule(epochs=10))
    >>> run.metrics["test"]["macro_f1"] > 0.6
    True
    """
    if task not in (None, "node", "regression"):
        raise ValueError(f'`task=` is {task!r}; expected "node" or "regression"')
    chosen = choose_task(task, train_ratio=train_ratio, val_ratio=val_ratio, refit=refit)
    return run_task(chosen, data, architecture, schedule, **settings)


def train_links(
    data: Any,
    architecture: Architecture | None = None,
    schedule: Schedule | None = None,
    *,
    split: LinkSplit | Protocol = "clean",
    top: int = TOP,
    **settings: Any,
) -> Run[Linker]:
    """Trains a predictor of a graph's links.

    Args:
        data, architecture, schedule, settings: as for `run_task`.
        split: a protocol, or a split from `split_links`.
        top: how many new links each source is given to each type of node.

    Returns:
        The `Linker`, its split and its scores.
    """
    return run_task(LinkPrediction(split, top), data, architecture, schedule, **settings)
