"""Where a run's files go."""

import csv
import json
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from secrets import token_hex

from .node_classification import Predictions, Run

# metrics.json is put in place last, so a folder that has it holds a whole run.
FILES = ("predictions.csv", "metrics.json")


class RunFolder:
    """Checks at once that a run can be saved, so make it before training. Only `save` writes.

    Args:
        path: by default a fresh folder under `runs/`.
        overwrite: replace the files of a run that is there. Other files are never touched.
    """

    def __init__(self, path: str | PathLike[str] | None = None, overwrite: bool = False) -> None:
        fresh = Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{token_hex(3)}")
        self.path, self.overwrite = fresh if path is None else Path(path), overwrite
        self._check()

    def save(self, run: Run) -> None:
        self._check()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        existing = self.path.exists()
        # On the same file system as the target, so that renaming it is atomic.
        beside = self.path if existing else self.path.parent
        with tempfile.TemporaryDirectory(prefix=".lfh-", dir=beside) as scratch:
            staged = Path(scratch, "run")
            staged.mkdir()
            _write_predictions(run.predictions, staged / "predictions.csv")
            (staged / "metrics.json").write_text(json.dumps(run.metrics, indent=2) + "\n")
            with _uninterrupted():
                if not existing:
                    staged.rename(self.path)
                    return
                (self.path / FILES[-1]).unlink(missing_ok=True)
                for name in FILES:
                    (staged / name).replace(self.path / name)

    def _check(self) -> None:
        nearest = next(path for path in (self.path, *self.path.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise ValueError(f"cannot write to {self.path}: {nearest} is not a folder")
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise ValueError(f"cannot write to {self.path}: {error.strerror}") from None
        held = [name for name in FILES if (self.path / name).exists()]
        if held and not self.overwrite:
            raise ValueError(
                f"{self.path} already holds a run ({held[-1]}); "
                "choose another folder, or replace it with --overwrite"
            )


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C and termination back until a few renames have all happened."""
    in_main = threading.current_thread() is threading.main_thread()
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if in_main else ())
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for pending in received:
            signal.raise_signal(pending)


def _write_predictions(predictions: Predictions, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(Predictions._fields)
        for *cells, confidence in zip(*(column.tolist() for column in predictions), strict=True):
            writer.writerow([*map(_as_text, cells), f"{confidence:.6f}"])


def _as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
