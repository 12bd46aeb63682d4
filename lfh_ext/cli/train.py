"""`lfh train`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from ..training import Epoch


class Model(StrEnum):
    lfh = "lfh"
    fusion = "fusion"


class Task(StrEnum):
    node = "node"


def train(
    data: Annotated[
        Path | None, Argument(help="An .npz graph. Without it, a small generated one.")
    ] = None,
    out: Annotated[Path | None, Option(help="By default a fresh folder under runs/.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a run in --out.")] = False,
    task: Annotated[Task, Option(help="What to predict.")] = Task.node,
    model: Annotated[Model, Option(help="'fusion' has no hypergraph stage.")] = Model.lfh,
    train_ratio: Annotated[
        float | None, Option(help="Split the labelled nodes R / 0.1 / the rest.", metavar="R")
    ] = None,
    epochs: Annotated[int | None, Option(help="The most epochs to train for.")] = None,
    seed: Annotated[
        int, Option(min=0, max=2**63 - 1, metavar="S", help="Of split and weights.")
    ] = 0,
    device: Annotated[str, Option(help="cpu, cuda, cuda:1, ...")] = "cpu",
) -> None:
    """Train LFH on a graph, print its scores, and write metrics.json and predictions.csv."""
    from .. import training
    from ..data import generate_graph, read_npz
    from ..models import Architecture

    schedule = training.Schedule() if epochs is None else training.Schedule(epochs=epochs)
    folder = training.RunFolder(out, overwrite)
    graph = generate_graph() if data is None else read_npz(data)
    nodes = ", ".join(f"{count:,} {name}" for name, count in graph.node_counts.items())
    print(f"{data or 'No data given, so this is a generated graph'}: {nodes} nodes")
    with _progress(schedule.epochs) as show:
        run = training.train(
            graph,
            Architecture(model=model.value),
            schedule,
            train_ratio=train_ratio,
            seed=seed,
            device=device,
            on_epoch=partial(show, "epoch"),
            on_trial_epoch=partial(show, "choosing dropout, epoch"),
        )
    folder.save(run)
    _report(run.metrics)
    print(f"Wrote metrics.json and predictions.csv to {folder.path}")


@contextmanager
def _progress(epochs: int) -> Iterator[Callable[[str, "Epoch"], None]]:
    """A bar on a terminal, and a line now and then in a log. Nothing shows before the first epoch,
    so bad input leaves its one line alone."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        "{task.fields[stage]}",
        MofNCompleteColumn(),
        BarColumn(),
        TimeElapsedColumn(),
        "{task.description}",
    )
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("", total=epochs, stage="")

    def show(stage: str, epoch: "Epoch") -> None:
        status = f"loss {epoch.loss:.3f}, validation accuracy {epoch.val_accuracy:.3f}"
        if console.is_terminal:
            bar.update(task, completed=epoch.number, description=status, stage=stage)
            bar.start()
        elif epoch.number == 1 or epoch.number % 20 == 0:
            console.out(f"{stage} {epoch.number}/{epochs}: {status}")

    try:
        yield show
    finally:
        if console.is_terminal:
            bar.stop()


def _report(metrics: dict[str, Any]) -> None:
    print(f"Kept epoch {metrics['best_epoch']} of {metrics['epochs']} ({metrics['seconds']:.1f} s)")
    if selection := metrics["hypergraph"]:
        print(
            f"Hyperedges: {selection['members_per_hyperedge']:.1f} members each, "
            f"{selection['member_share']:.0%} of their candidates"
        )
    for part, name in (("val", "validation"), ("test", "test")):
        scores = metrics[part]
        if scores is None:
            print(f"{name:10}  no labelled nodes")
        else:
            print(
                f"{name:10}  macro-F1 {scores['macro_f1']:.4f}  micro-F1 {scores['micro_f1']:.4f}"
            )
