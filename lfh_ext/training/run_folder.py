"""Where a run's files go."""

import json
import time
from pathlib import Path
from secrets import token_hex

from .. import _store
from .._files import Location, atomic_files, check_writable, write_csv
from . import checkpoint, processes, saving
from .learned import Columns
from .link_prediction import LinkRun
from .node_classification import Run

METRICS = "metrics.json"
"""It is put in place last, so a folder that has it holds a whole run."""
FILES = ("predictions.csv", "links.csv", "hyperedges.csv", "attention.csv", METRICS)
MOST_MASTERS_WRITTEN = 200_000
"""Beyond this the hypergraph's files would take gigabytes, and are left out."""


class RunFolder:
    """Checks at once that a run can be saved, so make it before training, and give it to
    `train` as `checkpoints`. Of several processes, the first alone checks and writes.

    Args:
        path: by default a fresh folder under `runs/`.
        overwrite: replace the files of a run that is there. Other files are never touched.
    """

    def __init__(self, path: Location | None = None, overwrite: bool = False) -> None:
        fresh = Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{token_hex(3)}")
        self.path, self.overwrite = fresh if path is None else Path(path), overwrite
        if processes.is_first():
            self._check()

    def save(self, run: Run | LinkRun) -> list[str]:
        """Writes the model and the run's tables, and gives the files' names."""
        if not processes.is_first():
            return []
        self._check()
        tables = _tables(run)
        with atomic_files(self.path, last=METRICS) as staged:
            for name, columns in tables.items():
                write_csv(staged / name, columns)
            (staged / METRICS).write_text(json.dumps(run.metrics, indent=2) + "\n")
            run.trained.save(staged)
            written = sorted(path.name for path in staged.iterdir())
        for name in {*FILES} - {*written}:
            (self.path / name).unlink(missing_ok=True)
        _store.remove_stale(self.path, saving.KIND)
        _store.remove(self.path, checkpoint.KIND)
        return written

    def _check(self) -> None:
        check_writable(self.path)
        held = [name for name in (f"{saving.KIND}.json", *FILES) if (self.path / name).exists()]
        # With a checkpoint and no metrics, they are this run's own, from a save that was cut short.
        is_unfinished = METRICS not in held and _store.exists(self.path, checkpoint.KIND)
        if held and not (self.overwrite or is_unfinished):
            raise ValueError(
                f"{self.path} already holds a run ({held[-1]}); "
                "choose another folder, or replace it with --overwrite"
            )


def _tables(run: Run | LinkRun) -> dict[str, Columns]:
    if isinstance(run, Run):
        tables = {"predictions.csv": run.predictions._asdict()}
        masters, count = run.trained.labelled_type_nodes(), len(run.predictions.id)
    else:
        tables = {"links.csv": run.trained.likeliest()}
        masters, count = None, run.trained.graph.num_nodes
    if run.trained.model.layers and count <= MOST_MASTERS_WRITTEN:
        learned = run.trained.hypergraph(masters)
        tables |= {"hyperedges.csv": learned.members(), "attention.csv": learned.attention_table()}
    return tables
