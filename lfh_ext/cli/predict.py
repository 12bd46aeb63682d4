"""`lfh predict`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .reading import with_file_options
from .terminal import say

RunPath = Annotated[Path, Argument(help="The folder that `lfh train` wrote.", metavar="DIR")]
Device = Annotated[str, Option(help="cpu, cuda, cuda:1, ...")]
Top = Annotated[
    int | None, Option(help="For links: how many new ones each source gets.", metavar="K")
]

_OWN_HEADER = (
    r"id,type,prediction(,confidence.*|,lower,upper)?"
    r"|source,source_type,target,.*|id,type,e0(,e\d+)*"
)


@with_file_options
def predict(
    run: RunPath,
    data: Annotated[
        Path, Argument(help="New rows, as a table or a folder; for a model of a graph, a graph.")
    ],
    out: Annotated[Path, Option(help="The answers, as .csv or .parquet.", metavar="FILE")],
    embeddings: Annotated[
        Path | None, Option(help="Write the rows' embeddings too.", metavar="FILE")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a file that is not an earlier answer.")
    ] = False,
    top: Top = None,
    device: Device = "cpu",
    *,
    reading: dict[str, Any],
) -> None:
    """Predict new rows' classes, numbers or likeliest links with a saved model."""
    from .._io.files import atomic_file
    from .._io.tables import check_output, write_table
    from ..training import load
    from ..training.run_folder import FILES

    if embeddings is not None and embeddings.resolve() == out.resolve():
        raise ValueError(f"--out and --embeddings are both {out}")
    for path in filter(None, (out, embeddings)):
        is_of_the_run = path.name in FILES and path.resolve().parent == run.resolve()
        own_header = None if is_of_the_run else _OWN_HEADER
        check_output(path, own_header=own_header, inputs=[data], overwrite=overwrite)
    trained = load(run, device)
    if top is not None and not hasattr(trained, "top"):
        raise ValueError(f"`top=` is for links, and the model in {run} does not predict those")
    trained = trained if top is None else replace(trained, top=top)
    trained, nodes = trained.including(data, **reading)
    tables = {out: trained.answers(nodes)}
    if embeddings is not None:
        tables[embeddings] = trained.embedding_table(nodes)
    with ExitStack() as files:
        for path, columns in tables.items():
            write_table(files.enter_context(atomic_file(path)), columns)
    if out.is_file():
        count = f"{len(nodes):,} node{'s' * (len(nodes) != 1)}"
        say(f"Wrote the answers for {count} to {' and '.join(map(str, tables))}")
