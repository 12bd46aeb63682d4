"""Shows the phase that a run is in, and the time that it has left."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median_low
from threading import Event, Thread
from typing import TYPE_CHECKING

from .terminal import notify, say

if TYPE_CHECKING:
    from ..training import Epoch, Progress, Schedule

_SHARES = {
    "reading": 0.03,
    "encoding": 0.035,
    "trials": 0.4,
    "training": 0.22,
    "stages": 0.5,
    "ranking": 2.0,
    "refit": 0.45,
    "report": 0.18,
}
"""What each phase usually takes of a run's time. The estimate starts from these."""
_USUAL_TRIALS, _LOG_EVERY, _TRUSTED_FROM = 4, 10.0, 0.1


def phases(runs: int, refit: bool, of_links: bool) -> list[str]:
    """Those of one command, in order. Trials may be skipped."""
    fit = ["encoding", "trials", "training", "ranking" if of_links else "stages"]
    return ["reading", *fit, *["refit"] * refit, *fit * (runs - 1), "report"]


class Status:
    """Follows a run through the calls of `Progress`.

    Args:
        plan: the phases to come, from `phases`.
        on_change: told of each new phase, trial and stage.
    """

    def __init__(
        self,
        schedule: "Schedule",
        plan: list[str],
        on_change: Callable[[], None] = lambda: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._schedule, self._plan, self._on_change, self._clock = schedule, plan, on_change, clock
        self._start = self._phase_start = self._last_news = clock()
        self._place, self._done, self._detail = 0, 0.0, ""
        self._trials, self._best = 0, (0.0, 0)
        self._paces: list[float] = []  # Of each past phase, its seconds over its share.

    def on_phase(self, name: str) -> None:
        if name == "prediction":
            name = "ranking" if "ranking" in self._plan else "stages"
        # Training's first epoch tells whether trials come first, and each stage announces itself.
        if name != "training" and self._enter(name) and name != "stages":
            self._on_change()

    def on_trial_epoch(self, epoch: "Epoch") -> None:
        self._enter("trials")
        self._trials += epoch.number == 1
        done = (self._trials - 1 + self._share_of_epochs(epoch)) / max(_USUAL_TRIALS, self._trials)
        self._update(done, f"setting {self._trials}, epoch {epoch.number}", epoch.number == 1)

    def on_epoch(self, epoch: "Epoch") -> None:
        if self._phase == "refit":
            count = max(epoch.number, self._best[1])
            # The stages take the other half.
            self._update(epoch.number / count / 2, f"epoch {epoch.number}/{count}")
            return
        is_new, most = self._enter("training"), self._schedule.epochs
        detail = f"epoch {epoch.number}/{most}, validation loss {epoch.val_loss:.3f}"
        self._update(self._share_of_epochs(epoch), detail, is_new)

    def on_stage(self, title: str, number: int, count: int) -> None:
        self._update((number - 1) / count, f"{number}/{count}, {title}", True)

    def seconds_left(self) -> float | None:
        """The phase's rest at its own pace, and the later phases at the median pace so far. None
        until there is a pace to go by."""
        if not (paces := self._paces[1:]):  # Reading tells nothing of the rest.
            return None
        share, spent = _SHARES[self._phase], self._clock() - self._phase_start
        measured = (self._last_news - self._phase_start) / max(self._done, 1e-9)
        # Epochs cost alike, and stages do not.
        trust = self._done if self._phase == "stages" else min(self._done / _TRUSTED_FROM, 1)
        expected = trust * measured + (1 - trust) * share * median_low(paces)
        whole = max(expected, spent + (self._clock() - self._last_news) / 2)  # A step may overrun.
        later = sum(_SHARES[name] for name in self._plan[self._place + 1 :])
        return whole - spent + later * median_low([*paces, whole / share])

    def __str__(self) -> str:
        run, runs = (plan.count("encoding") for plan in (self._plan[: self._place + 1], self._plan))
        text = self._phase + (f": {self._detail}" if self._detail else "")
        if runs > 1 and self._phase not in ("reading", "report"):
            text = f"run {run}/{runs}, {text}"
        left = "" if (seconds := self.seconds_left()) is None else f", about {_span(seconds)} left"
        return f"{text} ({_span(self._clock() - self._start)} gone{left})"

    @property
    def _phase(self) -> str:
        return self._plan[self._place]

    def _enter(self, name: str) -> bool:
        if name == self._phase or name not in self._plan[self._place :]:
            return False
        self._paces.append((self._clock() - self._phase_start) / _SHARES[self._phase])
        self._place, self._phase_start = self._plan.index(name, self._place), self._clock()
        self._trials = 0
        self._update(0.0, "")
        return True

    def _update(self, done: float, detail: str, is_change: bool = False) -> None:
        self._done, self._detail, self._last_news = done, detail, self._clock()
        if is_change:
            self._on_change()

    def _share_of_epochs(self, epoch: "Epoch") -> float:
        """Training goes on for `patience` epochs after its best, which may be yet to come."""
        if epoch.number == 1 or not self._best[1] or epoch.val_loss < self._best[0]:
            self._best = epoch.val_loss, epoch.number
        expected = max(self._best[1] + self._schedule.patience, epoch.number)
        return epoch.number / min(expected, self._schedule.epochs)


@contextmanager
def reporting(schedule: "Schedule", plan: list[str], quiet: bool) -> Iterator["Progress"]:
    """One changing line on a terminal. In a log, a line for each step and every ten seconds; quick
    reading has none, so bad input leaves its one line alone."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from ..training import Progress

    console = Console(stderr=True, soft_wrap=True)
    if quiet:
        yield Progress()
        return
    status = Status(schedule, plan, lambda: None if console.is_terminal else log())
    progress = Progress(
        status.on_epoch, status.on_trial_epoch, say, status.on_phase, status.on_stage
    )

    def log() -> None:
        notify(str(status))

    def line() -> Text:
        return Text(str(status), no_wrap=True, overflow="ellipsis")

    if console.is_terminal:
        shares_terminal = sys.stdout.isatty()
        with Live(
            console=console, get_renderable=line, transient=True, redirect_stdout=shares_terminal
        ):
            yield progress
    else:
        with _repeated(log):
            yield progress


@contextmanager
def _repeated(action: Callable[[], None]) -> Iterator[None]:
    def repeat() -> None:
        while not stopped.wait(_LOG_EVERY):
            action()

    stopped, thread = Event(), Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def _span(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
