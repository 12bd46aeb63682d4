"""The options for reading data, declared once for all commands, and saying what was read."""

import inspect
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any

from typer import Option

from .terminal import notify

Command = Callable[..., None]
Options = Mapping[str, tuple[Any, str, str]]
"""Each option's type, the word for its value, and its help."""

_FILE: Options = {
    "format": (str, "NAME", "Where the file does not tell: edges, table, lines, pairs, ..."),
    "encoding": (str, "NAME", "Of text that is not UTF-8: cp1252, utf-16, ..."),
    "sheet": (str, "NAME", "A workbook's sheet."),
    "header": (bool, "", "Whether the first row names the columns."),
    "decimal": (str, "point|comma", "For numbers such as 1.250."),
    "date_order": (str, "dmy|mdy", "For dates such as 01/02/2024."),
}
_COLUMNS: Options = {
    "id": (str, "COLUMN", "Each row's id."),
    "label": (str, "COLUMN", "What to predict; empty where unknown."),
    "link": (list[str], "COLUMN", "Its values become nodes; cites:paper links rows by id."),
    "text": (list[str], "COLUMN", "Read it as words."),
    "category": (list[str], "COLUMN", "Read it as categories."),
    "ignore": (list[str], "COLUMN", "Leave it out."),
    "split": (str, "COLUMN", "Holds train, val or test."),
    "only": (list[str], "COLUMN", "Read only these, and those that other options name."),
    "separator": (
        list[str],
        "TEXT",
        "Between a cell's values, as in , or cast=,; by default ; and |.",
    ),
    "source": (str, "COLUMN", "Where each row is an edge, its first end."),
    "target": (str, "COLUMN", "Its second end, which is another type of node."),
    "time": (str, "COLUMN", "Train on the past, and test on what follows."),
    "weight": (str, "COLUMN", "The edges' weights, such as ratings or amounts."),
    "na_label": (str, "class|missing", "What a label such as NA is."),
    "similar_labels": (str, "keep|merge", "For labels such as yes and Yes."),
}
_GROUPS: Options = {
    "group": (list[str], "COLUMN", "A table's column of groups; several name them together."),
    "member": (list[str], "COLUMN", "Its column of members, or each of several."),
    "time": (str, "COLUMN", "Its column of times."),
    "separator": (str, "TEXT", "Between members; by default inferred."),
}


class _ToTerminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if os.environ.get("RANK", "0") == "0":  # Under torchrun every process reads.
            notify(record.getMessage())


@contextmanager
def _saying_what_is_read() -> Iterator[None]:
    log, handler = logging.getLogger("lfh_ext.data"), _ToTerminal()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)


def _adding(panels: Mapping[str, Options]) -> Callable[[Command], Command]:
    """A decorator that puts these options in the place of a command's parameter `reading`, which
    then gets those that were given, as keyword arguments for a reader. Whatever the command
    reads is then summed up on the standard error."""
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                value_type | None, Option(help=text, metavar=word or None, rich_help_panel=panel)
            ],
        )
        for panel, options in panels.items()
        for name, (value_type, word, text) in options.items()
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            given = {option.name: arguments.pop(option.name) for option in added}
            with _saying_what_is_read():
                command(
                    **arguments, reading={k: v for k, v in given.items() if v not in (None, [])}
                )

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
        return run

    return decorate


with_graph_options = _adding({"Columns of a table": _COLUMNS, "Reading DATA": _FILE})
"""For `ReadOptions(**reading)`."""
with_group_options = _adding({"Reading DATA": {**_GROUPS, **_FILE}})
"""For `read_groups(data, **reading)`."""
with_file_options = _adding({"Reading DATA": _FILE})
"""For new rows, whose columns the saved model knows."""
