"""`lfh explain`."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .predict import Device, RunPath
from .reading import with_file_options
from .terminal import aligned, one_line, say

Row = dict[str, Any]
Number = Callable[..., str]
"""Writes a figure, with its sign if it is also given "+"."""

_MOST_COLUMNS = 15


@with_file_options
def explain(
    run: RunPath,
    name: Annotated[str, Argument(help="The node's id.", metavar="ID")],
    node_type: Annotated[
        str | None, Option("--type", help="Its type, where several have that id.", metavar="TYPE")
    ] = None,
    data: Annotated[
        Path | None, Option(help="New rows, as for `lfh predict`, if the node is among them.")
    ] = None,
    top: Annotated[int, Option(min=1, help="Members to show of each hyperedge.")] = 5,
    device: Device = "cpu",
    *,
    reading: dict[str, Any],
) -> None:
    """Show what decided one answer: the columns, the stages, and the rows that moved it most."""
    from ..tasks.node.predictor import NodePredictor
    from ..training import Linker, Regressor, load
    from ..training.report.findings import amount, rounded

    trained, given = load(run, device), None
    if data is not None:
        trained, given = trained.including(data, **reading)
    node = trained.node(name, node_type, given)
    columns, own_type = trained.explain(node), int(trained.graph.node_type[node])
    lines = [f"{list(trained.graph.node_counts)[own_type]} {name}"]
    is_predicted = isinstance(trained, NodePredictor) and own_type in trained.model.encoder.focus
    number: Number = rounded
    if is_predicted and isinstance(trained, Regressor):
        number = partial(amount, scale=trained.deviation)
    if is_predicted:
        answer, *rest = _answer_lines(trained, node, number)
        lines = [f"{lines[0]}: {answer}", *rest]
    elif isinstance(trained, Linker):
        lines += _link_lines(trained, node, number)
    hyperedges: dict[int, list[Row]] = {}
    for row in _rows(columns):
        hyperedges.setdefault(row["hyperedge"], []).append(row)
    for rows in hyperedges.values():
        lines += _hyperedge_lines(rows, top, number)
    if not hyperedges:
        lines.append("No other node has a say in its answer through a hyperedge.")
    say("\n".join(map(one_line, lines)))


def _rows(columns: dict[str, Any]) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _answer_lines(trained: Any, node: int, number: Number) -> Iterator[str]:
    from ..tasks.node.explanation import Explanation

    [answer], explanation = _rows(trained.predict([node])._asdict()), Explanation(trained, node)
    figure = "confidence" if "confidence" in answer else "prediction"
    if figure == "confidence":
        yield f"{answer['prediction']}, with confidence {answer['confidence']:.3f}"
    else:
        ends = (number(answer[key]) for key in ("prediction", "lower", "upper"))
        yield "{}, and nine times in ten from {} to {}".format(*ends)
    yield f"What each column adds to the {figure}, against other rows' values in its place:"
    yield from _column_lines(explanation.by_column(), number)
    yield f"The {figure}, step by step:"
    yield from (
        f"  {number(value)}  after {title}" for title, value in explanation.by_stage().items()
    )


def _link_lines(trained: Any, node: int, number: Number) -> Iterator[str]:
    from ..training.importances import column_effects

    rows = sorted(_rows(trained.answers([node])), key=lambda row: -row["score"])
    yield "Its likeliest new links:" if rows else "There is no new link to suggest."
    yield from ("  {score:.3f}  {target_type} {target}".format(**row) for row in rows)
    if len((effects := column_effects(trained, node))["column"]):
        yield "What each input adds to the first one's score, against the same input shuffled:"
        yield from _column_lines(effects, number)


def _column_lines(effects: dict[str, Any], number: Number) -> Iterator[str]:
    cells = [[number(row["effect"], "+"), row["column"], row["value"]] for row in _rows(effects)]
    yield from (f"  {line}" for line in aligned(cells[:_MOST_COLUMNS]))
    if len(rest := effects["effect"][_MOST_COLUMNS:]):
        yield f"  and {len(rest)} more, none over {number(abs(rest[0]))}"


def _hyperedge_lines(rows: list[Row], top: int, number: Number) -> Iterator[str]:
    """Each member's effect on the answer; or where there is no answer to move, its weight."""
    key, form = ("effect", "+") if "effect" in rows[0] else ("weight", "")
    yield "{hyperedge_type} hyperedge of {master}: attention {attention:.3f}".format(**rows[0])
    for row in rows[:top]:
        is_master = (row["member"], row["member_type"]) == (row["master"], row["master_type"])
        who = "its master" if is_master else f"{row['member_type']} {row['member']}"
        if (says := row.get("says", "")) != "":
            who += f", whose {row['source']} is {number(says) if isinstance(says, float) else says}"
        yield f"  {number(row[key], form)}  {who}"
    if rest := rows[top:]:
        yield f"  {number(sum(row[key] for row in rest), form)}  {len(rest)} more"
