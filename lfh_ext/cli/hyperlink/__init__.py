"""`lfh hyperlink`."""

import typer

from .evaluate import evaluate
from .predict import complete, score, suggest
from .sample import sample

app = typer.Typer(help="Predict which groups form next.", no_args_is_help=True)
for command in (evaluate, sample, score, complete, suggest):
    app.command()(command)
