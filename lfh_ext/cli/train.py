"""`lfh train`."""

import re
from dataclasses import fields
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..tasks import BUILT_IN
from .predict import Device, Top
from .progress import phases, reporting
from .reading import with_graph_options
from .terminal import notify, say

if TYPE_CHECKING:
    from ..data import Dataset

Model = StrEnum("Model", ["lfh", "attention", "fusion"])
Fusion = StrEnum("Fusion", ["relational", "gcn", "gat", "hgt", "pchgn", "none"])
TaskName = StrEnum("TaskName", BUILT_IN)  # type: ignore[misc]
Protocol = StrEnum("Protocol", ["clean", "paper"])
Preset = StrEnum("Preset", ["default", "paper"])

OfModel = partial(Option, rich_help_panel="Model and training", case_sensitive=False)


@with_graph_options
def train(
    data: Annotated[
        Path | None,
        Argument(help="acm, dblp, imdb, a file or a folder. Without it, a small generated graph."),
    ] = None,
    out: Annotated[
        Path | None, Option(help="By default a fresh folder under runs/. A run cut short resumes.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a run in --out.")] = False,
    task: Annotated[
        TaskName | None,
        Option(help="Predict classes (node), numbers or links. By default the labels decide."),
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="Once the scores are taken, fit the model on all labels.")
    ] = False,
    train_ratio: Annotated[
        float | None, Option(help="Split the labelled nodes R / V / the rest.", metavar="R")
    ] = None,
    val_ratio: Annotated[
        float | None, Option(help="The share for validation; by default 0.1.", metavar="V")
    ] = None,
    runs: Annotated[
        int, Option(min=1, max=1000, metavar="K", help="Score K seeds; the first one's is saved.")
    ] = 1,
    protocol: Annotated[
        Protocol | None, Option(help="For links. 'paper' is Table V's, which leaks.")
    ] = None,
    top: Top = None,
    hyperedges: Annotated[
        bool, Option("--hyperedges", help="Also write hyperedges.csv and attention.csv.")
    ] = False,
    embeddings: Annotated[bool, Option(help="Write embeddings.csv.")] = True,
    model: Annotated[
        Model,
        OfModel(help="'fusion' is the network alone; 'attention' adds the paper's layer to that."),
    ] = Model.lfh,
    stages: Annotated[
        str | None, OfModel(help="The stages to try, joined by commas; or none.", metavar="NAMES")
    ] = None,
    fusion: Annotated[Fusion | None, OfModel(help="The pairwise network.")] = None,
    preset: Annotated[Preset, OfModel(help="Our settings, or the paper's.")] = Preset.default,
    width: Annotated[int | None, OfModel(help="Of the embeddings.")] = None,
    hops: Annotated[int | None, OfModel(help="The longest path that gives features.")] = None,
    epochs: Annotated[int | None, OfModel(help="The most epochs to train for.")] = None,
    batch_size: Annotated[
        int | None, OfModel(help="By default mini-batches only where memory needs them.")
    ] = None,
    fanout: Annotated[
        int | None, OfModel(help="In mini-batches, the most neighbours read in each relation.")
    ] = None,
    seed: Annotated[
        int, OfModel(min=0, max=2**63 - 1, metavar="S", help="Of split and weights.")
    ] = 0,
    device: Device = "cpu",
    *,
    reading: dict[str, Any],
) -> None:
    """Train LFH, print its scores, and write its predictions, a report and the model."""
    from ..data import ReadOptions, generate_graph
    from ..engine.distributed import is_first
    from ..models import Architecture
    from ..tasks.base import task_named
    from ..training import RunFolder, Schedule, run_task
    from ..training.pipeline import choose_task, task_for_labels
    from ..training.report.findings import Findings, task_choice
    from .summary import summary

    shares = {"train_ratio": train_ratio, "val_ratio": val_ratio}
    options = _given(**shares, refit=refit or None, protocol=protocol, top=top)
    task_class: Any = task_named(task or "node")
    for option in options.keys() - {field.name for field in fields(task_class)}:
        raise ValueError(f"`{option}=` is not for --task {task or 'node or regression'}")
    chosen = choose_task(task, **options)
    names = None if stages is None else [n for n in re.findall(r"[^,\s]+", stages) if n != "none"]
    is_paper = preset == Preset.paper
    architecture = (Architecture.paper if is_paper else Architecture)(
        **_given(model=model, stages=names, fusion=fusion, width=width, hops=hops)
    )
    schedule = (Schedule.paper if is_paper else Schedule)(
        **_given(epochs=epochs, batch_size=batch_size, fanout=fanout)
    )
    # Under torchrun, the first process alone prints and writes.
    files = {"hyperedges": hyperedges, "embeddings": embeddings}
    folder, datasets = RunFolder(out, overwrite, **files) if is_first() else None, []
    if folder and data is None:
        notify("No data given, so this is a generated graph")

    def announce(dataset: "Dataset") -> None:
        datasets.append(dataset)
        if folder is not None:
            classes = () if task else dataset.graph.class_names or ()
            are_counts = len(classes) > 2 and all(one.lstrip("-").isdigit() for one in classes)
            advice = "; --task regression predicts a number" if are_counts else ""
            notify(task_choice(task or task_for_labels(dataset), dataset) + advice)

    plan = phases(runs, refit, task == "link")
    with reporting(schedule, plan, quiet=folder is None) as progress:
        run = run_task(
            chosen,
            generate_graph() if data is None else data,
            architecture,
            schedule,
            options=ReadOptions(**reading),
            seed=seed,
            runs=runs,
            device=device,
            distributed=True,
            checkpoints=folder,
            save=True,
            progress=progress,
            on_read=announce,
        )
    if folder is not None:
        say(summary(Findings(run, datasets[0])))
        names = [name for name in folder.written if not name.endswith(".safetensors")]
        say(f"Wrote {', '.join(names)} to {folder.path}")


def _given(**settings: Any) -> dict[str, Any]:
    """Those that the user gave, with choices as plain text."""
    return {
        n: v.value if isinstance(v, StrEnum) else v for n, v in settings.items() if v is not None
    }
