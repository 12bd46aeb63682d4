"""The entry point, and how failures are shown."""

import os
import signal
import sys

import typer

from . import hyperlink
from .explain import explain
from .info import info
from .predict import predict
from .train import train

app = typer.Typer(
    help="Learn on hypergraphs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(train)
app.command()(predict)
app.command()(explain)
app.add_typer(hyperlink.app, name="hyperlink")
app.command()(info)


def main() -> None:
    # Read by torch, which is not loaded yet. In small pages, a large run takes a fifth longer.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # As an exception, so that a run that is being saved cleans up after itself.
    # Under torchrun only the first process saves; the others must stop even while they wait for it.
    if os.environ.get("RANK", "0") == "0":
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="lfh")
    except (ValueError, OSError, MemoryError, RuntimeError) as error:
        # torch reports a failed allocation as a RuntimeError; any other is a fault of ours.
        if isinstance(error, RuntimeError) and "memory" not in str(error):
            raise
        sys.exit(f"error: {' '.join(str(error).split()) or type(error).__name__}")
