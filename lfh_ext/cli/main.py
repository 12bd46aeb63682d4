"""The entry point, and how failures are shown."""

import os
import platform
import signal
import sys
import warnings
from typing import Annotated

import typer

from .. import __version__
from . import hyperlink
from .explain import explain
from .predict import predict
from .terminal import notify, one_line, with_options
from .train import train

app = typer.Typer(
    help="Learn on hypergraphs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"lfh {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def info() -> None:
    """Show the version, instruction set, CUDA build and devices."""
    import torch

    from .. import _native

    gpus = [f"cuda:{i} ({torch.cuda.get_device_name(i)})" for i in range(torch.cuda.device_count())]
    facts = {
        "lfh_ext": __version__,
        "Python": platform.python_version(),
        "torch": torch.__version__,
        **_native.describe(),
        "devices": ", ".join(["cpu", *gpus]),
    }
    for name, value in facts.items():
        print(f"{name + ':':17}{value}")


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
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notify(f"warning: {message}")
            app(prog_name="lfh")
    except (ValueError, OSError, MemoryError, RuntimeError) as error:
        # torch reports a failed allocation as a RuntimeError; any other is a fault of ours.
        if isinstance(error, RuntimeError) and "memory" not in str(error):
            raise
        message = one_line(with_options(" ".join(str(error).split())))
        sys.exit(f"error: {message or type(error).__name__}")
